//! What it takes to add or remove a linked worktree whole.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result};
use mortise_disk::open_directory;
use mortise_git::{Directories, Worktree, is_git_name};
use mortise_policy::{Capability, GIT_CONTROLS, Refusal, is_env_file};
use mortise_undo::Reach;
use rustix::event::Timespec;
use rustix::fs::{AtFlags, Mode};

use super::can_write;
use crate::gate::Gate;
use crate::process::native::write_unless_full;

const BUSY: &str = "mortise: git will say that it cannot delete the worktree's own directory. That \
                    is no failure: Mortise removes it once git has emptied it.\n";

/// A worktree in a directory that the tool cannot write. It is a mount in the jail, so only the host
/// can make or remove its top.
pub(in crate::process) struct MountedWorktree {
    root: PathBuf,
    /// Its record among the repository's data, if it is to be removed.
    record: Option<PathBuf>,
    status: Option<u8>,
}

impl MountedWorktree {
    pub(super) fn of(gate: &Gate, root: &Path, record: Option<PathBuf>) -> Option<Self> {
        let is_mounted = !can_write(gate, root.parent()?) && root.exists() == record.is_some();
        is_mounted.then(|| Self { root: root.to_owned(), record, status: None })
    }

    /// Call it once the tool may write there.
    pub(super) fn begin(&self, gate: &Arc<Gate>, stderr: BorrowedFd<'_>) -> Result<()> {
        if self.record.is_some() {
            write_unless_full(stderr, BUSY, Timespec::default());
            return Ok(());
        }
        let missing: Vec<_> = self.root.ancestors().take_while(|it| !it.exists()).collect();
        for directory in missing.into_iter().rev() {
            let make = || -> io::Result<()> {
                gate.keep_for_undo(directory, Reach::Name)?;
                let (parent, name) = split(directory)?;
                Ok(rustix::fs::mkdirat(open_directory(parent)?, name, Mode::from_raw_mode(0o777))?)
            };
            make().with_context(|| format!("cannot make {}", directory.display()))?;
        }
        Ok(())
    }

    /// Removes the directory if git has left it empty, and gives the status of the whole.
    pub(in crate::process) fn finish(&mut self, status: u8) -> u8 {
        let status = self.status.unwrap_or_else(|| self.clear_up(status));
        *self.status.insert(status)
    }

    fn clear_up(&self, status: u8) -> u8 {
        let remove = || -> io::Result<()> {
            let (parent, name) = split(&self.root)?;
            Ok(rustix::fs::unlinkat(open_directory(parent)?, name, AtFlags::REMOVEDIR)?)
        };
        match &self.record {
            Some(record) if !record.exists() && remove().is_ok() => return 0,
            // This fails where git has put something there, which then stays.
            None if status != 0 => _ = remove(),
            _ => {}
        }
        status
    }
}

fn split(path: &Path) -> io::Result<(&Path, &std::ffi::OsStr)> {
    Ok(path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?)
}

/// As git does, this takes the only one whose path ends in `name`, or else the one at `path`.
pub(super) fn find(data: &Directories, name: &str, path: Option<PathBuf>) -> Option<Worktree> {
    let mut all = data.worktrees();
    match all.iter().filter(|worktree| worktree.root.ends_with(name)).count() {
        1 => all.retain(|worktree| worktree.root.ends_with(name)),
        _ => all.retain(|worktree| Some(&worktree.root) == path.as_ref()),
    }
    all.pop()
}

/// The `.git`s and `.env` files at which git would stop while it deletes `root`.
pub(super) fn protected_in(gate: &Gate, root: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop().filter(|_| !gate.clock.is_stopped()) {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_git = is_git_name(&entry.file_name());
            match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                true if is_git => {
                    found.extend(GIT_CONTROLS.map(|name| path.join(name)));
                    found.push(path);
                }
                true => pending.push(path),
                false if is_git || is_env_file(&path) => found.push(path),
                false => {}
            }
        }
    }
    let policy = gate.policy();
    found.retain(|path| {
        policy.decide(&Capability::write(path)).is_err_and(|it| it != Refusal::NotGranted)
    });
    found
}
