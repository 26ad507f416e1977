//! Masks the secrets that appear while a program runs.
//!
//! The kernel has no rule for a name that does not exist yet, and drops a mount when its file is
//! replaced from outside. Nor does it say who made a file, so a program's own `.env` is masked like
//! the user's, unless it is part of a directory or a checkout that the program is making, or plainly
//! holds no secret yet.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mortise_git::TrackedEnvFiles;
use mortise_policy::{ENV_EXAMPLES, is_env_file};
use rustix::process::Pid;

use super::mounts;
use super::paths::split;
use super::sys;
use crate::platform::files::{self, identity, is_missing, look};
use crate::platform::wire::Spawn;

const MAX_EXAMPLE_BYTES: u64 = 1 << 20;

/// Those of one program and its descendants.
pub(super) struct Masks {
    started: SystemTime,
    /// Masked from the start, and so to the end.
    closed: HashSet<PathBuf>,
    /// Named by a rule of the user's.
    open: HashSet<PathBuf>,
    may_write_git: bool,
    /// Masked since the start. Each is opened again if it comes to hold what git tracks.
    added: HashSet<PathBuf>,
    /// To judge again soon, as while git is at work on them.
    unsettled: BTreeSet<PathBuf>,
    /// Left to the program until its call stops waiting for it.
    own: BTreeSet<PathBuf>,
}

/// A file, and whether it must be masked.
pub(super) type Verdict = (PathBuf, bool);

impl Masks {
    /// `unplanned` has changed since the program's layout was planned.
    pub(super) fn new(spawn: &Spawn, started: SystemTime, unplanned: &BTreeSet<PathBuf>) -> Self {
        let workspace = &spawn.workspace;
        Self {
            started,
            closed: workspace.closed.iter().map(Into::into).collect(),
            open: workspace.open.iter().map(Into::into).collect(),
            may_write_git: workspace.may_write_git(),
            added: HashSet::new(),
            unsettled: unplanned.clone(),
            own: BTreeSet::new(),
        }
    }

    pub(super) fn is_unsettled(&self) -> bool {
        !self.unsettled.is_empty()
    }

    /// `is_awaited` is false once only the program's background is left.
    pub(super) fn judge(
        &mut self,
        news: &BTreeSet<PathBuf>,
        tracked: &TrackedEnvFiles,
        is_awaited: bool,
    ) -> Vec<Verdict> {
        let mut files = take(&mut self.unsettled);
        files.extend(news.iter().cloned());
        if !is_awaited {
            files.append(&mut self.own);
        }
        files.into_iter().filter_map(|file| self.judge_one(file, tracked, is_awaited)).collect()
    }

    fn judge_one(
        &mut self,
        file: PathBuf,
        tracked: &TrackedEnvFiles,
        is_awaited: bool,
    ) -> Option<Verdict> {
        if self.closed.contains(&file) {
            return Some((file, true));
        }
        if !is_env_file(&file) || self.open.contains(&file) {
            return None;
        }
        if is_awaited && (self.is_new(file.parent()?) || is_blank_or_example(&file)) {
            self.own.insert(file.clone());
            return self.added.remove(&file).then_some((file, false));
        }
        if tracked.is_harmless(&file) {
            return self.added.remove(&file).then_some((file, false));
        }
        if mortise_git::is_changing(&file) {
            self.unsettled.insert(file.clone());
            let is_new = |root: &Path| self.is_new(&root.join(".git"));
            if is_awaited && (self.may_write_git || mortise_git::root(&file).is_some_and(is_new)) {
                return None;
            }
        }
        self.added.insert(file.clone());
        Some((file, true))
    }

    fn is_new(&self, directory: &Path) -> bool {
        look(directory).and_then(|found| found.created()).is_ok_and(|made| made >= self.started)
    }
}

/// As after `touch .env`, or `cp .env.example .env` in a project's set-up script.
fn is_blank_or_example(file: &Path) -> bool {
    let read = |file: &Path| files::read(file, MAX_EXAMPLE_BYTES).ok();
    let mut examples = ENV_EXAMPLES.into_iter().flat_map(|ending| {
        [file.to_owned(), file.with_file_name(".env")].map(|it| it.with_added_extension(ending))
    });
    read(file)
        .is_some_and(|text| text.is_empty() || examples.any(|it| read(&it).as_ref() == Some(&text)))
}

/// Carries out a verdict in the mount namespace of `member`. The keeper must be in its own root.
pub(super) fn apply((file, is_masked): &Verdict, member: Pid) -> io::Result<()> {
    let mask = File::from(mounts::mask()?);
    let ours = File::open("/proc/self/ns/mnt")?;
    sys::join_mounts(File::open(format!("/proc/{}/ns/mnt", member.as_raw_pid()))?)?;
    let applied = set_mask(file, *is_masked, &mask);
    sys::join_mounts(ours).expect("the keeper can return to its own mounts");
    applied
}

fn set_mask(path: &Path, is_masked: bool, mask: &File) -> io::Result<()> {
    let file = match files::reach(path).map_err(io::Error::from) {
        Ok(file) => File::from(file),
        // The program does not see it, or it has moved on and will be news again.
        Err(error) if is_missing(&error) || error.raw_os_error() == Some(libc::ELOOP) => {
            return Ok(());
        }
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
        Err(error) => return Err(error),
    };
    let found = file.metadata()?;
    let done = match (identity(&found) == identity(&mask.metadata()?), is_masked) {
        (false, true) if !found.is_dir() => sys::attach(mask, file),
        (true, false) => {
            let (parent, name) = split(path)?;
            rustix::process::fchdir(files::reach(parent)?)?;
            sys::detach(name)
        }
        _ => Ok(()),
    };
    done.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
}
