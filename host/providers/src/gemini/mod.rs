//! Google Gemini.

mod reply;
mod request;

use crate::wire::Protocol;

pub(crate) static PROTOCOL: Protocol = Protocol {
    path: |id| format!("models/{}:streamGenerateContent?alt=sse", id.trim_start_matches("models/")),
    key_header: "x-goog-api-key",
    headers: &[],
    head: request::head,
    history: request::history,
    reader: || Box::new(reply::Reply),
};
