//! Repositories that could make the user's own git run something: telling them from the rest, setting
//! them aside, and bringing them back.

pub mod aside;
mod hazards;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use mortise_disk::{self as disk, Unlocked, look};

pub use self::hazards::{Fingerprint, Hazard, fingerprint};
use crate::file::MAX_POINTER_BYTES;

/// A directory with settings and hooks of its own: a `.git`, or one for a submodule or a linked
/// worktree in it.
pub struct GitDirectory {
    pub path: PathBuf,
    /// Whether it takes its settings from the git directory that holds it.
    is_worktree: bool,
    /// Links and closed directories, where those of its submodules and worktrees belong.
    unexplored: Vec<PathBuf>,
}

/// `git`, and the git directories in it.
pub fn git_directories(git: &Path, unlocked: &mut Unlocked) -> Vec<GitDirectory> {
    let mut all = Vec::new();
    let mut pending = vec![(git.to_owned(), false)];
    while let Some((path, is_worktree)) = pending.pop() {
        unlocked.open(&path, Unlocked::LOOK);
        let worktrees = path.join("worktrees");
        let mut unexplored = Vec::new();
        let mut places = vec![path.join("modules"), worktrees.clone()];
        while let Some(place) = places.pop() {
            unlocked.open(&place, Unlocked::LOOK);
            let Ok(found) = look(&place) else { continue };
            if found.is_symlink() {
                unexplored.push(place);
            } else if place.parent() != Some(&path) && aside::has_head(&place) {
                let is_worktree = place.parent() == Some(&worktrees);
                pending.push((place, is_worktree));
            } else if found.is_dir() {
                // A submodule's name can have slashes in it.
                match disk::entries(&place) {
                    Ok(entries) => places.extend(entries),
                    Err(_) => unexplored.push(place),
                }
            }
        }
        all.push(GitDirectory { path, is_worktree, unexplored });
    }
    all
}

/// The git directory that a `.git` file leads to, if plainly.
pub fn directory_of(dot_git: &Path) -> Option<PathBuf> {
    plain_target(dot_git, "gitdir: ")
}

/// The file in which a linked worktree's git directory names its `.git`, if it plainly names this one.
pub fn pointer_back(directory: &Path, dot_git: &Path) -> Option<PathBuf> {
    let back = directory.join("gitdir");
    (plain_target(&back, "")? == dot_git).then_some(back)
}

/// What the file `pointer` names after `prefix`, if it is just as git writes it and git reaches that
/// by way of no link.
pub(crate) fn plain_target(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    let text = disk::read(pointer, MAX_POINTER_BYTES).ok()?;
    let named = text.strip_prefix(prefix.as_bytes())?.strip_suffix(b"\n")?;
    (!named.ends_with(b"\r")).then_some(())?;
    without_dots(&pointer.parent()?.join(OsStr::from_bytes(named)))
}

/// `path` without its `..`, if it exists and neither is nor passes through a link.
fn without_dots(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => _ = real.pop(),
            step => real.push(step),
        }
    }
    look(path).is_ok_and(|found| !found.is_symlink()).then_some(real)
}

/// The file whose presence says that the user accepted just these hazards of `path`.
pub fn record_of(path: &Path, hazards: &[Hazard], records: &Path) -> PathBuf {
    records.join(format!("v1-{}", hex::encode(fingerprint(path, hazards))))
}

/// The directory that holds the `.git` which `git` is, or is in.
pub fn outermost_work_tree(git: &Path) -> &Path {
    git.ancestors().find(|it| it.ends_with(".git")).unwrap_or(git).parent().unwrap_or(git)
}
