//! What the host needs to know of a repository. It never runs git, whose config can run programs.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gix_hash::Kind;
use gix_index::entry::Flags;

/// The top of the work tree that holds `path`.
pub(crate) fn root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").exists())
}

/// The `.env` files that git tracks. Each repository's index is read once, when first asked about.
#[derive(Default)]
pub(crate) struct TrackedFiles(Mutex<HashMap<PathBuf, HashSet<PathBuf>>>);

impl TrackedFiles {
    pub(crate) fn contains(&self, file: &Path) -> bool {
        let Some(root) = file.parent().and_then(root) else { return false };
        let mut repositories = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let tracked = repositories
            .entry(root.to_owned())
            .or_insert_with(|| env_files(root).unwrap_or_default());
        tracked.contains(file)
    }
}

/// Where the repository at `root` keeps its data: `.git`, or what a `.git` file points to.
pub(crate) fn directory(root: &Path) -> PathBuf {
    let entry = root.join(".git");
    let pointer = entry.is_file().then(|| std::fs::read_to_string(&entry).ok()).flatten();
    pointer.and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim()))).unwrap_or(entry)
}

fn env_files(root: &Path) -> Option<HashSet<PathBuf>> {
    let directory = directory(root);
    // An index does not say which hash it uses; the wrong one fails its checksum.
    let read = |kind| {
        gix_index::File::at(
            directory.join("index"),
            kind,
            false,
            gix_index::decode::Options::default(),
        )
        .ok()
    };
    let index = read(Kind::Sha1).or_else(|| read(Kind::Sha256))?;
    let entries =
        index.entries().iter().filter(|entry| !entry.flags.contains(Flags::INTENT_TO_ADD));
    let paths = entries.map(|entry| Path::new(OsStr::from_bytes(entry.path(&index))));
    let is_env =
        |path: &&Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b".env"));
    Some(paths.filter(is_env).map(|path| root.join(path)).collect())
}
