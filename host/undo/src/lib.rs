//! Records what calls do to files, and takes it back. `docs/undo.md` has the rules.
//!
//! - A *state* is what one path holds at one moment. A file's contents are an *object* in the
//!   *store*, under their hash.
//! - A *recording* gathers the states from before one call. A component says what it is about to
//!   change. For a native program, a *snapshot* of all that it may write is compared afterwards.
//! - The *journal* has the snapshot and the open recordings, so that a kill loses neither.
//! - A *step* is a finished recording, or an undo or redo. A workspace's steps are its *history*.

mod collect;
mod history;
mod packs;
mod rebuildable;
mod record;
mod scan;
mod state;
mod store;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use mortise_core::Position;
use parking_lot::{Mutex, MutexGuard};

pub use crate::collect::collect_if_due;
pub use crate::history::{
    Action, History, Label, Left, Plan, Reason, Restore, Rewind, Step, StepId, Verb,
};
pub use crate::record::{Activity, Reach, Recording, Risk, Scope};
use crate::record::{EarlyStart, Monitor, Recorder};
pub use crate::state::Unkept;
use crate::store::Store;

/// Says whether a path may hold a secret, or is denied, at this moment.
pub type IsHidden = Box<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Settings {
    /// Of the store, which all workspaces share. It is made on first use.
    pub directory: PathBuf,
    pub quota_bytes: u64,
    /// Absolute and free of links.
    pub workspace: PathBuf,
    pub is_hidden: IsHidden,
}

/// One run's hold on a workspace's history. Dropping it closes it.
pub struct Undo {
    store: Arc<Store>,
    recorder: Arc<Mutex<Recorder>>,
    early: EarlyStart,
    monitor: OnceLock<Option<Monitor>>,
}

impl Undo {
    /// Does no I/O.
    pub fn new(settings: Settings) -> Arc<Self> {
        let store = Arc::new(Store::new(settings));
        let recorder = Arc::new(Mutex::new(Recorder::new(Arc::clone(&store))));
        Arc::new(Self { store, recorder, early: EarlyStart::default(), monitor: OnceLock::new() })
    }

    /// For a call of `tool`, made from `position` in a conversation. It costs nothing until the
    /// call is about to change something.
    pub fn record(self: &Arc<Self>, tool: &str, position: Option<Position>) -> Recording {
        Recording::new(Arc::clone(self), Label { tool: tool.to_owned(), position })
    }

    /// Begins the snapshot that a first program will need if its [`Scope`] is this. It goes on in
    /// the background, within limits, and only that program waits for it.
    pub fn prepare(&self, roots: Vec<PathBuf>, includes_git: bool) {
        self.early.begin(&self.store, roots, includes_git);
    }

    /// The steps so far, with those of runs that were killed and of background programs. This blocks.
    pub fn history(&self) -> Result<History> {
        self.recorder().settle()?;
        History::read(Arc::clone(&self.store))
    }

    /// Carries out `plan`, and leaves in it what was really done. This blocks.
    pub fn restore(&self, plan: &mut Plan, rewind: Option<Rewind>) -> Result<()> {
        self.recorder().unrecorded(|copier| plan.carry_out(copier, rewind))
    }

    /// Records what background programs have done, and leaves the snapshot for the next run.
    pub fn close(&self) {
        self.early.abandon();
        self.recorder().shut_down();
    }

    fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock()
    }

    fn wake_monitor(&self) {
        if let Some(monitor) = self.monitor.get_or_init(|| Monitor::start(&self.recorder)) {
            monitor.wake();
        }
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.close();
    }
}
