//! The order in which a survey reads directories.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::is_installed;

/// Parents come first, and so can strike off the children that have gone. The watches go to those
/// that come early, where people keep their own files.
#[derive(Default)]
pub(super) struct Queue(BTreeSet<(bool, usize, PathBuf)>);

impl Queue {
    pub(super) fn push(&mut self, path: PathBuf) {
        self.0.insert(Self::key(path));
    }

    pub(super) fn remove(&mut self, path: PathBuf) {
        self.0.remove(&Self::key(path));
    }

    pub(super) fn pop(&mut self) -> Option<PathBuf> {
        self.0.pop_first().map(|(.., path)| path)
    }

    fn key(path: PathBuf) -> (bool, usize, PathBuf) {
        (is_installed(&path), path.iter().count(), path)
    }
}
