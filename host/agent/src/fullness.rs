//! Notices, from a server's count of a request, that its window is too small for the work.

use mortise_core::{Block, Content, Message, Request};

/// Several times what prose or code has.
const MAX_BYTES_PER_TOKEN: u64 = 10;
/// The windows that local servers start with.
const SMALL_WINDOWS: std::ops::RangeInclusive<u64> = 512..=32_768;
const REMEDY: &str =
    "Start the server with a larger window (OLLAMA_CONTEXT_LENGTH, or llama-server's -c)";

/// What to warn of, if the server counted `counted` tokens in `request`.
pub(crate) fn warning(request: Request<'_>, counted: u64, window: Option<u64>) -> Option<String> {
    if !SMALL_WINDOWS.contains(&counted) {
        return None;
    }
    let sent = (request.system.len() + request.messages.iter().map(bytes).sum::<usize>()) as u64;
    if sent > counted * MAX_BYTES_PER_TOKEN {
        return Some(format!(
            "the server counted {counted} tokens in {} KiB of text, so it has probably dropped \
             part of the conversation. {REMEDY}",
            sent >> 10
        ));
    }
    let window = window.filter(|&window| request.messages.len() == 1 && counted > window / 2)?;
    Some(format!("the first request fills {counted} of the model's {window} tokens. {REMEDY}"))
}

fn bytes(message: &Message) -> usize {
    let shown = |block: &Content| if let Content::Text { text } = block { text.len() } else { 0 };
    let said = |block: &Block| if let Block::Text { text, .. } = block { text.len() } else { 0 };
    match message {
        Message::User(user) => user.content.iter().map(shown).sum(),
        Message::Assistant(reply) => reply.content.iter().map(said).sum(),
        Message::ToolResult(message) => message.result.content.iter().map(shown).sum(),
    }
}
