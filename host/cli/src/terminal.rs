//! Output. Text from a model, tool or file must reach a terminal as text, never as commands to it.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

/// Prints a line of the command's result. A pipe gets the text exactly as it is.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { harmless(text) } else { text.into() };
    write!(stdout, "{text}{}", if text.ends_with('\n') { "" } else { "\n" })?;
    stdout.flush()
}

/// Prints a line about the command, on standard error.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", harmless(text));
}

/// For text that must not pass for a line of Mortise's own.
pub fn one_line(text: &str) -> String {
    escape(text, |c| is_command(c) || c == '\n').into_owned()
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

fn harmless(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        escape(&text.replace("\r\n", "\n"), is_command).into_owned().into()
    } else {
        escape(text, is_command)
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
