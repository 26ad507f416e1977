//! A run's journal: its snapshot and open recordings, written before the changes that they are for.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mortise_core::random;
use mortise_log::OrLog;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::entries::{Entries, Listing};
use crate::history::{Label, StepId};
use crate::state::{Hash, State, any_path};
use crate::store::{RUNS, Store, is_draft};

#[derive(Serialize, Deserialize)]
pub(super) enum Record<'a> {
    /// What the snapshot now has for some names in a directory.
    Patch(OsString, Cow<'a, Listing>),
    /// Objects that no step or entry names yet.
    Kept(Vec<Hash>),
    /// All that was kept so far is named elsewhere, or not needed.
    Settled,
    Began {
        id: StepId,
        call: StepId,
        label: Label,
    },
    /// From now on, whatever changes beneath these is the recording's.
    Watches(StepId, Vec<OsString>),
    /// Whatever is beneath this path, and has no state from before, was not there.
    Moves(StepId, #[serde(with = "any_path")] PathBuf),
    Before(StepId, #[serde(with = "any_path")] PathBuf, State),
    Ended(StepId),
}

pub(crate) struct Journal {
    path: PathBuf,
    /// Locked for as long as the run lives.
    file: File,
    length: u64,
    /// What the disk has yet to take.
    unwritten: Vec<u8>,
}

/// What a journal comes to.
#[derive(Default)]
pub(crate) struct Replay {
    pub(super) entries: Entries,
    pub(super) open: BTreeMap<StepId, Unfinished>,
    kept: Vec<Hash>,
    /// Up to the end of the last whole record.
    length: u64,
}

pub(super) struct Unfinished {
    pub(super) call: StepId,
    pub(super) label: Label,
    pub(super) roots: Vec<PathBuf>,
    pub(super) moved: Vec<PathBuf>,
    pub(super) before: BTreeMap<PathBuf, State>,
}

impl<'a> Record<'a> {
    pub(super) fn patch(directory: &Path, patch: &'a Listing) -> Self {
        Self::Patch(directory.into(), Cow::Borrowed(patch))
    }

    pub(super) fn encode(&self, into: &mut Vec<u8>) {
        let encoded = postcard::to_extend(self, std::mem::take(into));
        *into = encoded.expect("a record can be written to memory");
    }
}

impl Journal {
    /// A path that no journal has yet.
    pub(super) fn new_path(store: &Store) -> PathBuf {
        store.own.join(RUNS).join(format!("{:016x}", random()))
    }

    pub(super) fn create(path: PathBuf) -> io::Result<Self> {
        // Locked before it has its name, so that nobody takes it for that of a run that was killed.
        let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        draft.as_file().lock()?;
        Ok(Self { file: draft.persist(&path)?, path, length: 0, unwritten: Vec::new() })
    }

    /// The journal at `path` with its last sign of life, unless its run is alive.
    pub(super) fn take_over(path: PathBuf) -> io::Result<Option<(Self, Replay, SystemTime)>> {
        let file = File::options().read(true).write(true).open(&path);
        let Some(file) = file.ok().filter(|file| !is_draft(&path) && file.try_lock().is_ok())
        else {
            return Ok(None);
        };
        // Another run may have just finished with it.
        if !path.exists() {
            return Ok(None);
        }
        let last_beat = file.metadata()?.modified()?;
        let replay = Replay::read(&file)?;
        file.set_len(replay.length)?;
        let journal = Self { path, file, length: replay.length, unwritten: Vec::new() };
        Ok(Some((journal, replay, last_beat)))
    }

    pub(super) fn add(&mut self, record: &Record<'_>) {
        record.encode(&mut self.unwritten);
    }

    /// Writes whole records that are already encoded, or none of them.
    pub(super) fn append(&mut self, records: &[u8]) -> io::Result<()> {
        self.flush()?;
        if let Err(error) = self.file.write_all_at(records, self.length) {
            return self.file.set_len(self.length).and(Err(error));
        }
        self.length += records.len() as u64;
        Ok(())
    }

    /// Adds all of this journal to `next`, and goes on in that one. If that fails, it removes `next`.
    pub(super) fn move_into(&mut self, mut next: Self) -> io::Result<()> {
        let mut records = vec![0; self.length as usize];
        let moved = self.file.read_exact_at(&mut records, 0).and_then(|()| {
            records.extend(&self.unwritten);
            next.append(&records)
        });
        if moved.is_ok() {
            std::mem::swap(self, &mut next);
        }
        next.remove();
        moved
    }

    /// What a failure leaves unwritten, the next flush writes.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.file.write_all_at(&self.unwritten, self.length)?;
        self.length += std::mem::take(&mut self.unwritten).len() as u64;
        Ok(())
    }

    /// After a kill, the file's time tells the run's changes from those that came later.
    pub(super) fn beat(&self, time: SystemTime) {
        self.file.set_modified(time).or_debug("date the undo journal");
    }

    pub(super) fn remove(self) {
        fs::remove_file(&self.path).or_warn("remove the undo journal");
    }
}

impl Replay {
    /// Stops at a record that a kill cut short.
    pub(crate) fn read(mut file: &File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::of(&bytes))
    }

    pub(super) fn of(bytes: &[u8]) -> Self {
        let mut replay = Self::default();
        let mut rest = bytes;
        while let Ok((record, next)) = postcard::take_from_bytes(rest) {
            replay.apply(record);
            rest = next;
        }
        replay.length = (bytes.len() - rest.len()) as u64;
        replay
    }

    pub(super) fn length(&self) -> usize {
        self.length as usize
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = Hash> {
        let before = self.open.values().flat_map(|open| open.before.values());
        let entries = self.entries.listings().flat_map(|(_, listing)| &listing.entries);
        let states = entries.map(|(_, entry)| &entry.state).chain(before);
        states.filter_map(State::hash).chain(self.kept.iter().copied())
    }

    fn apply(&mut self, record: Record<'_>) -> Option<()> {
        match record {
            Record::Patch(directory, patch) => self.entries.apply(directory, patch.into_owned()),
            Record::Kept(hashes) => self.kept.extend(hashes),
            Record::Settled => self.kept.clear(),
            Record::Began { id, call, label } => {
                let open = Unfinished {
                    call,
                    label,
                    roots: Vec::new(),
                    moved: Vec::new(),
                    before: BTreeMap::new(),
                };
                self.open.insert(id, open);
            }
            Record::Watches(id, roots) => {
                self.open.get_mut(&id)?.roots.extend(roots.into_iter().map(PathBuf::from));
            }
            Record::Moves(id, path) => self.open.get_mut(&id)?.moved.push(path),
            Record::Before(id, path, state) => {
                self.open.get_mut(&id)?.before.insert(path, state);
            }
            Record::Ended(id) => drop(self.open.remove(&id)),
        }
        Some(())
    }
}
