//! No mount can keep a program from making a `.git` in a tree that it may write. So when it ends,
//! the keeper sets aside each new repository that has hazards, unless they are provably the user's.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mortise_disk::{self as disk, Identity, Unlocked, identity, is_directory, last_change, look};
use mortise_git::doubtful::{
    Fingerprint, Hazard, aside, directory_of, fingerprint, git_directories, outermost_work_tree,
    pointer_back, record_of,
};

use super::survey::Survey;
use crate::Notice;
use crate::platform::wire::{Found, Mount, Spawn};

const MAX_HAZARDS_NAMED: usize = 5;

/// Where one program could make repositories, and which were there before it.
pub(super) struct NewRepositories {
    started: SystemTime,
    /// They do not overlap.
    trees: Vec<PathBuf>,
    /// Whether each mount is a writable one of the host's. Parents come first.
    mounts: Vec<(PathBuf, bool)>,
    /// Writable under other names: scratch space and caches.
    private: Vec<PathBuf>,
    /// Held open, so that no new one is given the same inode.
    old: HashMap<Identity, OwnedFd>,
    /// The directories that could not be listed at the start, and so are closed to the program.
    closed: HashSet<PathBuf>,
    /// An older directory that no survey has met cannot have been within the program's reach.
    out_of_reach_before: Option<SystemTime>,
    /// Hazards that were seen to be the user's. Their git may have rewritten the config since.
    proven: HashSet<Fingerprint>,
    own: Option<PathBuf>,
    granted: Vec<PathBuf>,
    records: PathBuf,
}

impl NewRepositories {
    pub(super) fn new(Spawn { layout, workspace, .. }: &Spawn, started: SystemTime) -> Self {
        let is_writable = |mount: &Mount| matches!(mount, Mount::Host { writable: true, .. });
        // An old repository moves with the directory around it, and leaves its path to a new one.
        let is_placeholder = |path: &Path| layout.placeholders.iter().any(|it| it.path == path);
        let stays = |path: &Path| !path.ends_with(".git") || is_placeholder(path);
        let steps = layout.steps.iter().filter(|step| stays(&step.at));
        let mounts: Vec<_> =
            steps.map(|step| (step.at.clone(), is_writable(&step.mount))).collect();
        let private = layout.steps.iter().filter_map(|step| match &step.mount {
            Mount::Private(source) | Mount::Overlay { store: source, .. } => Some(source.clone()),
            _ => None,
        });

        // Elsewhere there is no telling which are old.
        let is_surveyed = |path: &PathBuf| workspace.surveyed.iter().any(|it| path.starts_with(it));
        let writable = mounts.iter().filter(|(_, is_writable)| *is_writable);
        let (mut trees, unsurveyed): (Vec<_>, Vec<_>) =
            writable.map(|(path, _)| path.clone()).partition(is_surveyed);
        trees.dedup_by(|inner, outer| inner.starts_with(outer));

        // A survey does not enter a `.git`. A tool can move in what is in scratch space.
        let is_all_surveyed = unsurveyed.is_empty() && !workspace.may_write_git();
        let scratch_made = match &workspace.scratch {
            Some(scratch) => look(scratch.as_ref()).and_then(|found| found.created()).ok(),
            None => Some(started),
        };

        let found = |kind| {
            let found = workspace.found.iter().filter(move |(_, found)| *found == kind);
            found.map(|(path, _)| PathBuf::from(path))
        };
        let is_old = |git: &PathBuf| !workspace.repositories.still_new.iter().any(|it| it == git);
        let hold = |git: PathBuf| Some((identity(&look(&git).ok()?), disk::reach(&git).ok()?));
        Self {
            started,
            trees,
            mounts,
            private: private.collect(),
            old: found(Found::Git).filter(is_old).filter_map(hold).collect(),
            closed: found(Found::Unlistable).collect(),
            out_of_reach_before: scratch_made.filter(|_| is_all_surveyed).min(Some(started)),
            proven: HashSet::new(),
            own: workspace.repositories.own.as_ref().map(Into::into),
            granted: workspace.granted.iter().map(Into::into).collect(),
            records: workspace.trust_records.clone(),
        }
    }

    /// Looks at a `.git` as soon as it appears, while its times still show whose it is.
    pub(super) fn meet(&mut self, git: &Path, survey: &Survey) {
        if !self.is_new(git) || !is_directory(git) {
            return;
        }
        for directory in git_directories(git, &mut Unlocked::default()) {
            let hazards = directory.hazards(outermost_work_tree(git));
            if !hazards.is_empty() && self.are_users(&hazards, git, survey) {
                self.proven.insert(fingerprint(&directory.path, &hazards));
            }
        }
    }

    pub(super) fn set_aside_risky(&self, survey: &mut Survey) -> Vec<Notice> {
        if self.trees.is_empty() {
            return Vec::new();
        }
        let mut unlocked = Unlocked::default();
        let found = self.find(survey, &mut unlocked);
        let new = found.iter().filter(|git| self.is_new(git));
        new.filter_map(|git| self.judge(git, survey, &mut unlocked)).collect()
    }

    /// Every `.git`, also in directories that the program has locked.
    fn find(&self, survey: &mut Survey, unlocked: &mut Unlocked) -> Vec<PathBuf> {
        loop {
            let mut all = Vec::new();
            let mut has_unlocked = false;
            for (path, found) in survey.of(&self.trees, &[]) {
                let is_locked = found == Found::Unlistable && !self.closed.contains(&path);
                if is_locked || (found == Found::Git && look(&path).is_err()) {
                    let way: Vec<_> = path.ancestors().filter(|it| self.is_writable(it)).collect();
                    for directory in way.into_iter().rev() {
                        has_unlocked |= unlocked.open(directory, Unlocked::LOOK);
                    }
                }
                all.extend((found == Found::Git).then_some(path));
            }
            if !has_unlocked {
                return all;
            }
        }
    }

    fn judge(&self, git: &Path, survey: &Survey, unlocked: &mut Unlocked) -> Option<Notice> {
        let mut doubted = Vec::new();
        let mut outcome: io::Result<()> = Ok(());
        if is_directory(git) {
            for directory in git_directories(git, unlocked) {
                let hazards = directory.hazards(outermost_work_tree(git));
                if !self.are_accepted(&directory.path, &hazards, git, survey) {
                    outcome = outcome.and(aside::directory(&directory.path, unlocked));
                    doubted.extend(hazards);
                }
            }
        } else if !aside::is_refused_pointer(git) && !self.is_sound_pointer(git, survey, unlocked) {
            let hazards = [Hazard::whole(git.to_owned())];
            if !self.is_granted(git) && !record_of(git, &hazards, &self.records).exists() {
                outcome = aside::pointer(git, unlocked);
                doubted.extend(hazards);
            }
        }
        let work_tree = git.parent().filter(|_| !doubted.is_empty())?;
        let named = doubted.iter().take(MAX_HAZARDS_NAMED);
        Some(Notice::SetAside {
            work_tree: work_tree.into(),
            hazards: named.map(|hazard| hazard.describe(work_tree)).collect(),
            failure: outcome.err().map(|error| error.to_string()),
        })
    }

    fn are_accepted(&self, path: &Path, hazards: &[Hazard], git: &Path, survey: &Survey) -> bool {
        // Like a default protection, this yields to a rule that names the path.
        let is_granted = |Hazard { file, .. }: &Hazard| {
            self.is_granted(file)
                || file.parent().is_some_and(|it| it != path && self.is_granted(it))
        };
        hazards.iter().all(is_granted)
            || self.proven.contains(&fingerprint(path, hazards))
            || self.are_users(hazards, git, survey)
            || record_of(path, hazards, &self.records).exists()
    }

    /// Whether each file was there, under its name in this `.git`, before the program started.
    /// Old files alone prove nothing, since a program can rename an old directory to `.git`.
    fn are_users(&self, hazards: &[Hazard], git: &Path, survey: &Survey) -> bool {
        let is_unchanged = |found: &Metadata| last_change(found) < self.started;
        let was_out_of_reach = |found: &Metadata| {
            let times = found.created().ok().zip(self.out_of_reach_before);
            times.is_some_and(|(made, limit)| made < limit) && !survey.has_met(identity(found))
        };
        disk::is_on_local_disk(git)
            && hazards.iter().all(|Hazard { file, .. }| {
                let mut way = file.ancestors().skip(1).take_while(|it| it.starts_with(git));
                look(file).is_ok_and(|found| is_unchanged(&found))
                    && way.all(|it| {
                        look(it).is_ok_and(|it| is_unchanged(&it) || was_out_of_reach(&it))
                    })
            })
    }

    /// Whether a `.git` file leads to a git directory that is guarded, or judged, as it should be.
    fn is_sound_pointer(&self, git: &Path, survey: &Survey, unlocked: &mut Unlocked) -> bool {
        let Some(inner) = directory_of(git) else { return false };
        let is_known = |outer: &&Path| {
            survey.is_repository(outer) && self.is_writable(outer)
                || self.own.as_deref() == Some(outer)
                || (outer.ends_with(".git") && self.is_granted(outer))
        };
        if let Some(outer) = inner.ancestors().find(is_known) {
            return git_directories(outer, unlocked).iter().any(|known| known.path == inner);
        }
        let is_within_reach = self.is_writable(&inner)
            || self.private.iter().any(|private| inner.starts_with(private));
        // The user added a worktree of a repository elsewhere, or moved in an old checkout.
        let is_new = |file: &Path| look(file).is_ok_and(|it| last_change(&it) >= self.started);
        let is_added = pointer_back(&inner, git).is_some_and(|back| is_new(&back));
        !is_within_reach && (is_added || !is_new(git))
    }

    fn is_new(&self, git: &Path) -> bool {
        look(git).is_ok_and(|it| !self.old.contains_key(&identity(&it))) && self.is_writable(git)
    }

    fn is_writable(&self, path: &Path) -> bool {
        let innermost = self.mounts.iter().rfind(|(mount, _)| path.starts_with(mount));
        innermost.is_some_and(|(_, is_writable)| *is_writable)
    }

    fn is_granted(&self, path: &Path) -> bool {
        self.granted.iter().any(|granted| granted == path)
    }
}
