//! Fits what git needs, and what it must not leave behind, into a program's mounts.

mod config;
mod index;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use mortise_git::{
    CommandLine, Control, Directories, Repository, compares_work_tree, controls, is_git_name,
};
use mortise_policy::Effect;

use self::config::Config;
use self::index::PartialIndexes;
use super::view::{self, Access, Plan, Point, Points, View};
use super::wire::{Findings, Found, Repositories};
use crate::{Notice, Settings};

/// What is worth keeping from one program to the next.
#[derive(Default)]
pub(super) struct Cache {
    config: Option<Config>,
    indexes: PartialIndexes,
}

impl Cache {
    pub(super) fn arrange(
        &mut self,
        view: &mut View<'_>,
        found: &Findings,
        store: &Path,
        points: &mut Points,
    ) -> io::Result<Repositories> {
        let own = own_repository(view.settings);
        let common = own.as_ref().map(|(_, data)| data.common.as_path());
        self.config.get_or_insert_with(|| Config::read(view, common)).show(view, points);
        let mut repositories = Repositories {
            own: common.map(Into::into),
            still_new: still_new(view).map(Into::into).collect(),
            ..Repositories::default()
        };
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
        // A survey finds no `.git` that is itself the top of a grant.
        let is_git = |path: &&Path| path.iter().any(is_git_name) && path.join("objects").is_dir();
        directories.extend(view.named_for_writing().filter(is_git).map(Path::to_owned));
        directories.retain(|directory| !repositories.still_new.iter().any(|it| it == directory));
        directories.sort();
        directories.dedup();
        for directory in &directories {
            guard(directory, view, points, &mut repositories);
            lend_lfs_store(directory, view, points);
        }
        repositories.configs.sort();
        repositories.configs.dedup();
        Ok(repositories)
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

/// What a git that cannot see every tracked file would not say itself.
pub(super) fn notice(view: &View<'_>, arguments: &[OsString]) -> Option<Notice> {
    let place = view.unseen.clone()?.into();
    if CommandLine::parse(arguments, &[]).is_some_and(|line| !line.targets().is_empty()) {
        return Some(Notice::Frozen { place });
    }
    compares_work_tree(arguments).then_some(Notice::Unseen { place })
}

/// The `.git`s that this program may write because its call made them.
fn still_new<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Path> {
    let own = view.policy.rules.iter().filter(|rule| rule.effect == Effect::OwnPlace);
    own.filter_map(|rule| rule.capability.path()).filter(|path| path.ends_with(".git"))
}

/// Where `directory` is writable, keeps what it controls as it is. That also keeps it in place.
fn guard(directory: &Path, view: &mut View<'_>, points: &mut Points, found: &mut Repositories) {
    let can_write = |path: &Path| view.access(path) == Access::Write;
    let can_see = |path: &Path| view.access(path) != Access::None;
    // Like a default protection, this yields to a rule that names the path.
    let is_named = |path: &Path| view.named_for_writing().any(|named| named == path);
    for Control { path, filler } in controls(directory, can_write, can_see, is_named) {
        let Some(filler) = filler else {
            found.absent.push(path.into());
            continue;
        };
        view.frozen.push(path.clone());
        if path.ends_with("config") && path.is_file() && view.access(&path) == Access::Read {
            found.configs.push(path.clone().into());
        }
        points.insert(path, Point::Named(filler));
    }
}

/// Git LFS stores a file in order to compare it, even for `git status`. Where the repository cannot be
/// written, that goes to an overlay.
fn lend_lfs_store(dot_git: &Path, view: &View<'_>, points: &mut Points) {
    let directory = dot_git.parent().filter(|_| dot_git.is_file()).and_then(Repository::at);
    let directory = directory.and_then(Repository::verified_directories).map(|data| data.common);
    let store = directory.as_deref().unwrap_or(dot_git).join("lfs");
    if mortise_disk::is_directory(&store) && view.access(&store) == Access::Read {
        points.entry(store).or_insert(Point::Cache(view::Cache::Users { withheld: &[] }));
    }
}
