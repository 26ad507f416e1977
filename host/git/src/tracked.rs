//! A `.env` file holds no secret while its bytes are those that git tracks.
//!
//! A program can make a repository around a secret, with an index that names it. It cannot put the
//! secret's hash there without knowing the secret.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use mortise_policy::is_env_file;
use parking_lot::Mutex;

use crate::file::read_regular;
use crate::{Index, Repository};

/// A larger file is not read to see whether it is the tracked one.
const MAX_ENV_BYTES: u64 = 16 << 20;
const MAX_ENV_FILES: usize = 10_000;

/// Each answer is about the file and the index as they are now.
#[derive(Default)]
pub struct TrackedEnvFiles {
    by_root: Mutex<HashMap<PathBuf, Listed>>,
}

/// The `.env` files of one version of an index.
#[derive(Default)]
struct Listed {
    /// The index's inode, size and change time.
    version: (u64, u64, i64, i64),
    ids: HashMap<PathBuf, ObjectId>,
}

impl TrackedEnvFiles {
    /// Whether git has a version of `file`.
    pub fn has(&self, file: &Path) -> bool {
        self.id(file).is_some()
    }

    /// Whether a path that is named like a `.env` file has nothing to hide: it is a directory, or
    /// git tracks it and it holds no other bytes than git's.
    pub fn is_harmless(&self, path: &Path) -> bool {
        if path.is_dir() {
            return true;
        }
        let Some(id) = self.id(path) else { return false };
        let contents = match fs::symlink_metadata(path) {
            Err(error) => return error.kind() == ErrorKind::NotFound,
            Ok(found) if found.is_symlink() => {
                fs::read_link(path).ok().map(|target| target.into_os_string().into_encoded_bytes())
            }
            Ok(_) => read_regular(path, MAX_ENV_BYTES),
        };
        contents.is_some_and(|it| is_blob(&it, id) || is_blob(&with_lf_endings(&it), id))
    }

    fn id(&self, file: &Path) -> Option<ObjectId> {
        let repository = Repository::around(file.parent()?)?;
        let git = repository.claimed_directory();
        let index = fs::metadata(git.join("index")).ok()?;
        let version = (index.ino(), index.len(), index.ctime(), index.ctime_nsec());
        let mut by_root = self.by_root.lock();
        let listed = by_root.entry(repository.root.to_owned()).or_default();
        if listed.version != version {
            *listed = Listed { version, ids: env_files(&git) };
        }
        listed.ids.get(file.strip_prefix(repository.root).ok()?).copied()
    }
}

fn env_files(git: &Path) -> HashMap<PathBuf, ObjectId> {
    let mut ids = HashMap::new();
    let Some(index) = Index::read(git) else {
        tracing::debug!(
            ?git,
            "the index is damaged or too large, so no .env file counts as tracked"
        );
        return ids;
    };
    index.for_each(|entry| {
        if is_env_file(entry.path()) && !entry.is_only_intended() && ids.len() < MAX_ENV_FILES {
            ids.insert(entry.path().to_owned(), entry.id());
        }
    });
    ids
}

fn is_blob(contents: &[u8], id: ObjectId) -> bool {
    let mut hasher = gix_hash::hasher(id.kind());
    hasher.update(format!("blob {}\0", contents.len()).as_bytes());
    hasher.update(contents);
    hasher.try_finalize().is_ok_and(|found| found == id)
}

/// As git stores a file that it checks out with CRLF.
fn with_lf_endings(text: &[u8]) -> Vec<u8> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    let parts = lines.flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(start) => [start, b"\n"],
        None => [line, b""],
    });
    parts.flatten().copied().collect()
}
