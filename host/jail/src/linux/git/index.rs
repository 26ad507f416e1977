//! Chooses the copy of the index that fits what a program can see.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use mortise_git::{Directories, PartialIndex, Repository, TrackedEnvFiles};
use mortise_policy::Capability;

use crate::platform::view::{Access, View};

#[derive(Default)]
pub(super) struct PartialIndexes {
    /// By the places in the work tree where access is decided, and whether each can be read.
    copies: HashMap<Vec<(PathBuf, bool)>, PartialIndex>,
    tracked: TrackedEnvFiles,
}

pub(super) struct Replacement {
    pub(super) file: PathBuf,
    /// The outermost place that hides one of the tracked files.
    pub(super) unseen: PathBuf,
}

impl PartialIndexes {
    /// `None` if every tracked file can be seen.
    pub(super) fn of<'a>(
        &mut self,
        repository: Repository<'_>,
        directories: &Directories,
        view: &View<'_>,
        env_files: impl Iterator<Item = &'a Path>,
        store: &Path,
    ) -> io::Result<Option<Replacement>> {
        let root = repository.root;
        let policy = view.policy;
        let is_hidden = |place: &Path| view.access(place) == Access::None;
        let capabilities = policy.rules.iter().map(|rule| &rule.capability).chain(&policy.needs);
        let protected = policy.protections.roots().map(|(path, _)| path);
        let places = capabilities.filter_map(Capability::path).chain(protected).chain([root]);
        let mut places: Vec<_> = (places.filter(|place| place.starts_with(root)))
            .map(|place| (place.to_owned(), !is_hidden(place)))
            .collect();
        // With a copy there are no commits. Where those are allowed, git meets the mask of a
        // tracked `.env` file, and fails aloud if it has to read it.
        if view.access(&directories.common) != Access::Write {
            let tracked = env_files.filter(|file| file.starts_with(root) && self.tracked.has(file));
            let masked = tracked.filter(|file| is_hidden(file));
            places.extend(masked.map(|file| (file.to_owned(), false)));
        }
        if places.iter().all(|(_, is_visible)| *is_visible) {
            return Ok(None);
        }

        let file = store.join(format!("index-{}", self.copies.len()));
        let copy = self.copies.entry(places).or_insert(PartialIndex::new(file));
        let hidden = copy.refresh(repository, directories, |name| is_hidden(&root.join(name)))?;
        Ok(hidden.map(|name| {
            let way = name.ancestors().map(|name| root.join(name).components().collect());
            let unseen = way.filter(|place: &PathBuf| is_hidden(place)).last();
            Replacement { file: copy.file().to_owned(), unseen: unseen.unwrap_or(root.to_owned()) }
        }))
    }
}
