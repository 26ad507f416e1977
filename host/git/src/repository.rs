//! Finds a repository, and where it keeps its data.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::file::{follow, named_in};
use crate::settings::look_up;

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

/// A linked worktree.
pub struct Worktree {
    /// Its directory among the repository's data.
    pub record: PathBuf,
    /// Its top, as the record has it.
    pub root: PathBuf,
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

    /// The one that git works on when it starts in `directory`. `None` in a bare repository.
    pub fn for_command_in(directory: &'a Path) -> Option<Self> {
        let repository = Self::around(directory)?;
        let is_bare = |it: &Path| {
            !it.iter().any(is_git_name) && it.join("HEAD").is_file() && it.join("objects").is_dir()
        };
        let mut way = directory.ancestors().take_while(|it| *it != repository.root);
        (!way.any(is_bare)).then_some(repository)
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

    /// Whether a commit may run a hook first.
    pub fn has_commit_hook(&self) -> bool {
        self.common.join("hooks/pre-commit").exists()
            || look_up(&self.common.join("config"), "core.hookspath").is_some()
    }

    pub fn worktrees(&self) -> Vec<Worktree> {
        let entries = fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let records = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let worktree = |record: PathBuf| {
            let named = || named_in(&record.join("gitdir"), "");
            let root = dot_git_of_worktree(&record).or_else(named)?.parent()?.to_owned();
            Some(Worktree { record, root })
        };
        records.filter_map(|entry| worktree(entry.path())).collect()
    }
}

impl Worktree {
    /// The file that a rule has to name before the record can be removed.
    pub fn control(&self) -> PathBuf {
        self.record.join("commondir")
    }

    /// Whether its `.git` is there, and leads back to its record.
    pub fn is_verified(&self) -> bool {
        let directories = Repository { root: &self.root }.verified_directories();
        directories.is_some_and(|it| it.own == self.record)
    }

    /// Whether `git worktree prune` would drop it.
    pub fn is_stale(&self) -> bool {
        Repository::at(&self.root).is_none() && !self.record.join("locked").exists()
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
