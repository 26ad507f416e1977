//! Anthropic Messages.

mod reply;
mod request;

use crate::wire::Protocol;

pub(crate) static PROTOCOL: Protocol = Protocol {
    path: |_| "messages".into(),
    key_header: "x-api-key",
    headers: &[("anthropic-version", "2023-06-01")],
    head: request::head,
    history: request::history,
    reader: || Box::<reply::Reply>::default(),
};
