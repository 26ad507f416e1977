//! OpenAI chat completions, and the many servers that imitate it.

mod reply;
mod request;

use crate::wire::Protocol;

pub(crate) static PROTOCOL: Protocol = Protocol {
    path: |_| "chat/completions".into(),
    key_header: "authorization",
    headers: &[],
    head: request::head,
    history: request::history,
    reader: || Box::<reply::Reply>::default(),
};
