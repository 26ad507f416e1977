//! Output. Text from a model, tool or file must reach a terminal as text, never as commands to it.

use std::io::{self, IsTerminal, Write};

use mortise_tui::text::harmless;
pub use mortise_tui::text::{gist, listed, one_line};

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

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
