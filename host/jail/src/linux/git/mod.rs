//! Fits what git needs, and what it must not leave behind, into a program's mounts.

mod config;
mod index;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use mortise_git::{Control, Directories, Repository, controls};

use self::config::Config;
use self::index::PartialIndexes;
use super::view::{Access, Plan, Point, Points, View};
use super::wire::{Findings, Found};
use crate::Settings;

/// What is worth keeping from one program to the next.
#[derive(Default)]
pub(super) struct Cache {
    config: Option<Config>,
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
        let own = own_repository(view.settings);
        let git_directory = own.as_ref().map(|(_, data)| data.own.as_path());
        let config = self.config.get_or_insert_with(|| Config::read(view, git_directory));
        if let Some(hooks) = &config.hooks {
            points.entry(hooks.clone()).or_insert(Point::NAMED);
            view.also_shown.push(hooks.clone());
        }
        let mut directories: Vec<_> = of_kind(found, Found::Git).map(Path::to_owned).collect();
        if let Some((repository, data)) = &own
            && view.access(&view.settings.workspace) != Access::None
        {
            for part in [repository.dot_git(), data.common.clone()] {
                points.entry(part.clone()).or_insert(Point::NAMED);
                view.also_shown.push(part);
            }
            // git takes a file that it cannot see for a deleted one, and would commit that.
            let env_files = of_kind(found, Found::Env);
            if let Some(index) = self.indexes.of(*repository, data, view, env_files, store)? {
                points.insert(data.index(), Point::Replaced(index.file));
                view.unseen = Some(index.unseen);
                view.frozen.push(data.common.clone());
            }
            directories.push(data.common.clone());
        }
        directories.sort();
        directories.dedup();
        directories.iter().for_each(|directory| guard(directory, view, points));
        Ok(own.map(|(_, data)| data.common))
    }

    /// Adds the user's settings, and has git ignore the files that stand in for others.
    pub(super) fn configure(&self, view: &View<'_>, plan: &mut Plan) {
        if let Some(config) = &self.config {
            config.install(view, plan);
        }
    }
}

fn own_repository(settings: &Settings) -> Option<(Repository<'_>, Directories)> {
    let repository = Repository::around(&settings.workspace)?;
    let root = repository.root;
    if settings.home.starts_with(root) {
        tracing::debug!(?root, "programs are not shown a repository of the whole home directory");
        return None;
    }
    let data = repository.verified_directories();
    if data.is_none() {
        tracing::debug!(?root, "programs are not shown where .git leads: that does not lead back");
    }
    Some((repository, data?))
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
    let can_write = |path: &Path| view.access(path) == Access::Write;
    let can_see = |path: &Path| view.access(path) != Access::None;
    for Control { path, filler } in controls(directory, can_write, can_see) {
        // Like a default protection, this yields to a rule that names the path.
        let is_named = view.named_for_writing().any(|named| named == path);
        if !is_named || path.ends_with(".git") {
            view.frozen.push(path.clone());
            points.insert(path, Point::Named(filler));
        }
    }
}
