//! Masks the secrets that appear while a program runs.
//!
//! The kernel has no rule for a name that does not exist yet, and drops a mount when its file is
//! replaced from outside. Nor does it say who made a file, so a program's own `.env` is masked like
//! the user's, unless it can hold nothing that the program does not know.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use memchr::memmem;
use mortise_disk::{self as disk, identity, is_missing, look};
use mortise_git::{Repository, TrackedEnvFiles};
use mortise_policy::{ENV_EXAMPLES, is_env_file};

use super::mounts;
use super::paths::split;
use super::survey::is_installed;
use super::sys;
use crate::platform::wire::{Found, Spawn};

/// A larger file is not compared with what the program knows.
const MAX_KNOWN_BYTES: u64 = 64 << 10;

/// Those of one program and its descendants.
pub(super) struct Masks {
    started: SystemTime,
    /// Masked from the start, and so to the end.
    closed: HashSet<PathBuf>,
    /// Named by a rule of the user's.
    open: HashSet<PathBuf>,
    may_write_git: bool,
    arguments: Vec<OsString>,
    /// The `.env` files that it could read at the start.
    readable: Vec<PathBuf>,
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
        let closed: HashSet<PathBuf> = workspace.closed.iter().map(Into::into).collect();
        let env_files = workspace.found.iter().filter(|(_, found)| *found == Found::Env);
        let env_files = env_files.map(|(path, _)| PathBuf::from(path));
        Self {
            started,
            arguments: spawn.program.arguments.clone(),
            readable: env_files.filter(|file| !closed.contains(file)).collect(),
            closed,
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

    /// What to mask before anything is read, since a server that reloads its settings hears of a
    /// save at the same instant as the keeper. [`Self::judge`] opens those that are harmless.
    pub(super) fn presume(&mut self, saved: &[PathBuf], is_awaited: bool) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        for file in saved {
            if self.closed.contains(file) {
                verdicts.push((file.clone(), true));
            } else if !is_awaited && is_env_file(file) && !self.open.contains(file) {
                self.added.insert(file.clone());
                verdicts.push((file.clone(), true));
            }
        }
        verdicts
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
        if is_awaited && (is_installed(&file) || self.knows_all_of(&file, tracked)) {
            self.own.insert(file.clone());
            return self.added.remove(&file).then_some((file, false));
        }
        if tracked.is_harmless(&file) {
            return self.added.remove(&file).then_some((file, false));
        }
        if let Some(repository) = file.parent().and_then(Repository::around)
            && repository.is_changing()
        {
            self.unsettled.insert(file.clone());
            if is_awaited && (self.may_write_git || self.is_new(&repository.dot_git())) {
                return None;
            }
        }
        self.added.insert(file.clone());
        Some((file, true))
    }

    fn is_new(&self, directory: &Path) -> bool {
        look(directory).and_then(|found| found.created()).is_ok_and(|made| made >= self.started)
    }

    /// Whether each line stands in the program's own command, in the example beside the file, or in
    /// a tracked `.env` file, as after `cp .env.example .env; echo DEBUG=1 >> .env`.
    fn knows_all_of(&self, file: &Path, tracked: &TrackedEnvFiles) -> bool {
        let read = |file: &Path| disk::read(file, MAX_KNOWN_BYTES).ok();
        let Some(text) = read(file) else { return false };
        let examples = ENV_EXAMPLES.into_iter().flat_map(|ending| {
            [file.to_owned(), file.with_file_name(".env")].map(|it| it.with_added_extension(ending))
        });
        let mut unknown: Vec<_> =
            text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
        let mut strike = |known: &[u8]| unknown.retain(|line| memmem::find(known, line).is_none());
        self.arguments.iter().for_each(|argument| strike(argument.as_encoded_bytes()));
        examples.filter_map(|example| read(&example)).for_each(|known| strike(&known));
        for other in self.readable.iter().filter(|other| *other != file) {
            // Judged after the reading, in case the user saves it in between.
            read(other).filter(|_| tracked.is_harmless(other)).inspect(|known| strike(known));
        }
        unknown.is_empty()
    }
}

/// Carries out a verdict in the mount namespace `theirs`. The keeper must be in its own root.
pub(super) fn apply((file, is_masked): &Verdict, theirs: &File) -> io::Result<()> {
    let mask = File::from(mounts::mask()?);
    let ours = File::open("/proc/self/ns/mnt")?;
    sys::join_mounts(theirs)?;
    let applied = set_mask(file, *is_masked, &mask);
    sys::join_mounts(ours).expect("the keeper can return to its own mounts");
    applied
}

fn set_mask(path: &Path, is_masked: bool, mask: &File) -> io::Result<()> {
    let file = match disk::reach(path).map_err(io::Error::from) {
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
            rustix::process::fchdir(disk::reach(parent)?)?;
            sys::detach(name)
        }
        _ => Ok(()),
    };
    done.or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
}
