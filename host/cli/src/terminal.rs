//! Output. Text from a model, tool or file must reach a terminal as text, never as commands to it.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};

use mortise::driver::{Item, Output, Table};
pub use mortise::wording::listed;
use mortise_tui::outlet;
use mortise_tui::text::harmless;
pub use mortise_tui::text::{gist, one_line};

/// A longer label does not push the other rows' details out with its own.
const MAX_LABEL_COLUMNS: usize = 40;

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

/// What a slash command shows, where there is no screen to draw it on.
pub fn plain_text(output: &Output) -> String {
    match output {
        Output::Note(text) | Output::Markdown(text) | Output::Diff(text) => text.clone(),
        Output::Table(Table { title, items }) => {
            let width = items.iter().map(|item| item.label.chars().count()).max().unwrap_or(0);
            let width = width.min(MAX_LABEL_COLUMNS);
            let rows =
                items.iter().map(|Item { label, detail }| format!("  {label:width$}  {detail}"));
            let lines = [title.clone()].into_iter().chain(rows);
            lines.map(|line| one_line(line.trim_end())).collect::<Vec<_>>().join("\n")
        }
    }
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}
