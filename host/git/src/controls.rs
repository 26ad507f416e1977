//! What must stay as it is in a git directory that a program may write, or the user's own git could
//! be made to run something.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mortise_policy::GIT_CONTROLS;

use crate::repository::dot_git_of_worktree;

/// A file or directory that says what git runs, or where git looks for that.
pub struct Control {
    pub path: PathBuf,
    /// The contents of a file that means the same to git as the absence of this one.
    pub filler: &'static [u8],
}

/// Those of `git` and of its worktrees and submodules, in the directories that can be written.
pub fn controls(
    git: &Path,
    can_write: impl Fn(&Path) -> bool,
    can_see: impl Fn(&Path) -> bool,
) -> Vec<Control> {
    let mut found = Vec::new();
    let mut pending = vec![git.to_owned()];
    while let Some(directory) = pending.pop() {
        if !can_write(&directory) {
            continue;
        }
        if !directory.is_dir() {
            // A file that says where the git directory is.
            found.push(Control::whole(directory));
            continue;
        }
        found.extend(GIT_CONTROLS.map(|name| Control {
            path: directory.join(name),
            filler: if name == "commondir" { b".\n" } else { b"" },
        }));
        for worktree in subdirectories(directory.join("worktrees"), &mut found) {
            // `git worktree prune` would drop one that it cannot see.
            match dot_git_of_worktree(&worktree).is_some_and(|dot_git| can_see(&dot_git)) {
                true => pending.push(worktree),
                false => found.push(Control::whole(worktree)),
            }
        }
        // A submodule's name can have slashes in it.
        let mut modules = subdirectories(directory.join("modules"), &mut found);
        while let Some(module) = modules.pop() {
            match module.join("config").is_file() {
                true => pending.push(module),
                false => modules.extend(subdirectories(module, &mut found)),
            }
        }
    }
    found
}

impl Control {
    fn whole(path: PathBuf) -> Self {
        Self { path, filler: b"" }
    }
}

/// A directory that will not say what it holds is a control as a whole.
fn subdirectories(directory: PathBuf, found: &mut Vec<Control>) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory.join("."));
    if entries.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        found.push(Control::whole(directory.clone()));
    }
    let entries = entries.into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    entries.map(|entry| directory.join(entry.file_name())).collect()
}
