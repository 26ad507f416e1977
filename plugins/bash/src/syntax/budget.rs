//! A bound on the work of reading one script.
//!
//! Braces multiply words, and the parser reads a word with braces or a subscript more than once,
//! which multiplies again with each level of nesting.

use std::cell::Cell;

use super::cursor::{Parsed, lacks};

/// What is left, in about the bytes that the parser would allocate or pass over.
pub struct Budget(pub Cell<usize>);

impl Default for Budget {
    /// Enough for `{1..1000000}`.
    fn default() -> Self {
        Self(Cell::new(160 << 20))
    }
}

impl Budget {
    pub fn spend(&self, amount: usize) -> Parsed<()> {
        let Some(left) = self.0.get().checked_sub(amount) else {
            return lacks("room for this many words, counting those that braces give");
        };
        self.0.set(left);
        Ok(())
    }
}
