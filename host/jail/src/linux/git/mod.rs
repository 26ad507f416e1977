//! What git needs in order to work inside, and what it must not leave behind for the git that the
//! user runs outside.

mod config;
mod index;
mod repository;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use self::config::UserConfig;
use self::index::PartialIndexes;
use self::repository::Repository;
use super::view::{Access, Plan, Point, Points, View};
use super::wire::{Findings, Found};

/// In a git directory, these say what to run, or where to look for that. Each is given with the
/// contents that mean the same as its absence.
const CONTROLS: [(&str, &[u8]); 4] =
    [("commondir", b".\n"), ("config", b""), ("config.worktree", b""), ("hooks", b"")];

/// What is worth keeping from one program to the next.
#[derive(Default)]
pub(super) struct Cache {
    config: Option<UserConfig>,
    indexes: PartialIndexes,
}

impl Cache {
    /// Returns where the workspace's own repository keeps its history.
    pub(super) fn arrange(
        &mut self,
        view: &mut View<'_>,
        found: &Findings,
        store: &Path,
        points: &mut Points,
    ) -> io::Result<Option<PathBuf>> {
        let repository = Repository::around(view.settings);
        let config = self.config.get_or_insert_with(|| UserConfig::read(view, repository.as_ref()));
        if let Some(hooks) = &config.hooks {
            points.entry(hooks.clone()).or_insert(Point::NAMED);
            view.lent.push(hooks.clone());
        }
        let mut directories: Vec<_> = of_kind(found, Found::Git).map(Path::to_owned).collect();
        if let Some(repository) = &repository
            && view.access(&view.settings.workspace) != Access::None
        {
            for part in [repository.root.join(".git"), repository.common.clone()] {
                points.entry(part.clone()).or_insert(Point::NAMED);
                view.lent.push(part);
            }
            // git takes a file that it cannot see for a deleted one, and would commit that.
            let env_files = of_kind(found, Found::Env);
            if let Some(index) = self.indexes.of(repository, view, env_files, store)? {
                points.insert(repository.own.join("index"), Point::Replaced(index.file));
                view.unseen = Some(index.unseen);
                view.frozen.push(repository.common.clone());
            }
            directories.push(repository.common.clone());
        }
        directories.sort();
        directories.dedup();
        directories.iter().for_each(|directory| guard(directory, view, points));
        Ok(repository.map(|repository| repository.common))
    }

    /// Adds the user's settings, and has git ignore the files that stand in for others.
    pub(super) fn configure(&self, view: &View<'_>, plan: &mut Plan) {
        if let Some(config) = &self.config {
            config.install(view, plan);
        }
    }
}

fn of_kind(found: &Findings, kind: Found) -> impl Iterator<Item = &Path> {
    found.iter().filter(move |(_, found)| *found == kind).map(|(path, _)| path.as_ref())
}

pub(super) fn variables(view: &View<'_>) -> impl Iterator<Item = (OsString, OsString)> {
    // The workspace is a mount, at which git would stop looking for the repository around it.
    let discovery = ("GIT_DISCOVERY_ACROSS_FILESYSTEM".into(), "1".into());
    config::variable(view).into_iter().chain([discovery])
}

/// Where `directory` is writable, keeps what it controls as it is. That also keeps it in place.
fn guard(directory: &Path, view: &mut View<'_>, points: &mut Points) {
    if view.access(directory) != Access::Write {
        return;
    }
    if !directory.is_dir() {
        // A file that says where the git directory is.
        return freeze(directory.to_owned(), b"", view, points);
    }
    for (name, filler) in CONTROLS {
        freeze(directory.join(name), filler, view, points);
    }
    for worktree in subdirectories(directory.join("worktrees"), view, points) {
        // `git worktree prune` would drop one that it cannot see.
        let pointer = repository::pointer(&worktree.join("gitdir"), "");
        if pointer.is_some_and(|pointer| view.access(&pointer) != Access::None) {
            guard(&worktree, view, points);
        } else {
            freeze(worktree, b"", view, points);
        }
    }
    // A submodule's name can have slashes in it.
    let mut modules = subdirectories(directory.join("modules"), view, points);
    while let Some(module) = modules.pop() {
        if module.join("config").is_file() {
            guard(&module, view, points);
        } else {
            modules.extend(subdirectories(module, view, points));
        }
    }
}

/// Like a default protection, this yields to a rule that names the path.
fn freeze(path: PathBuf, filler: &'static [u8], view: &mut View<'_>, points: &mut Points) {
    let is_named = view.named_for_writing().any(|named| named == path);
    if !is_named || path.ends_with(".git") {
        view.frozen.push(path.clone());
        points.insert(path, Point::Named(filler));
    }
}

/// A directory that will not say what it holds is frozen whole.
fn subdirectories(directory: PathBuf, view: &mut View<'_>, points: &mut Points) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory.join("."));
    if entries.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        freeze(directory.clone(), b"", view, points);
    }
    let entries = entries.into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    entries.map(|entry| directory.join(entry.file_name())).collect()
}
