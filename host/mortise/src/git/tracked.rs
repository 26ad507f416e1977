//! Which `.env` files git tracks, and so hold no secret.
//!
//! A program can make a repository around a secret, with an index that names it. It cannot know the
//! secret's hash, so a file that differs from the index counts only in the workspace's own
//! repository, only if no program made that, and only if the file was changed after it was made.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gix_hash::{Kind, ObjectId};
use mortise_policy::JAIL_MARK;

use super::index::{self, EnvFiles};
use super::{directory, read_regular, root};

/// A larger file is not read to see whether it is the tracked one.
const MAX_ENV_BYTES: u64 = 16 << 20;

/// Each repository's index is read once, when first asked about.
pub(crate) struct TrackedFiles {
    /// The top of the workspace's own repository, and when that was made.
    own: Option<(PathBuf, (i64, i64))>,
    by_root: Mutex<HashMap<PathBuf, EnvFiles>>,
}

impl TrackedFiles {
    pub(crate) fn new(workspace: &Path) -> Self {
        let own = root(workspace).and_then(|root| Some((root.to_owned(), made_at(root)?)));
        Self { own, by_root: Mutex::default() }
    }

    pub(crate) fn contains(&self, file: &Path) -> bool {
        let Some(root) = file.parent().and_then(root) else { return false };
        let Some(id) = self.id_in_index(file, root) else { return false };
        let made = self.own.as_ref().filter(|(own, _)| own == root).map(|&(_, made)| made);
        let Ok(found) = fs::symlink_metadata(file) else { return made.is_some() };
        made.is_some_and(|made| made < (found.mtime(), found.mtime_nsec()))
            || blob_id(file, &found, id.kind()) == Some(id)
    }

    fn id_in_index(&self, file: &Path, root: &Path) -> Option<ObjectId> {
        let mut repositories = self.by_root.lock().unwrap_or_else(PoisonError::into_inner);
        let read = || index::env_files(&directory(root)).unwrap_or_default();
        let tracked = repositories.entry(root.to_owned()).or_insert_with(read);
        tracked.get(file.strip_prefix(root).ok()?).copied()
    }
}

/// The change time of a file that git writes once. Unlike a birth time, it cannot be borrowed by
/// moving something old into place. `None` for a repository that a program made.
fn made_at(root: &Path) -> Option<(i64, i64)> {
    if fs::symlink_metadata(directory(root).join(JAIL_MARK)).is_ok() {
        return None;
    }
    let mut witness = fs::symlink_metadata(root.join(".git")).ok()?;
    if witness.is_dir() {
        witness = fs::symlink_metadata(root.join(".git/description")).ok()?;
    }
    Some((witness.ctime(), witness.ctime_nsec()))
}

/// The name that git would store `file` under.
fn blob_id(file: &Path, found: &fs::Metadata, kind: Kind) -> Option<ObjectId> {
    let contents = if found.is_symlink() {
        fs::read_link(file).ok()?.into_os_string().into_encoded_bytes()
    } else {
        read_regular(file, MAX_ENV_BYTES)?
    };
    let mut hasher = gix_hash::hasher(kind);
    hasher.update(format!("blob {}\0", contents.len()).as_bytes());
    hasher.update(&contents);
    hasher.try_finalize().ok()
}
