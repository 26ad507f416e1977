//! Limits on what a script holds. They stop it in words, with its output so far, before the
//! sandbox's limit on memory would end the call without any.

use super::{Flow, Shell};
use crate::syntax::Lacks;

/// A variable, a word or the output of `$(...)`. Using one makes a few copies.
pub const MAX_VALUE_BYTES: usize = 64 << 20;
/// What a word or an array's element takes, beyond its text.
pub const ITEM_BYTES: usize = 48;
/// All variables together, or the words of one command.
const MAX_TOTAL_BYTES: usize = 160 << 20;
/// How much may be assigned between two sums of all variables.
const BYTES_PER_SUM: usize = 32 << 20;

pub fn check_value(bytes: usize) -> Flow<()> {
    check(bytes, MAX_VALUE_BYTES, "one value")
}

pub fn check_words(bytes: usize) -> Flow<()> {
    check(bytes, MAX_TOTAL_BYTES, "one list of words")
}

pub fn check(bytes: usize, most: usize, place: &str) -> Flow<()> {
    if bytes <= most {
        return Ok(());
    }
    Err(Lacks(format!("room for over {} MiB in {place}", most >> 20)).into())
}

impl Shell {
    /// Counts `bytes` that are about to be assigned.
    pub(super) fn make_room(&mut self, bytes: usize) -> Flow<()> {
        self.assigned_bytes += bytes;
        if self.assigned_bytes < BYTES_PER_SUM {
            return Ok(());
        }
        self.assigned_bytes = 0;
        check(self.variables.size() + bytes, MAX_TOTAL_BYTES, "variables")
    }
}
