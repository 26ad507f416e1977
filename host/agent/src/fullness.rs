//! Notices, from a server's count of a request, that its window is too small for the work.

use mortise_core::Request;

/// Several times what prose or code has.
const MAX_BYTES_PER_TOKEN: u64 = 10;
/// The windows that local servers start with.
const SMALL_WINDOWS: std::ops::RangeInclusive<u64> = 512..=32_768;
const REMEDY: &str =
    "Start the server with a larger window (OLLAMA_CONTEXT_LENGTH, or llama-server's -c)";

/// What to warn of, if the server counted `counted` tokens in `request`.
pub(crate) fn warning(request: Request<'_>, counted: u64, window: Option<u64>) -> Option<String> {
    // An estimate from all the text takes time, and matters only in a small window.
    let is_tight = window.is_some_and(|window| SMALL_WINDOWS.contains(&window));
    let tokens = if is_tight { request.estimated_tokens() } else { request.context_tokens };
    if let Some(window) =
        window.filter(|&window| tokens > window && (1..=window).contains(&counted))
    {
        return Some(format!(
            "about {tokens} tokens were sent, and the model's window has {window}, so the server \
             has probably dropped part of them. {REMEDY}"
        ));
    }
    if !SMALL_WINDOWS.contains(&counted) {
        return None;
    }
    let sent = request.text_bytes();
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
