//! A workspace's steps, and which of them are in effect.

mod diff;
mod plan;
mod restore;
mod step;
mod summary;
mod units;
mod unlocked;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_git::{Index, is_git_name};

pub use self::plan::{Action, Left, Plan, Reason, Verb};
pub use self::step::{Label, Restore, Rewind, Step, StepId};
pub(crate) use self::summary::summarise;
use crate::scan;
use crate::state::{State, Unkept};
use crate::store::{STEPS, Store, entries};

pub struct History {
    store: Arc<Store>,
    /// The oldest first.
    steps: Vec<Step>,
    undone: HashSet<StepId>,
}

impl History {
    pub(crate) fn read(store: Arc<Store>) -> Result<Self> {
        let mut steps = Vec::new();
        let files = entries(&store.own.join(STEPS));
        for path in files
            .filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."))
            .map(|it| it.path())
        {
            let step = File::open(&path).and_then(|file| Step::read(&file));
            match step.with_context(|| format!("cannot read {}", path.display()))? {
                Some(step) => steps.push(step),
                None => tracing::warn!(?path, "skipped a damaged step of the undo history"),
            }
        }
        steps.sort_by_key(|step| step.id);
        share_hashes(&mut steps);
        let mut undone = HashSet::new();
        for restore in steps.iter().filter_map(Step::restore).filter(|it| it.is_complete) {
            undone.extend(&restore.undone);
            restore.redone.iter().for_each(|id| _ = undone.remove(id));
        }
        Ok(Self { store, steps, undone })
    }

    /// The recorded steps that are in effect, the oldest first.
    pub fn applied(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|it| it.label().is_some() && !self.undone.contains(&it.id))
    }

    pub fn undone(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.steps.iter().filter(|step| self.undone.contains(&step.id))
    }

    /// The steps of the last prompt, or lone call, that changed files: in `session`, or in any.
    pub fn last_prompt(&self, session: Option<&str>) -> Vec<&Step> {
        let is_in_session = |step: &&Step| {
            session.is_none_or(|id| step.position().is_some_and(|it| it.session == id))
        };
        let last = self.applied().rfind(is_in_session);
        self.applied().filter(|step| last.is_some_and(|last| step.belongs_with(last))).collect()
    }

    /// The latest undo that has not been taken back: of `session`, or of any.
    pub fn last_undo(&self, session: Option<&str>) -> Option<&Step> {
        let complete = self.steps.iter().filter_map(Step::restore).filter(|it| it.is_complete);
        let reversed: HashSet<_> = complete.filter_map(|restore| restore.reverses).collect();
        self.steps.iter().rfind(|step| {
            step.restore().is_some_and(|restore| {
                let rewind = restore.rewind.as_ref();
                restore.reverses.is_none()
                    && !reversed.contains(&step.id)
                    && session.is_none_or(|id| rewind.is_some_and(|it| it.session == id))
            })
        })
    }

    /// The last step, if it is a restore that was cut short, or that `force` would take further.
    pub fn unfinished(&self, force: bool) -> Option<&Step> {
        let is_unfinished = |it: &Restore| !it.is_complete || (force && it.has_left_some);
        self.steps.last().filter(|step| step.restore().is_some_and(is_unfinished))
    }

    /// The nearest directory above the workspace that has a history of its own.
    pub fn workspace_above(&self) -> Option<&Path> {
        let has_steps =
            |it: &&Path| entries(&self.store.root.directory_of(it).join(STEPS)).next().is_some();
        self.store.workspace.ancestors().skip(1).find(has_steps)
    }

    fn find(&self, ids: &[StepId]) -> Vec<&Step> {
        let ids: HashSet<_> = ids.iter().collect();
        self.steps.iter().filter(|step| ids.contains(&step.id)).collect()
    }
}

/// A large file that one step did not copy, another may have: under another name, or to undo it.
fn share_hashes(steps: &mut [Step]) {
    let changes = steps.iter_mut().flat_map(|step| &mut step.changes);
    let states = changes.flat_map(|change| [&mut change.before, &mut change.after]);
    let files = states.filter_map(|it| if let State::File(file) = it { Some(file) } else { None });
    let (kept, unkept): (Vec<_>, _) = files.partition(|file| file.contents.is_ok());
    let known: HashMap<_, _> = kept.iter().map(|file| (file.fingerprint, file.contents)).collect();
    for file in unkept.into_iter().filter(|file| file.contents != Err(Unkept::Hidden)) {
        file.contents = known.get(&file.fingerprint).copied().unwrap_or(file.contents);
    }
}

impl Restore {
    pub fn is_redo(&self) -> bool {
        self.reverses.is_some()
    }
}

/// Whether `path` is git's index, and `a` and `b` list the same. git rewrites it to note file times.
/// A state that the store does not have is read from `path`.
pub(crate) fn is_index_refresh(store: &Store, path: &Path, a: &State, b: &State) -> bool {
    let listing = |state: &State| {
        let kept = store.root.read(&state.hash()?, state.file()?.fingerprint.size).ok();
        let bytes = kept.or_else(|| scan::read_as(path, state.file()?))?;
        let beside = |name: &str| scan::read(&path.with_file_name(name)).ok();
        Some(Index::parse(bytes, beside)?.listing())
    };
    path.ends_with("index")
        && path.iter().any(is_git_name)
        && listing(a).is_some_and(|a| listing(b) == Some(a))
}
