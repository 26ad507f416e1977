//! Short forms of things, which commands and front ends must word alike. None of them escapes.

use mortise_core::{Content, Message, ToolCall};
use mortise_policy::Capability;

/// The start of `text`, with one space between its words.
pub fn first_words(text: &str, characters: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    words.skip(1).take(characters).collect()
}

/// A number of tokens, such as `2.5k`.
pub fn count(tokens: u64) -> String {
    match tokens {
        0..1_000 => tokens.to_string(),
        1_000..10_000 => format!("{:.1}k", tokens as f64 / 1e3),
        10_000..1_000_000 => format!("{}k", tokens / 1_000),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// With commas between them, or `nothing`.
pub fn listed(capabilities: &[Capability]) -> String {
    let texts: Vec<_> = capabilities.iter().map(ToString::to_string).collect();
    if texts.is_empty() { "nothing".into() } else { texts.join(", ") }
}

/// A prompt without what was attached to it.
pub fn typed(message: &Message) -> &str {
    match message {
        Message::User(user) if let Some(Content::Text { text }) = user.content.first() => text,
        _ => "",
    }
}

/// The name and value of the argument that says most about a call, by the names that tools commonly give it.
pub fn subject(call: &ToolCall) -> Option<(&'static str, &str)> {
    let names = ["command", "pattern", "url", "sql", "query", "path"];
    names.into_iter().find_map(|name| Some((name, call.arguments.get(name)?.as_str()?)))
}
