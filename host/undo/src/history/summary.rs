//! Changes, as a receipt lists them.

use std::collections::HashSet;
use std::path::Path;

use mortise_core::{FileChanges, MAX_RECEIPT_ENTRIES};

use crate::state::{Change, State, Unkept};
use crate::store::Store;

/// `changes` are in the order of their paths. A directory that came or went stands for all in it.
pub(crate) fn summarise(store: &Store, changes: &[Change]) -> FileChanges {
    let mut summary = FileChanges::default();
    let afters = changes.iter().filter_map(|change| change.after.file());
    let present: HashSet<_> = afters.map(|file| file.fingerprint).collect();
    let mut listed_directory: Option<&Path> = None;
    for Change { path, before, after, .. } in changes {
        let is_moved = before.file().is_some_and(|file| present.contains(&file.fingerprint));
        if let Some(why) = before.unkept().filter(|_| !is_moved)
            && summary.not_kept.len() < MAX_RECEIPT_ENTRIES
        {
            summary.not_kept.insert(spell(store, path, before), why.to_string());
        }
        if listed_directory.is_some_and(|directory| path.starts_with(directory)) {
            continue;
        }
        let (list, state) = match (before, after) {
            (State::Missing, _) => (&mut summary.created, after),
            (_, State::Missing) => (&mut summary.deleted, before),
            _ => (&mut summary.changed, after),
        };
        if list.len() < MAX_RECEIPT_ENTRIES {
            list.insert(spell(store, path, state));
        } else {
            summary.more += 1;
        }
        listed_directory = (*before == State::Missing || *after == State::Missing).then_some(path);
    }
    summary
}

/// A directory ends in a slash.
pub(super) fn spell(store: &Store, path: &Path, state: &State) -> String {
    let is_directory = match state {
        State::LeftOut(why) => *why != Unkept::Special,
        _ => state.is_directory(),
    };
    format!("{}{}", store.shorten(path).display(), if is_directory { "/" } else { "" })
}
