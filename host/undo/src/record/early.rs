//! Takes the first snapshot on threads of its own, before any program needs it.
//!
//! No program may ever run, so this is bounded, and nothing but a program waits for it. It has a
//! journal of its own, which leaves the recorder free for the calls that only write files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::Result;
use mortise_log::OrLog;
use parking_lot::Mutex;

use super::comparison::{Differences, Patches};
use super::copier::{AHEAD, cost_of_keeping};
use super::journal::Journal;
use super::snapshot::Snapshot;
use super::{Copier, Recorder};
use crate::store::Store;

/// With more files and directories than this, the snapshot waits for a program.
const MAX_NAMES: usize = 500_000;

/// The copies wait for a program if they would take more than this, or than one part in
/// [`SHARE_OF_ROOM`] of the room in the store.
const MAX_BYTES: u64 = 512 << 20;
const SHARE_OF_ROOM: u64 = 16;

#[derive(Default)]
pub(crate) struct EarlyStart(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    NotBegun,
    Begun {
        thread: JoinHandle<Option<EarlySnapshot>>,
        journal: PathBuf,
    },
    Over,
}

pub(super) struct EarlySnapshot {
    snapshot: Snapshot,
    journal: Journal,
    /// All that it found, if that was too much to copy.
    uncopied: Patches,
}

impl EarlyStart {
    /// Does nothing a second time, or once a program has needed the snapshot.
    pub(crate) fn begin(&self, store: &Arc<Store>, roots: Vec<PathBuf>, includes_git: bool) {
        let Some(mut stage) = self.0.try_lock().filter(|it| matches!(**it, Stage::NotBegun)) else {
            return;
        };
        let journal = Journal::new_path(store);
        let path = journal.clone();
        let store = Arc::clone(store);
        let take = move || {
            // In the shared pool, a call that writes many files would queue behind this.
            let pool = rayon::ThreadPoolBuilder::new().build().or_debug("start undo's threads")?;
            let taken = pool.install(|| EarlySnapshot::take(store, &path, &roots, includes_git));
            taken.or_debug("take undo's snapshot early")
        };
        let thread = thread::Builder::new().name("undo-early".into()).spawn(take);
        let thread = thread.or_debug("start undo's threads");
        *stage = thread.map_or(Stage::Over, |thread| Stage::Begun { thread, journal });
    }

    /// Waits for the snapshot, if one was begun, and gives it to `recorder`.
    pub(super) fn hand_to(&self, recorder: &Mutex<Recorder>) {
        let mut stage = self.0.lock();
        if let Stage::Begun { thread, .. } = std::mem::replace(&mut *stage, Stage::Over)
            && let Ok(Some(early)) = thread.join()
        {
            recorder.lock().adopt(early).or_warn("go on from the early snapshot");
        }
    }

    /// Never waits.
    pub(crate) fn abandon(&self) {
        if let Some(mut stage) = self.0.try_lock()
            && let Stage::Begun { thread, journal } = std::mem::replace(&mut *stage, Stage::Over)
        {
            fs::remove_file(journal).or_debug("remove the early snapshot's journal");
            // Freeing a large snapshot takes tens of milliseconds.
            thread::Builder::new().spawn(move || drop(thread)).or_debug("drop the early snapshot");
        }
    }
}

impl EarlySnapshot {
    fn take(
        store: Arc<Store>,
        journal: &Path,
        roots: &[PathBuf],
        includes_git: bool,
    ) -> Result<Self> {
        store.create()?;
        let budget = MAX_BYTES.min(store.make_room(0)?.bytes / SHARE_OF_ROOM);
        let mut copier = Copier::new(store, Journal::create(journal.to_owned())?);
        let mut snapshot = Snapshot::default();
        let found = snapshot.reach_out(roots, includes_git, MAX_NAMES, &mut copier);
        let Some(Differences { mut patches, linked }) = found else {
            copier.journal.remove();
            anyhow::bail!("it has over {MAX_NAMES} names");
        };
        // No watch hears of a write through a name that is somewhere else.
        snapshot.suspect(linked);

        let is_copied = bytes_to_copy(&patches) <= budget;
        if is_copied {
            snapshot.take_in(std::mem::take(&mut patches), &mut copier, None);
            copier.journal.flush()?;
            let _hold = copier.store.root.hold()?;
            // Once the journal is abandoned, a collection may have dropped the copies.
            if journal.exists() {
                snapshot.save(&copier.store);
            }
        }
        tracing::debug!(is_copied, "undo's snapshot is ready for the first program");
        Ok(Self { snapshot, journal: copier.journal, uncopied: patches })
    }

    /// Moves the run's journal into this one's, and copies what is left.
    pub(super) fn finish(self, copier: &mut Copier) -> Result<Snapshot> {
        let Self { mut snapshot, journal, uncopied } = self;
        // A collection could otherwise read each journal while the records were in the other.
        let hold = copier.store.root.hold()?;
        copier.journal.move_into(journal)?;
        drop(hold);
        snapshot.take_in(uncopied, copier, None);
        Ok(snapshot)
    }
}

fn bytes_to_copy(patches: &Patches) -> u64 {
    let entries = patches.values().flat_map(|patch| &patch.entries);
    let sizes = entries.filter_map(|(_, entry)| Some(entry.state.file()?.fingerprint.size));
    cost_of_keeping(sizes.filter(|&size| size <= AHEAD.file_bytes).collect())
}
