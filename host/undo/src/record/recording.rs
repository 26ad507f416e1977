//! A call's hold on the recorder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_core::FileChanges;
use parking_lot::Mutex;

use crate::Undo;
use crate::history::{Label, StepId};

/// What a component is about to do to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Write to the file in place.
    Contents,
    /// Put a new file in its place. That is deliberate, and so is kept even among a build's files.
    Replacement,
    /// Make or remove the name, or change its mode.
    Name,
    /// Move it, or move something onto it, with all that is beneath.
    Tree,
}

/// Gives a figure that moves whenever some programs run, or `None` once they have all ended.
pub type Activity = Arc<dyn Fn() -> Option<u64> + Send + Sync>;

/// What a native program may write.
#[derive(Clone)]
pub struct Scope {
    /// Absolute and free of links.
    pub roots: Vec<PathBuf>,
    /// Also every `.git` beneath them.
    pub includes_git: bool,
    pub may_write: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    pub activity: Activity,
}

/// Why the coming change could not be undone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Risk {
    pub reason: String,
    /// The store is out of order, as opposed to leaving something out by design.
    pub is_failure: bool,
}

/// Dropping it finishes it.
pub struct Recording {
    undo: Arc<Undo>,
    progress: Mutex<Progress>,
}

enum Progress {
    Waiting(Label),
    Open(StepId),
    Finished,
}

impl Scope {
    pub(super) fn all_beneath(roots: Vec<PathBuf>) -> Self {
        Self {
            roots,
            includes_git: false,
            may_write: Arc::new(|_| true),
            activity: Arc::new(|| None),
        }
    }
}

impl Risk {
    pub(super) fn failure(error: impl Into<anyhow::Error>) -> Self {
        Self {
            reason: format!("the undo store cannot be written: {:#}", error.into()),
            is_failure: true,
        }
    }
}

impl Recording {
    pub(crate) fn new(undo: Arc<Undo>, label: Label) -> Self {
        Self { undo, progress: Mutex::new(Progress::Waiting(label)) }
    }

    /// Keeps what is at `path`, which is absolute and free of links. This blocks.
    pub fn before_change(&self, path: &Path, reach: Reach) -> Result<(), Risk> {
        let id = self.open()?;
        self.undo.recorder().before_change(id, path, reach)
    }

    /// Keeps all that is within `scope`. This blocks.
    pub fn before_program(&self, scope: Scope) -> Result<(), Risk> {
        let id = self.open()?;
        self.undo.early.hand_to(&self.undo.recorder);
        self.undo.recorder().before_program(id, scope)
    }

    /// Whether [`Self::finish`] has any work to do.
    pub fn is_open(&self) -> bool {
        matches!(*self.progress.lock(), Progress::Open(_))
    }

    /// Stores the step, and says what changed. This blocks.
    pub fn finish(&self) -> FileChanges {
        let progress = std::mem::replace(&mut *self.progress.lock(), Progress::Finished);
        match progress {
            Progress::Open(id) => self.undo.recorder().finish_call(id),
            Progress::Waiting(_) | Progress::Finished => FileChanges::default(),
        }
    }

    fn open(&self) -> Result<StepId, Risk> {
        let mut progress = self.progress.lock();
        let id = match &*progress {
            Progress::Open(id) => return Ok(*id),
            Progress::Waiting(label) => self.undo.recorder().begin_call(label.clone())?,
            Progress::Finished => return Err(Risk::failure(anyhow::anyhow!("the call is over"))),
        };
        *progress = Progress::Open(id);
        self.undo.wake_monitor();
        Ok(id)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.finish();
    }
}
