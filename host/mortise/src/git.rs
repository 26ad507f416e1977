//! What the host needs to know of a repository. It never runs git, whose config can run programs.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gix_hash::{Kind, ObjectId};
use gix_index::entry::Flags;

/// A larger file is not read to see whether it is the tracked one.
const MAX_ENV_BYTES: u64 = 16 << 20;

/// The top of the work tree that holds `path`.
pub(crate) fn root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").exists())
}

/// The `.env` files that git tracks. Each repository's index is read once, when first asked about.
///
/// A program can make a repository around a secret, with an index that names it. It cannot know the
/// secret's hash, so a file that differs from the index counts only in the workspace's own
/// repository, and only if it was changed after that was made.
pub(crate) struct TrackedFiles {
    own: Option<PathBuf>,
    by_root: Mutex<HashMap<PathBuf, HashSet<PathBuf>>>,
}

impl TrackedFiles {
    pub(crate) fn new(workspace: &Path) -> Self {
        Self { own: root(workspace).map(Path::to_owned), by_root: Mutex::default() }
    }

    pub(crate) fn contains(&self, file: &Path) -> bool {
        let Some(root) = file.parent().and_then(root) else { return false };
        let mut repositories = self.by_root.lock().unwrap_or_else(PoisonError::into_inner);
        let tracked = repositories.entry(root.to_owned()).or_insert_with(|| {
            env_files(root, self.own.as_deref() == Some(root)).unwrap_or_default()
        });
        tracked.contains(file)
    }
}

/// Where the repository at `root` keeps its data: `.git`, or what a `.git` file points to.
pub(crate) fn directory(root: &Path) -> PathBuf {
    let entry = root.join(".git");
    let pointer = entry.is_file().then(|| fs::read_to_string(&entry).ok()).flatten();
    pointer.and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim()))).unwrap_or(entry)
}

fn env_files(root: &Path, is_own: bool) -> Option<HashSet<PathBuf>> {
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
    let made = made_at(&root.join(".git")).filter(|_| is_own);
    let tracked = entries.filter_map(|entry| {
        let name = Path::new(OsStr::from_bytes(entry.path(&index)));
        let file = name.file_name()?.as_bytes().starts_with(b".env").then(|| root.join(name))?;
        let Ok(found) = fs::symlink_metadata(&file) else { return Some(file) };
        let is_edited = made.is_some_and(|made| made < (found.mtime(), found.mtime_nsec()));
        (is_edited || blob_id(&file, &found, entry.id.kind()) == Some(entry.id)).then_some(file)
    });
    Some(tracked.collect())
}

/// The change time of a file that git writes once. Unlike a birth time, it cannot be borrowed by
/// moving something old into place.
fn made_at(git: &Path) -> Option<(i64, i64)> {
    let mut witness = fs::symlink_metadata(git).ok()?;
    if witness.is_dir() {
        witness = fs::symlink_metadata(git.join("description")).ok()?;
    }
    Some((witness.ctime(), witness.ctime_nsec()))
}

/// The name that git would store `file` under.
fn blob_id(file: &Path, found: &fs::Metadata, kind: Kind) -> Option<ObjectId> {
    let contents = if found.is_symlink() {
        fs::read_link(file).ok()?.into_os_string().into_encoded_bytes()
    } else {
        (found.is_file() && found.len() <= MAX_ENV_BYTES).then(|| fs::read(file).ok())??
    };
    let mut hasher = gix_hash::hasher(kind);
    hasher.update(format!("blob {}\0", contents.len()).as_bytes());
    hasher.update(&contents);
    hasher.try_finalize().ok()
}
