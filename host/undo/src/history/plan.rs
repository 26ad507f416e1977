//! Works out what an undo or a redo would do to the files as they are now.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::restore::DRAFT;
use super::step::{Restore, Step};
use super::summary::spell;
use super::unlocked::Unlocked;
use super::{History, is_index_refresh};
use crate::scan;
use crate::state::{Change, FileState, State, Unkept};
use crate::store::{Store, entries, hash_of};

/// Nothing is changed until [`crate::Undo::restore`].
pub struct Plan {
    pub(super) store: Arc<Store>,
    /// From what is there now to what is wanted, in the order of their paths.
    pub(super) changes: Vec<Change>,
    pub(super) left: BTreeMap<PathBuf, Reason>,
    pub(super) restore: Restore,
    pub(super) force: bool,
    /// The restore that this one finishes, and takes the place of.
    pub(super) continues: Option<Step>,
}

/// One line of a plan. A directory that comes or goes stands for all in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub verb: Verb,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Restore,
    Revert,
    Remove,
}

/// A path that a plan does not bring all the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Left {
    pub path: String,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    ChangedSince,
    /// It changed while a background program ran, or after a run was killed.
    Doubtful,
    /// What is there now would be lost for good.
    CannotKeep(Unkept),
    NotKept(Unkept),
    HoldsOtherFiles,
    DiskFull,
    Failed(String),
}

/// One change, in the direction that it is to be made.
#[derive(Clone, Copy)]
struct Move<'a> {
    from: &'a State,
    to: &'a State,
    is_doubtful: bool,
}

impl History {
    /// Takes back the steps of `undone`, and then makes those of `redone` again. With `force`, also
    /// where somebody else has changed a file.
    pub fn plan(&self, undone: &[&Step], redone: &[&Step], force: bool) -> Plan {
        let ids = |steps: &[&Step]| steps.iter().map(|step| step.id).collect();
        let restore = Restore { undone: ids(undone), redone: ids(redone), ..Restore::default() };
        self.plan_restore(restore, None, force)
    }

    /// Takes back the restore `undo`, with whatever that was forced to overwrite.
    pub fn plan_redo(&self, undo: &Step, force: bool) -> Plan {
        let Restore { undone, redone, .. } = undo.restore().cloned().unwrap_or_default();
        let reverses = Some(undo.id);
        let restore = Restore { undone: redone, redone: undone, reverses, ..Restore::default() };
        self.plan_restore(restore, None, force)
    }

    /// Finishes the restore that [`Self::unfinished`] gave.
    pub fn plan_rest(&self, unfinished: &Step, force: bool) -> Plan {
        let restore = unfinished.restore().cloned().unwrap_or_default();
        self.plan_restore(restore, Some(unfinished.clone()), force)
    }

    fn plan_restore(&self, restore: Restore, continues: Option<Step>, force: bool) -> Plan {
        let (back, forward) = match restore.reverses {
            Some(undo) => (self.find(&[undo]), Vec::new()),
            None => (self.find(&restore.undone), self.find(&restore.redone)),
        };
        let mut moves = BTreeMap::<&Path, Vec<Move<'_>>>::new();
        for step in back.iter().rev() {
            let afters = step.changes.iter().filter_map(|change| change.after.file());
            let present: HashSet<_> = afters.map(|file| file.fingerprint).collect();
            for Change { path, before, after, is_doubtful } in &step.changes {
                // Bringing a file back overwrites nothing, whoever deleted it.
                let is_moved = before.file().is_some_and(|it| present.contains(&it.fingerprint));
                let is_doubtful = *is_doubtful && (*after != State::Missing || is_moved);
                moves.entry(path).or_default().push(Move { from: after, to: before, is_doubtful });
            }
        }
        for Change { path, before, after, is_doubtful } in forward.iter().flat_map(|it| &it.changes)
        {
            let is_doubtful = *is_doubtful;
            moves.entry(path).or_default().push(Move { from: before, to: after, is_doubtful });
        }

        let mut plan = Plan {
            store: Arc::clone(&self.store),
            changes: Vec::new(),
            left: BTreeMap::new(),
            restore,
            force,
            continues,
        };
        let mut moves = Vec::from_iter(moves);
        let is_directory = |moves: &[Move<'_>]| moves.iter().any(|it| it.from.is_directory());
        let directories = moves.iter().filter(|(_, moves)| is_directory(moves));
        let unlocked = Unlocked::to_look(directories.map(|(path, _)| *path));
        let currents = scan::map_all(&mut moves, |(path, moves)| current(path, moves, &unlocked));
        for ((path, moves), current) in moves.iter().zip(currents) {
            let wanted = plan.follow(path, &current, moves, unlocked.hides(path)).clone();
            if !wanted.is_same(&current) {
                let path = path.to_path_buf();
                plan.changes.push(Change {
                    path,
                    before: current,
                    after: wanted,
                    is_doubtful: false,
                });
            }
        }
        plan.find_contents();
        let since = back.iter().chain(&forward).map(|step| step.began()).min().unwrap_or(i64::MAX);
        let later: Vec<_> = self.steps.iter().filter(|step| step.began() >= since).collect();
        plan.keep_units_whole(&|path, time| {
            time > since && !later.iter().any(|it| it.wrote(path, time))
        });
        plan.leave_occupied_directories();
        plan
    }
}

/// What `path` holds now. A file is read only if it could be one that `moves` know by its hash.
fn current(path: &Path, moves: &[Move<'_>], unlocked: &Unlocked) -> State {
    let mut state = unlocked.look(path).state;
    if let State::File(file) = &mut state {
        let is_candidate = |known: &FileState| {
            known.contents.is_ok()
                && (known.fingerprint.size == file.fingerprint.size || path.ends_with("index"))
        };
        if moves.iter().flat_map(|it| [it.from, it.to]).filter_map(State::file).any(is_candidate) {
            let hash = scan::open_file(path).and_then(|(file, _)| hash_of(&file));
            file.contents = hash.map_err(|_| Unkept::Unreadable);
        }
    }
    state
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.left.is_empty()
    }

    pub fn actions(&self) -> Vec<Action> {
        let mut listed_directory: Option<&Path> = None;
        let mut actions = Vec::new();
        for Change { path, before, after, .. } in &self.changes {
            if !listed_directory.is_some_and(|directory| path.starts_with(directory)) {
                let (verb, state) = match (before, after) {
                    (State::Missing, _) => (Verb::Restore, after),
                    (_, State::Missing) => (Verb::Remove, before),
                    _ => (Verb::Revert, after),
                };
                listed_directory = (verb != Verb::Revert).then_some(path);
                actions.push(Action { verb, path: spell(&self.store, path, state) });
            }
        }
        actions
    }

    pub fn left(&self) -> Vec<Left> {
        let left = self.left.iter().map(|(path, reason)| Left {
            path: self.store.shorten(path).display().to_string(),
            reason: reason.clone(),
        });
        left.collect()
    }

    /// As far along `moves` as the file can go without losing what somebody else did.
    fn follow<'a>(
        &mut self,
        path: &Path,
        current: &'a State,
        moves: &[Move<'a>],
        is_closed_in: bool,
    ) -> &'a State {
        let is_same =
            |a: &State, b: &State| a.is_alike(b) || is_index_refresh(&self.store, path, a, b);
        // An earlier try may have come part of the way.
        let start = moves.iter().rposition(|it| current.is_same(it.to)).map_or(0, |done| done + 1);
        // A kill can come between a removal and what takes its place, or before a directory's mode.
        let is_halfway =
            (*current == State::Missing || current.is_directory()) && self.was_cut_short_at(path);
        let mut state = current;
        for Move { from, to, is_doubtful } in &moves[start..] {
            let is_expected = is_same(state, from)
                || is_same(state, to)
                || (is_closed_in && **from == State::Missing)
                || (state.is_directory() && matches!(from, State::LeftOut(_)));
            let obstacle = match (is_expected, is_doubtful) {
                _ if self.force || is_halfway => None,
                (false, _) => Some(Reason::ChangedSince),
                (true, true) => Some(Reason::Doubtful),
                (true, false) => None,
            };
            if let Some(reason) = obstacle {
                self.left.insert(path.to_owned(), reason);
                break;
            }
            state = to;
        }
        state
    }

    fn was_cut_short_at(&self, path: &Path) -> bool {
        let earlier =
            self.continues.as_ref().filter(|it| it.restore().is_some_and(|it| !it.is_complete));
        earlier.is_some_and(|step| step.has_change_of(path))
    }

    /// Leaves what the store does not have. A file that was moved has its contents at its new name.
    fn find_contents(&mut self) {
        let leaving = self.changes.iter().filter_map(|change| change.before.file());
        let on_disk: HashSet<_> = leaving.map(|it| it.fingerprint).collect();

        let Self { changes, left, store, .. } = self;
        changes.retain_mut(|Change { path, before, after, .. }| {
            let needs_contents = after.is_lost_in(before);
            let why = match after {
                State::LeftOut(why) => Some(*why),
                State::File(file) if needs_contents => match file.contents {
                    Ok(_) | Err(Unkept::TooLarge) if on_disk.contains(&file.fingerprint) => None,
                    Ok(hash) => {
                        (!store.root.has(&hash, file.fingerprint.size)).then_some(Unkept::Expired)
                    }
                    Err(why) => Some(why),
                },
                _ => None,
            };
            left.extend(why.map(|why| (path.clone(), Reason::NotKept(why))));
            why.is_none()
        });
    }

    /// A directory goes only with all that is in it.
    pub(super) fn leave_occupied_directories(&mut self) {
        let goes = |change: &Change| change.before.is_directory() && !change.after.is_directory();
        let removed = self.changes.iter().filter(|change| change.after == State::Missing);
        let mut removed: HashSet<_> = removed.map(|it| it.path.clone()).collect();
        for Change { path, .. } in self.changes.iter().rev().filter(|change| goes(change)) {
            let stays =
                |entry: DirEntry| entry.file_name() != DRAFT && !removed.contains(&entry.path());
            if entries(path).any(stays) {
                removed.remove(path);
                self.left.insert(path.clone(), Reason::HoldsOtherFiles);
            }
        }
        let Self { changes, left, .. } = self;
        changes.retain(|change| {
            !goes(change) || left.get(&change.path) != Some(&Reason::HoldsOtherFiles)
        });
    }
}

impl Reason {
    /// Whether forcing the restore gets past it.
    pub fn yields_to_force(&self) -> bool {
        matches!(self, Self::ChangedSince | Self::Doubtful)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ChangedSince => f.write_str("somebody else has changed it since"),
            Self::Doubtful => f.write_str("the change may be yours, and not a tool's"),
            Self::CannotKeep(why) => write!(f, "it would be lost for good, since {why}"),
            Self::NotKept(why) => write!(f, "there is no copy, since {why}"),
            Self::HoldsOtherFiles => f.write_str("it holds files that stay"),
            Self::DiskFull => f.write_str("the disk is full; make room, and run this again"),
            Self::Failed(error) => f.write_str(error),
        }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Restore => "restore",
            Self::Revert => "revert",
            Self::Remove => "remove",
        })
    }
}
