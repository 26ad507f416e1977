//! What must stay as it is in a git directory that a program may write, or the user's own git could
//! be made to run something.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use mortise_policy::GIT_CONTROLS;

use crate::file::follow;
use crate::repository::dot_git_of_worktree;
use crate::settings::look_up;

/// A file or directory that says what git runs, or where git looks for that.
pub struct Control {
    pub path: PathBuf,
    /// The contents of a file that means the same to git as the absence of this one. `None` if it is
    /// absent, and no file would.
    pub filler: Option<&'static [u8]>,
}

/// Those of `git` and of its worktrees and submodules, in the directories that can be written.
/// `is_named` says whether the user gave leave to write that very path.
pub fn controls(
    git: &Path,
    can_write: impl Fn(&Path) -> bool,
    can_see: impl Fn(&Path) -> bool,
    is_named: impl Fn(&Path) -> bool,
) -> Vec<Control> {
    // Whoever may redirect a worktree may as well remove it.
    let is_released = |record: &Path| is_named(&record.join("commondir"));
    let mut found = Vec::new();
    let mut pending = vec![git.to_owned()];
    while let Some(directory) = pending.pop() {
        if !can_write(&directory) {
            continue;
        }
        if !directory.is_dir() {
            // A file that says where the git directory is. It can go along with its worktree.
            let record = follow(&directory, "gitdir:").filter(|it| is_record(it));
            if !(is_named(&directory) && record.is_some_and(|record| is_released(&record))) {
                found.push(Control::whole(directory));
            }
            continue;
        }
        let own = GIT_CONTROLS.map(|name| directory.join(name)).into_iter();
        let own = own.filter(|path| !is_named(path));
        found.extend(own.map(|path| Control { filler: filler(&path), path }));
        let worktrees = subdirectories(directory.join("worktrees"), &mut found);
        for worktree in worktrees.into_iter().filter(|worktree| !is_released(worktree)) {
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
        Self { path, filler: Some(b"") }
    }
}

fn is_record(directory: &Path) -> bool {
    directory.parent().is_some_and(|parent| parent.ends_with("worktrees"))
}

fn filler(control: &Path) -> Option<&'static [u8]> {
    if !control.ends_with("commondir") {
        return Some(b"");
    }
    // With any `commondir`, git opens a reftable twice, and then cannot lock it.
    let has_reftable = || {
        let storage = || look_up(&control.with_file_name("config"), "extensions.refstorage");
        control.with_file_name("reftable").exists() && storage().is_some_and(|it| it == "reftable")
    };
    (fs::symlink_metadata(control).is_ok() || !has_reftable()).then_some(b".\n")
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
