//! A copy of a repository's index that tells git not to look for the files that it cannot see.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gix_hash::Kind;
use gix_index::entry::Flags;
use gix_index::{decode, write};
use mortise_policy::Capability;

use super::repository::Repository;
use crate::platform::view::{Access, View};

/// Room for millions of files.
const MAX_INDEX_BYTES: usize = 512 << 20;

/// By the places in the work tree where access is decided, and whether each can be read.
#[derive(Default)]
pub(super) struct PartialIndexes(HashMap<Vec<(PathBuf, bool)>, Copy>);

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
    pub(super) fn of(
        &mut self,
        repository: &Repository,
        view: &View<'_>,
        store: &Path,
    ) -> io::Result<Option<PartialIndex>> {
        let (root, policy) = (repository.root.as_path(), view.policy);
        let capabilities = policy.rules.iter().map(|rule| &rule.capability).chain(&policy.needs);
        let protected = policy.protections.roots().map(|(path, _)| path);
        let places = capabilities.filter_map(Capability::path).chain(protected).chain([root]);
        let places: Vec<_> = (places.filter(|place| place.starts_with(root)))
            .map(|place| (place.to_owned(), view.access(place) != Access::None))
            .collect();
        let file = repository.own.join("index");
        let is_partial = places.iter().any(|(_, is_visible)| !is_visible);
        let original =
            fs::symlink_metadata(&file).ok().filter(|found| is_partial && found.is_file());
        let Some(original) = original else { return Ok(None) };

        if original.len() > MAX_INDEX_BYTES as u64 {
            return Err(io::Error::other(format!(
                "{} is over {} MiB, too large to hide files from git; allow reading all of {}",
                file.display(),
                MAX_INDEX_BYTES >> 20,
                root.display()
            )));
        }

        let number = self.0.len();
        let copy = self.0.entry(places).or_insert(Copy { number, original: None, hidden: None });
        let path = store.join(format!("index-{}", copy.number));
        let time = original.modified()?;
        if copy.original != Some((original.ino(), time)) {
            let is_hidden = |name: &Path| view.access(&root.join(name)) == Access::None;
            copy.hidden = write_copy(&file, &path, time, is_hidden)?;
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
    original: &Path,
    copy: &Path,
    time: SystemTime,
    is_hidden: impl Fn(&Path) -> bool,
) -> io::Result<Option<PathBuf>> {
    let options =
        decode::Options { alloc_limit_bytes: Some(MAX_INDEX_BYTES), ..Default::default() };
    // An index does not say which hash it uses; the wrong one fails its checksum.
    let read = |kind| gix_index::File::at(original, kind, false, options).ok();
    let Some(mut index) = read(Kind::Sha1).or_else(|| read(Kind::Sha256)) else {
        // git will have its own complaint about the file. It still must not commit.
        return fs::copy(original, copy).map(|_| Some(PathBuf::new()));
    };
    let mut hidden = None;
    for (entry, name) in index.entries_mut_with_paths() {
        if is_hidden(OsStr::from_bytes(name).as_ref()) {
            entry.flags.insert(Flags::SKIP_WORKTREE | Flags::EXTENDED);
            hidden.get_or_insert_with(|| OsStr::from_bytes(name).into());
        }
    }
    if hidden.is_some() {
        // Programs that are still running keep the copy that they started with.
        _ = fs::remove_file(copy);
        let mut file = BufWriter::new(File::create(copy)?);
        let options = write::Options { extensions: write::Extensions::None, skip_hash: false };
        index.write_to(&mut file, options).map_err(|error| io::Error::other(error.to_string()))?;
        file.flush()?;
        // git compares this time with its files' to tell which it must read again.
        file.get_ref().set_modified(time)?;
    }
    Ok(hidden)
}
