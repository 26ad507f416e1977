//! Staying in the working directory when it is renamed or removed.
//!
//! WASI has only paths, where a process holds its directory itself. So after each command that
//! could have moved it, the shell looks again.

use bstr::ByteSlice;

use super::Shell;
use crate::Bytes;
use crate::paths::Directory;

/// What the commands of all subshells have done that could move a working directory.
#[derive(Default)]
pub(super) struct Moves {
    removals: usize,
    programs: usize,
    /// Of directories, by their real paths.
    renames: Vec<(Bytes, Bytes)>,
}

impl Moves {
    fn counts(&self) -> Counts {
        Counts { removals: self.removals, programs: self.programs, renames: self.renames.len() }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Counts {
    removals: usize,
    programs: usize,
    renames: usize,
}

/// The directory that `cd` entered, and the moves up to the last look at it.
#[derive(Clone, Copy)]
pub(super) struct Entered {
    identity: u64,
    seen: Counts,
}

impl Shell {
    /// `real` has no links in it.
    pub fn enter(&mut self, real: &[u8]) {
        self.directory = Directory::at(real);
        let seen = self.moves.borrow().counts();
        self.entered = self.directory.identity(b".").map(|identity| Entered { identity, seen });
    }

    pub fn note_removal(&self) {
        self.moves.borrow_mut().removals += 1;
    }

    pub fn note_rename(&self, from: Bytes, to: Bytes) {
        self.moves.borrow_mut().renames.push((from, to));
    }

    pub(super) fn note_program(&self) {
        self.moves.borrow_mut().programs += 1;
    }

    pub(super) fn follow_directory(&mut self) {
        let moves = self.moves.borrow();
        let now = moves.counts();
        let Some(Entered { identity, seen }) = self.entered.filter(|it| it.seen != now) else {
            return;
        };
        let mut path = self.directory.path.to_vec();
        for (from, to) in &moves.renames[seen.renames..] {
            if let Some(rest @ ([] | [b'/', ..])) = path.strip_prefix(&from[..]) {
                path = [to, rest].concat();
            }
        }
        self.directory = Directory::at(&path);
        self.directory.is_gone = self.directory.identity(b".") != Some(identity);
        self.entered = (!self.directory.is_gone).then_some(Entered { identity, seen: now });
        if self.directory.is_gone && seen.programs != now.programs {
            self.unseen.borrow_mut().push(format!(
                "A program moved or removed the working directory, {}. Until the next cd, relative paths named nothing.",
                path.as_bstr()
            ));
        }
    }
}
