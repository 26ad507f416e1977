//! Finds a repository, and where it keeps its data.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::file::{follow, named_in};

/// Longer than a rebase takes between two of its steps.
const QUIET_TIME: Duration = Duration::from_millis(100);

/// In the home directory, these hold every program's settings and tokens.
const PERSONAL: [&str; 2] = [".config", ".local/share"];

/// The mode bit of a directory in which several users make files.
const STICKY: u32 = 0o1000;

/// A work tree with a `.git` at its top.
#[derive(Clone, Copy, Debug)]
pub struct Repository<'a> {
    /// The top of the work tree.
    pub root: &'a Path,
}

/// Where a repository is known to keep its data.
#[derive(Debug, PartialEq, Eq)]
pub struct Directories {
    /// Where this work tree's index is.
    pub own: PathBuf,
    /// Where the history is. It holds `own`.
    pub common: PathBuf,
}

impl<'a> Repository<'a> {
    /// The repository whose top is `root`. As for git, a link that leads nowhere is no `.git`.
    pub fn at(root: &'a Path) -> Option<Self> {
        Some(Self { root }).filter(|repository| repository.dot_git().exists())
    }

    /// The innermost repository that holds `directory`.
    pub fn around(directory: &'a Path) -> Option<Self> {
        directory.ancestors().find_map(Self::at)
    }

    /// The repository that tools may read from `workspace`, which is a real path. One whose top holds
    /// all of the user's settings, as with dotfiles, or is shared, as `/tmp` is, is no project.
    pub fn of_workspace(workspace: &'a Path, home: &Path) -> Option<Self> {
        let repository = Self::around(workspace)?;
        let root = repository.root;
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        let is_personal = PERSONAL.iter().any(|place| home.join(place).starts_with(root));
        let is_shared = fs::metadata(root).is_ok_and(|found| found.mode() & STICKY != 0);
        (!is_personal && !is_shared).then_some(repository)
    }

    /// A directory, a file that points to one, or a link.
    pub fn dot_git(self) -> PathBuf {
        self.root.join(".git")
    }

    /// Where `.git` says that the data is. Whoever wrote the work tree chose that, so it is a reason
    /// to protect the directory, and never to show it.
    pub fn claimed_directory(self) -> PathBuf {
        let dot_git = self.dot_git();
        named_in(&dot_git, "gitdir:").unwrap_or(dot_git)
    }

    /// Where the data is, if the other end agrees with a `.git` file: a linked worktree's points
    /// back, and a submodule's is in a repository above.
    pub fn verified_directories(self) -> Option<Directories> {
        let dot_git = self.dot_git();
        if fs::symlink_metadata(&dot_git).ok()?.is_dir() {
            return Some(Directories { own: dot_git.clone(), common: dot_git });
        }
        let own = follow(&dot_git, "gitdir:")?;
        let is_above = |outer: &Path| own.starts_with(outer.join(".git/modules"));
        let common = if dot_git_of_worktree(&own) == Some(dot_git) {
            own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned()
        } else {
            self.root.ancestors().skip(1).any(is_above).then(|| own.clone())?
        };
        // Two ends that are both in the work tree can agree on anything.
        let is_sound = common.join("HEAD").is_file() && !own.starts_with(self.root);
        is_sound.then_some(Directories { own, common })
    }

    /// Whether git is at work on the index. A checkout writes that last, so until then its files
    /// differ from it.
    pub fn is_changing(self) -> bool {
        let git = self.claimed_directory();
        let age = || fs::metadata(git.join("index")).ok()?.modified().ok()?.elapsed().ok();
        git.join("index.lock").exists() || age().is_some_and(|age| age < QUIET_TIME)
    }
}

impl Directories {
    pub fn index(&self) -> PathBuf {
        self.own.join("index")
    }
}

/// The `.git` file to which a linked worktree's git directory points back.
pub(crate) fn dot_git_of_worktree(directory: &Path) -> Option<PathBuf> {
    follow(&directory.join("gitdir"), "")
}

/// Whether git could open `name` as `.git`. Some disks ignore letter case, and invisible characters.
pub fn is_git_name(name: &OsStr) -> bool {
    let letters = name.as_encoded_bytes().iter().filter(|byte| byte.is_ascii());
    letters.map(u8::to_ascii_lowercase).eq(*b".git")
}

#[cfg(test)]
mod tests;
