//! A copy of a repository's index that tells git not to look for the files that it cannot see.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use mortise_git::{Index, MAX_INDEX_BYTES, TrackedEnvFiles};
use mortise_policy::Capability;

use super::repository::Repository;
use crate::platform::view::{Access, View};

#[derive(Default)]
pub(super) struct PartialIndexes {
    /// By the places in the work tree where access is decided, and whether each can be read.
    copies: HashMap<Vec<(PathBuf, bool)>, Copy>,
    tracked: TrackedEnvFiles,
}

struct Copy {
    number: usize,
    /// The original's inode and time. git replaces its index, and never changes it in place.
    original: Option<(u64, SystemTime)>,
    /// A tracked file that cannot be seen, without which no copy is needed.
    hidden: Option<PathBuf>,
}

pub(super) struct PartialIndex {
    pub(super) file: PathBuf,
    /// The outermost place that hides one of the tracked files.
    pub(super) unseen: PathBuf,
}

impl PartialIndexes {
    /// `None` if every tracked file can be seen.
    pub(super) fn of<'a>(
        &mut self,
        repository: &Repository,
        view: &View<'_>,
        env_files: impl Iterator<Item = &'a Path>,
        store: &Path,
    ) -> io::Result<Option<PartialIndex>> {
        let (root, policy) = (repository.root.as_path(), view.policy);
        let capabilities = policy.rules.iter().map(|rule| &rule.capability).chain(&policy.needs);
        let protected = policy.protections.roots().map(|(path, _)| path);
        let places = capabilities.filter_map(Capability::path).chain(protected).chain([root]);
        let mut places: Vec<_> = (places.filter(|place| place.starts_with(root)))
            .map(|place| (place.to_owned(), view.access(place) != Access::None))
            .collect();
        // With a copy there are no commits. Where those are allowed, git meets the mask of a
        // tracked `.env` file, and fails aloud if it has to read it.
        if view.access(&repository.common) != Access::Write {
            let tracked = env_files.filter(|file| file.starts_with(root) && self.tracked.has(file));
            let masked = tracked.filter(|file| view.access(file) == Access::None);
            places.extend(masked.map(|file| (file.to_owned(), false)));
        }
        let file = repository.own.join("index");
        let is_partial = places.iter().any(|(_, is_visible)| !is_visible);
        let original =
            fs::symlink_metadata(&file).ok().filter(|found| is_partial && found.is_file());
        let Some(original) = original else { return Ok(None) };

        if original.len() > MAX_INDEX_BYTES {
            return Err(io::Error::other(format!(
                "{} is over {} MiB, too large to hide files from git; allow reading all of {}",
                file.display(),
                MAX_INDEX_BYTES >> 20,
                root.display()
            )));
        }

        let number = self.copies.len();
        let copy =
            self.copies.entry(places).or_insert(Copy { number, original: None, hidden: None });
        let path = store.join(format!("index-{}", copy.number));
        let time = original.modified()?;
        if copy.original != Some((original.ino(), time)) {
            let is_hidden = |name: &Path| view.access(&root.join(name)) == Access::None;
            copy.hidden = write_copy(&repository.own, &path, time, is_hidden)?;
            copy.original = Some((original.ino(), time));
        }
        Ok(copy.hidden.as_ref().map(|name| {
            let way = name.ancestors().map(|name| root.join(name).components().collect());
            let is_hidden = |place: &PathBuf| view.access(place) == Access::None;
            let unseen = way.filter(is_hidden).last().unwrap_or(root.to_owned());
            PartialIndex { file: path, unseen }
        }))
    }
}

/// Returns the name of a hidden entry. If there is none, this writes nothing.
fn write_copy(
    git: &Path,
    copy: &Path,
    time: SystemTime,
    is_hidden: impl Fn(&Path) -> bool,
) -> io::Result<Option<PathBuf>> {
    // Programs that are still running keep the copy that they started with.
    _ = fs::remove_file(copy);
    let Some(index) = Index::read(git) else {
        // git will have its own complaint about the file. It still must not commit.
        return fs::copy(git.join("index"), copy).map(|_| Some(PathBuf::new()));
    };
    let mut hidden = None;
    index.for_each(|entry| {
        if hidden.is_none() && is_hidden(entry.path()) {
            hidden = Some(entry.path().to_owned());
        }
    });
    if hidden.is_some() {
        let file = File::create(copy)?;
        index.write_skipping(BufWriter::new(&file), is_hidden)?;
        // git compares this time with its files' to tell which it must read again.
        file.set_modified(time)?;
    }
    Ok(hidden)
}
