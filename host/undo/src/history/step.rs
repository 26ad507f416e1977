//! One entry of the history. These types are part of the stored format.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use mortise_core::Position;
use serde::{Deserialize, Serialize};

use crate::scan;
use crate::state::{Change, Hash, State};
use crate::store::{STEPS, Store, blocks, put_whole};

/// When the step began, in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(i64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    /// In nanoseconds since 1970.
    ended: i64,
    pub(super) kind: Kind,
    pub(super) changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Kind {
    /// What a call did, or the programs that it left. `call` is the step of the call itself.
    Recorded {
        call: StepId,
        label: Label,
    },
    Restored(Restore),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub tool: String,
    /// `None` for a call that no model made.
    pub position: Option<Position>,
}

/// An undo, a redo, or a move to another point of a conversation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Restore {
    pub(super) undone: Vec<StepId>,
    pub(super) redone: Vec<StepId>,
    /// The restore that this one takes back.
    pub(super) reverses: Option<StepId>,
    pub rewind: Option<Rewind>,
    /// It is stored before it starts, so a kill leaves this false.
    pub(super) is_complete: bool,
    /// Forcing it would do more.
    pub(super) has_left_some: bool,
}

/// How a conversation moved along with the files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewind {
    pub session: String,
    /// Entries of that session. `None` is its start.
    pub from: Option<String>,
    pub to: Option<String>,
}

impl StepId {
    /// Later than any that this process has made, even if the clock is set back.
    pub(crate) fn next() -> Self {
        static LATEST: AtomicI64 = AtomicI64::new(0);
        LATEST.fetch_max(scan::now(), Relaxed);
        Self(LATEST.fetch_add(1, Relaxed))
    }

    fn file(self, store: &Store) -> PathBuf {
        store.own.join(STEPS).join(format!("{:016x}", self.0))
    }
}

impl Step {
    pub(crate) fn recorded(id: StepId, call: StepId, label: Label, changes: Vec<Change>) -> Self {
        Self::ending_now(id, Kind::Recorded { call, label }, changes)
    }

    pub(super) fn ending_now(id: StepId, kind: Kind, changes: Vec<Change>) -> Self {
        Self { id, ended: scan::now(), kind, changes }
    }

    pub(super) fn began(&self) -> i64 {
        self.id.0
    }

    /// Whether `path`, with this time of writing, was written during this call or restore.
    pub(super) fn wrote(&self, path: &Path, time: i64) -> bool {
        let is_between_calls = matches!(self.kind, Kind::Recorded { call, .. } if call != self.id);
        let is_cut_short = self.restore().is_some_and(|restore| !restore.is_complete);
        // The disk's clock lags, so what a step writes first can seem to come before it.
        let lag = if self.has_change_of(path) { scan::FINE_TICK } else { 0 };
        let ended = if is_cut_short && lag > 0 { i64::MAX } else { self.ended };
        !is_between_calls && (self.began() - lag..=ended).contains(&time)
    }

    pub(super) fn has_change_of(&self, path: &Path) -> bool {
        self.changes.binary_search_by(|change| (*change.path).cmp(path)).is_ok()
    }

    /// `None` for an undo or a redo.
    pub fn label(&self) -> Option<&Label> {
        if let Kind::Recorded { label, .. } = &self.kind { Some(label) } else { None }
    }

    pub fn position(&self) -> Option<&Position> {
        self.label()?.position.as_ref()
    }

    pub fn restore(&self) -> Option<&Restore> {
        if let Kind::Restored(restore) = &self.kind { Some(restore) } else { None }
    }

    /// Whether the two are of one prompt, or of one call that no model made.
    pub(super) fn belongs_with(&self, other: &Self) -> bool {
        match (self.position().zip(other.position()), &self.kind, &other.kind) {
            (Some((a, b)), ..) => a.prompt == b.prompt && a.session == b.session,
            (None, Kind::Recorded { call: a, .. }, Kind::Recorded { call: b, .. }) => a == b,
            _ => false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = Hash> {
        self.changes.iter().flat_map(|it| [&it.before, &it.after]).filter_map(State::hash)
    }

    /// `None` if it is damaged.
    pub(crate) fn read(mut file: &File) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(postcard::from_bytes(&bytes).ok())
    }

    pub(crate) fn save(&self, store: &Store) -> Result<()> {
        let path = self.id.file(store);
        let bytes = postcard::to_stdvec(self)?;
        put_whole(&path, &bytes)
            .and_then(|()| store.root.change_usage(|used| used + blocks(bytes.len() as u64)))
            .with_context(|| format!("cannot write {}", path.display()))
            .map(drop)
    }
}
