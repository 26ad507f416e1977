//! Text from a model, tool or file must reach a terminal as text, never as commands to it.

use std::borrow::Cow;

use mortise::wording::first_words;

/// Keeps line breaks and tabs, and spells out every other control character.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        escape(&text.replace("\r\n", "\n"), is_command).into_owned().into()
    } else {
        escape(text, is_command)
    }
}

/// For text that must not pass for a line of Mortise's own.
pub fn one_line(text: &str) -> String {
    escape(text, |c| is_command(c) || c == '\n').into_owned()
}

/// The first words of `text`, on one line.
pub fn gist(text: &str, characters: usize) -> String {
    one_line(&first_words(text, characters))
}

pub(crate) fn shortened(line: &str, characters: usize) -> String {
    match line.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

/// Control characters, and those that reverse the text around them.
fn is_command(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_unsafe: fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}
