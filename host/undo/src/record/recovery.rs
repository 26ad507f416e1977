//! Finishes the recordings of runs that were killed.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::journal::Journal;
use super::notes::Notes;
use super::snapshot::Snapshot;
use super::{Copier, Run};
use crate::scan::{self, since_1970};
use crate::state::Change;
use crate::store::{RUNS, Store, entries};

/// How long after its last sign of life a run or its programs may still have changed a file.
const SLACK_NANOSECONDS: i64 = 500_000_000;

pub(super) fn finish_killed_runs(store: &Arc<Store>) -> Result<()> {
    for entry in entries(&store.own.join(RUNS)) {
        let Some((journal, replay, last_beat)) = Journal::take_over(entry.path())? else {
            continue;
        };
        let mut roots: Vec<_> = replay.open.values().flat_map(|open| open.roots.clone()).collect();
        roots.sort();
        roots.dedup();
        let copier = Copier::new(Arc::clone(store), journal);
        let mut run = Run::new(copier, Snapshot::replayed(replay.entries, roots));
        run.open.extend(replay.open.into_iter().map(|(id, open)| (id, Notes::replayed(id, open))));

        let end = since_1970(last_beat) + SLACK_NANOSECONDS;
        while let Some((&id, notes)) = run.open.first_key_value() {
            let is_between_calls = notes.call != id;
            run.finish(id, |changes| doubt(changes, if is_between_calls { i64::MIN } else { end }));
        }
        // Should this fail or be killed in turn, the next try judges by the same time.
        run.copier.journal.beat(last_beat);
        run.close()?;
    }
    Ok(())
}

/// Doubts what changed after `end`. A file's own time does not move with the directory around it.
fn doubt(changes: &mut [Change], end: i64) {
    let mut late_directory: Option<&Path> = None;
    for Change { path, before, is_doubtful, .. } in changes {
        if late_directory.is_none_or(|directory| !path.starts_with(directory)) {
            let is_late = last_change(path) > end;
            late_directory = (is_late && !before.is_directory()).then_some(path);
            *is_doubtful = is_late;
        } else {
            *is_doubtful = true;
        }
    }
}

/// Of `path`, or if that is gone, of the nearest directory above it.
fn last_change(path: &Path) -> i64 {
    path.ancestors().find_map(|it| scan::look(it).stamp).map_or(i64::MAX, |stamp| stamp.changed)
}
