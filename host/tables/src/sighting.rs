//! A count of the values of some sort, with an example for a note or a warning.

use std::fmt;

#[derive(Default)]
pub(crate) struct Sighting {
    pub(crate) count: u64,
    line: u64,
    /// The first of them.
    pub(crate) text: String,
}

impl Sighting {
    pub(crate) fn add(&mut self, line: u64, value: impl fmt::Display) {
        if self.count == 0 {
            self.line = line;
            self.text = format!("{value:.80}");
        }
        self.count += 1;
    }

    pub(crate) fn is_seen(&self) -> bool {
        self.count > 0
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on line {}", self.text, self.line)?;
        if self.count > 1 { write!(f, " and {} more", self.count - 1) } else { Ok(()) }
    }
}
