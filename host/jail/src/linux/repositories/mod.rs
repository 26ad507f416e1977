//! Repositories that could make the user's own git run something: telling them from the rest, setting
//! them aside, and bringing them back.

pub(super) mod aside;
pub(super) mod hazards;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use mortise_git::MAX_POINTER_BYTES;

use self::hazards::{Hazard, fingerprint};
use super::files::{self, Unlocked, is_directory, look};
use crate::Trusted;

/// A directory with settings and hooks of its own: a `.git`, or one for a submodule or a linked
/// worktree in it.
pub(super) struct GitDirectory {
    pub(super) path: PathBuf,
    /// Whether it takes its settings from the git directory that holds it.
    is_worktree: bool,
    /// Links and closed directories, where those of its submodules and worktrees belong.
    unexplored: Vec<PathBuf>,
}

/// `git`, and the git directories in it.
pub(super) fn git_directories(git: &Path, unlocked: &mut Unlocked) -> Vec<GitDirectory> {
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
                match files::entries(&place) {
                    Ok(entries) => places.extend(entries),
                    Err(_) => unexplored.push(place),
                }
            }
        }
        all.push(GitDirectory { path, is_worktree, unexplored });
    }
    all
}

/// What the file `pointer` names after `prefix`, if git reaches it by way of no link.
pub(super) fn target(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    let text = files::read(pointer, MAX_POINTER_BYTES).ok()?;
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
pub(super) fn record_of(path: &Path, hazards: &[Hazard], records: &Path) -> PathBuf {
    records.join(format!("v1-{}", hex::encode(fingerprint(path, hazards))))
}

pub(crate) fn trust(place: &Path, records: &Path) -> io::Result<Trusted> {
    let place = place.canonicalize()?;
    let mut entries = place.ancestors().map(|directory| directory.join(".git"));
    let git = entries
        .find(|git| look(git).is_ok() || aside::is_kept(git))
        .ok_or_else(|| io::Error::new(ErrorKind::NotFound, "it is in no git repository"))?;
    let work_tree = git.parent().unwrap_or(&git).to_owned();
    let mut trusted = Trusted { work_tree, was_set_aside: false, hazards: Vec::new() };
    let mut accepted = Vec::new();
    let mut unlocked = Unlocked::default();

    let mut directory = Some(git.clone());
    if !is_directory(&git) {
        trusted.was_set_aside |= aside::restore_pointer(&git, &mut unlocked)?;
        accepted.push((git.clone(), vec![Hazard::whole(git.clone())]));
        directory = mortise_git::directory(&trusted.work_tree).canonicalize().ok();
    }
    // A linked worktree is refused along with the repository that holds it.
    let common = directory.as_deref().and_then(|own| target(&own.join("commondir"), ""));
    let common = common.filter(|common| directory.iter().any(|own| own.starts_with(common)));
    if let Some(top) = common.or(directory) {
        for inner in git_directories(&top, &mut unlocked) {
            trusted.was_set_aside |= aside::restore(&inner.path, &mut unlocked)?;
            let hazards = inner.hazards(outermost_work_tree(&top));
            trusted.hazards.extend(hazards.iter().map(|it| it.describe(&trusted.work_tree)));
            accepted.push((inner.path, hazards));
        }
    }

    // A program that is still running has its repositories judged again when it ends.
    fs::create_dir_all(records)?;
    for (path, hazards) in accepted.iter().filter(|(_, hazards)| !hazards.is_empty()) {
        File::create(record_of(path, hazards, records))?;
    }
    Ok(trusted)
}

/// The directory that holds the `.git` which `git` is, or is in.
pub(super) fn outermost_work_tree(git: &Path) -> &Path {
    git.ancestors().find(|it| it.ends_with(".git")).unwrap_or(git).parent().unwrap_or(git)
}
