//! What one open recording has gathered.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use rustix::process::{Resource, getrlimit};

use super::copier::{AHEAD, Copier, Job, NEEDED};
use super::journal::{Record, Unfinished};
use super::snapshot::{Snapshot, is_git};
use super::{Reach, Scope};
use crate::history::{Label, StepId, is_index_refresh};
use crate::rebuildable::is_rebuildable;
use crate::scan::{self, Descent, Found};
use crate::state::{Change, Fingerprint, State, Unkept};

/// The files that are held open take at most one part in this many of the process's limit.
const SHARE_OF_FILES: u64 = 4;
const MAX_HELD: u64 = 4096;

pub(super) struct Notes {
    pub(super) id: StepId,
    /// The recording of the call that is behind this one, which for a call is its own.
    pub(super) call: StepId,
    pub(super) label: Label,
    /// Whatever the snapshot finds changed within these is this recording's.
    pub(super) scopes: Vec<Scope>,
    paths: BTreeMap<PathBuf, Noted>,
    /// All that was beneath these is noted.
    moved: BTreeSet<PathBuf>,
    /// Files with no copy, which can be read from here after they are deleted or replaced.
    held: HashMap<PathBuf, File>,
    /// Directories that are known not to be rebuildable.
    ordinary: HashSet<PathBuf>,
}

struct Noted {
    before: State,
    /// `None` if it has yet to be looked at.
    after: Option<State>,
}

impl Notes {
    pub(super) fn new(id: StepId, call: StepId, label: Label) -> Self {
        Self {
            id,
            call,
            label,
            scopes: Vec::new(),
            paths: BTreeMap::new(),
            moved: BTreeSet::new(),
            held: HashMap::new(),
            ordinary: HashSet::new(),
        }
    }

    pub(super) fn replayed(id: StepId, unfinished: Unfinished) -> Self {
        let Unfinished { call, label, roots, moved, before } = unfinished;
        let paths = before.into_iter().map(|(path, before)| (path, Noted { before, after: None }));
        Self {
            scopes: (!roots.is_empty()).then(|| Scope::all_beneath(roots)).into_iter().collect(),
            paths: paths.collect(),
            moved: moved.into_iter().collect(),
            ..Self::new(id, call, label)
        }
    }

    pub(super) fn watches(&self, path: &Path) -> bool {
        self.scopes.iter().any(|scope| scope.roots.iter().any(|root| path.starts_with(root)))
    }

    /// Takes in a change that the snapshot found.
    pub(super) fn hear(&mut self, change: &Change, copier: &mut Copier) {
        if self.watches(&change.path) {
            self.note(&change.path, change.before.clone(), copier);
            if let Some(noted) = self.paths.get_mut(&change.path) {
                noted.after = Some(change.after.clone());
            }
        }
    }

    pub(super) fn hold(&mut self, path: &Path) {
        if self.held.len() < max_held()
            && !self.held.contains_key(path)
            && let Ok((file, _)) = scan::open_file(path)
        {
            self.held.insert(path.to_owned(), file);
        }
    }

    /// Notes what a component is about to change. Gives something of it that cannot be kept.
    pub(super) fn prepare(
        &mut self,
        path: &Path,
        reach: Reach,
        snapshot: &Snapshot,
        copier: &mut Copier,
    ) -> Option<(PathBuf, Unkept)> {
        let is_noted = self.paths.contains_key(path);
        if self.is_beneath_moved(path) || (is_noted && reach != Reach::Tree) {
            return self.copy_if_in_place(path, reach, copier);
        }
        // The snapshot has it as it was before this call's programs ran.
        if let Some(state) = snapshot.state(path).filter(|_| self.watches(path)) {
            self.note(path, state.clone(), copier);
            return self.copy_if_in_place(path, reach, copier);
        }
        if reach != Reach::Replacement
            && let Some(directory) = self.rebuildable_around(path, &copier.store.workspace)
        {
            self.note(directory, State::LeftOut(Unkept::Rebuildable), copier);
            return None;
        }

        let mut found = look(path, reach == Reach::Tree);
        found.retain(|it| !self.paths.contains_key(&it.path) && !self.is_beneath_moved(&it.path));
        found.iter_mut().for_each(|it| snapshot.recall(it));
        let limits = if reach == Reach::Contents { NEEDED } else { AHEAD };
        copier.keep(found.iter_mut().filter_map(Found::job), limits);
        let mut at_risk = None;
        for Found { path, state, .. } in found {
            match state.file().and_then(|file| file.contents.err()) {
                Some(Unkept::TooLarge) if reach != Reach::Contents => self.hold(&path),
                // What is moved stays on the disk.
                Some(_) if reach == Reach::Tree => {}
                Some(why) => at_risk = Some((path.clone(), why)),
                None => {}
            }
            self.note(&path, state, copier);
        }
        if reach == Reach::Tree {
            copier.journal.add(&Record::Moves(self.id, path.to_owned()));
            self.moved.insert(path.to_owned());
        }
        at_risk
    }

    /// The changes, as the disk has them now. The snapshot must be up to date.
    pub(super) fn finish(mut self, snapshot: &Snapshot, copier: &mut Copier) -> Vec<Change> {
        let arrived = self.moved.iter().flat_map(|top| look(top, true));
        for Found { path, .. } in arrived.collect::<Vec<_>>() {
            self.paths.entry(path).or_insert(Noted { before: State::Missing, after: None });
        }
        let unseen = self.paths.iter().filter(|(_, noted)| noted.after.is_none());
        let mut found: Vec<_> = unseen.flat_map(|(path, _)| look(path, false)).collect();
        found.iter_mut().for_each(|it| snapshot.recall(it));
        copier.keep(found.iter_mut().filter_map(Found::job), AHEAD);

        let mut found = found.into_iter().map(|it| it.state);
        let changes = std::mem::take(&mut self.paths).into_iter().map(|(path, noted)| {
            let after = noted.after.or_else(|| found.next()).unwrap_or_default();
            Change { path, before: noted.before, after, is_doubtful: false }
        });
        let mut changes: Vec<_> = changes.filter(Change::matters).collect();
        self.drop_others_changes(&mut changes);
        if changes.iter().all(|it| is_index_refresh(&copier.store, &it.path, &it.before, &it.after))
        {
            changes.clear();
        }
        self.copy_what_is_gone(&mut changes, copier);
        changes
    }

    fn note(&mut self, path: &Path, before: State, copier: &mut Copier) {
        if !self.paths.contains_key(path) {
            let before = if self.is_beneath_moved(path) { State::Missing } else { before };
            copier.journal.add(&Record::Before(self.id, path.to_owned(), before.clone()));
            self.paths.insert(path.to_owned(), Noted { before, after: None });
        }
    }

    fn is_beneath_moved(&self, path: &Path) -> bool {
        !self.moved.is_empty() && path.ancestors().any(|it| self.moved.contains(it))
    }

    /// A file that is only held is lost if it is written in place, so it is copied now.
    fn copy_if_in_place(
        &mut self,
        path: &Path,
        reach: Reach,
        copier: &mut Copier,
    ) -> Option<(PathBuf, Unkept)> {
        let State::File(state) = &mut self.paths.get_mut(path)?.before else { return None };
        if reach == Reach::Contents
            && state.contents.is_err()
            && let Some(file) = self.held.remove(path).filter(|it| is_intact(it, state.fingerprint))
        {
            copier.keep([Job::held(&file, state)], NEEDED);
            copier.journal.add(&Record::Before(self.id, path.to_owned(), State::File(*state)));
            return state.contents.err().map(|why| (path.to_owned(), why));
        }
        None
    }

    /// The outermost directory beneath `workspace` that holds `path` and that a build makes again.
    fn rebuildable_around<'a>(&mut self, path: &'a Path, workspace: &Path) -> Option<&'a Path> {
        let is_inside = |it: &&Path| it.starts_with(workspace) && *it != workspace;
        let directories: Vec<_> = path.ancestors().skip(1).take_while(is_inside).collect();
        directories.into_iter().rev().find(|&directory| {
            let noted = self.paths.get(directory).and_then(|noted| noted.before.unkept());
            !self.ordinary.contains(directory)
                && (noted == Some(Unkept::Rebuildable)
                    || look(directory, false)[0].state.unkept() == Some(Unkept::Rebuildable)
                    || !self.ordinary.insert(directory.to_owned()))
        })
    }

    /// What the call's programs could not have written, somebody else did.
    fn drop_others_changes(&self, changes: &mut Vec<Change>) {
        let is_new_git = |it: &&Change| is_git(&it.path) && it.before == State::Missing;
        let new_gits: Vec<_> =
            changes.iter().filter(is_new_git).map(|it| it.path.clone()).collect();
        changes.retain(|Change { path, .. }| {
            !self.watches(path)
                || self.scopes.iter().any(|scope| (scope.may_write)(path))
                || new_gits.iter().any(|git| path.starts_with(git))
        });
    }

    fn copy_what_is_gone(&self, changes: &mut [Change], copier: &mut Copier) {
        // A file that was only moved is still on the disk.
        let afters = changes.iter().filter_map(|change| change.after.file());
        let present: HashSet<_> = afters.map(|file| file.fingerprint).collect();
        let jobs = changes.iter_mut().filter_map(|change| {
            let State::File(state) = &mut change.before else { return None };
            let held = self.held.get(&change.path)?;
            let is_gone = state.contents.is_err() && !present.contains(&state.fingerprint);
            (is_gone && is_intact(held, state.fingerprint)).then(|| Job::held(held, state))
        });
        copier.keep(jobs, NEEDED);
    }
}

pub(super) fn max_held() -> usize {
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_HELD.min(open_files / SHARE_OF_FILES) as usize
}

fn is_intact(file: &File, fingerprint: Fingerprint) -> bool {
    rustix::fs::fstat(file).is_ok_and(|stat| Fingerprint::of(&stat) == fingerprint)
}

/// `path` first, and then all beneath it if `is_deep`.
fn look(path: &Path, is_deep: bool) -> Vec<Found> {
    scan::walk(scan::look(path), &|path, directory| match is_rebuildable(path, directory) {
        true => Descent::LeaveOut(Unkept::Rebuildable),
        false if is_deep => Descent::List,
        false => Descent::Pass,
    })
}
