//! Output. Text from a model, tool or file must reach a terminal as text, never as commands to it.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use mortise_tui::outlet;
use mortise_tui::text::harmless;
pub use mortise_tui::text::{gist, listed, one_line};

/// Prints a line of the command's result, and fails if an earlier one could not be written. A pipe
/// gets the text exactly as it is.
pub fn print(text: &str) -> io::Result<()> {
    let text = if io::stdout().is_terminal() { harmless(text) } else { text.into() };
    outlet::stdout().write(&format!("{text}{}", if text.ends_with('\n') { "" } else { "\n" }));
    outlet::stdout().check()
}

/// Prints a line about the command, on standard error, unless the reader is far behind.
pub fn note(text: &str) {
    static IS_SKIPPING: AtomicBool = AtomicBool::new(false);
    let is_swamped = outlet::stderr().is_swamped();
    let was_skipping = IS_SKIPPING.swap(is_swamped, Ordering::Relaxed);
    if !is_swamped {
        say(&format!("{text}\n"));
    } else if !was_skipping {
        say("[Some lines are left out here, because standard error was not being read.]\n");
    }
}

/// Prints on standard error what must never be left out, such as a question.
pub fn say(text: &str) {
    outlet::stderr().write(&harmless(text));
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
