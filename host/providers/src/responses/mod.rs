//! OpenAI Responses, with nothing stored on the server.

mod reply;
mod request;

use crate::wire::Protocol;

pub(crate) static PROTOCOL: Protocol = Protocol {
    path: |_| "responses".into(),
    key_header: "authorization",
    headers: &[],
    head: request::head,
    history: request::history,
    reader: || Box::<reply::Reply>::default(),
};
