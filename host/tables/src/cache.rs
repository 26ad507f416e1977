//! Imports, kept so that an export is read once. Any of them can be lost and made again.
//!
//! An import is `PLACE-VERSION.sqlite`, with its warnings beside it as JSON. `PLACE` stands for the
//! export's path, and `VERSION` for the names and stamps of the files that the caller has open. So
//! nobody is served what they could not read for themselves.
//!
//! Processes share the cache through `flock`: an exclusive lock on one of 256 small files to make
//! an import, and a shared one on the import itself to use it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use mortise_log::OrLog;
use mortise_store::{create_private_directory, write_whole};
use sha2::{Digest, Sha256};

use crate::{Exports, ShouldStop, Stamp, Stopped, Warning, import};

/// Raise the number when an export would be read differently.
const EDITION: &str = concat!(env!("CARGO_PKG_VERSION"), "-3");

const MAX_EXPORT_BYTES: u64 = 4 << 30;
const MAX_CACHE_BYTES: u64 = 8 << 30;
/// An import is a copy of the user's data, which should not long outlast its use.
const MAX_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);

const ATTEMPTS: usize = 3;
const LOCK_POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default)]
pub struct Cache {
    directory: PathBuf,
}

/// A SQLite file, which neither changes nor goes away while this is held.
pub struct Import {
    pub path: PathBuf,
    pub warnings: Vec<Warning>,
    _lock: File,
}

impl Cache {
    /// The directory is made on first use.
    pub fn at(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// The import of `exports` as they are now. `path` is where they were found.
    pub fn import(
        &self,
        path: &Path,
        exports: &Exports,
        should_stop: ShouldStop<'_>,
    ) -> Result<Import> {
        let place = digest(path.as_os_str().as_encoded_bytes());
        let mut turn = None;
        for _ in 0..=ATTEMPTS {
            let before = stamps(exports)?;
            let bytes: u64 = before.iter().map(|(_, stamp)| stamp.size).sum();
            ensure!(
                bytes <= MAX_EXPORT_BYTES,
                "it is over the limit of {} GiB; export less, or load it into a database",
                MAX_EXPORT_BYTES >> 30
            );
            let version = digest(format!("{EDITION} {before:?}").as_bytes());
            let entry = self.directory.join(format!("{place}-{version}.sqlite"));
            if let Ok(import) = Import::open(&entry) {
                return Ok(import);
            }
            // Whoever had the turn before may have made this very import.
            let Some(Turn { draft, .. }) = &turn else {
                turn = Some(self.turn(&place, should_stop)?);
                continue;
            };
            self.prune(&place, bytes).or_warn("trim the cache of imports");
            before.iter().for_each(|(_, stamp)| stamp.settle());
            let file = private_file(draft)?;
            file.set_len(0)?;
            let built = import::build(draft, exports, MAX_CACHE_BYTES, should_stop);
            if stamps(exports)? != before {
                continue;
            }
            let warnings = built.map_err(explain)?;
            file.sync_data()?;
            file.lock_shared()?;
            write_whole(&entry.with_extension("json"), &serde_json::to_vec(&warnings)?)?;
            fs::rename(draft, &entry)?;
            self.prune(&place, 0).or_warn("trim the cache of imports");
            return Ok(Import { path: entry, warnings, _lock: file });
        }
        bail!("it keeps changing while it is read; wait until it is complete, or query a copy")
    }

    fn turn(&self, place: &str, should_stop: ShouldStop<'_>) -> Result<Turn> {
        create_private_directory(&self.directory)?;
        let path = self.directory.join(&place[..2]);
        let lock = private_file(&path.with_extension("lock")).context(
            "Mortise's cache cannot be written; set MORTISE_HOME to a writable directory",
        )?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Turn { draft: path.with_extension("draft"), _lock: lock }),
                Err(TryLockError::WouldBlock) if should_stop() => bail!(Stopped),
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_POLL),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// Removes what is not in use of: earlier imports from `place`, old ones, those that leave no
    /// room for `wanted` bytes, and the drafts of processes that were killed.
    fn prune(&self, place: &str, wanted: u64) -> io::Result<()> {
        let mut imports = Vec::new();
        for entry in fs::read_dir(&self.directory)?.flatten() {
            let path = entry.path();
            let Ok(found) = entry.metadata() else { continue };
            if path.extension().is_some_and(|it| it == "sqlite") {
                let is_outdated = entry.file_name().to_string_lossy().starts_with(place);
                imports.push((found.modified()?, found.len(), is_outdated, path));
            } else if path.extension().is_some_and(|it| it == "draft") {
                remove_unless_locked(&path.with_extension("lock"), &[&path]);
            }
        }
        imports.sort();
        let mut kept = wanted;
        for (used, size, is_outdated, path) in imports.into_iter().rev() {
            let is_old = used.elapsed().is_ok_and(|unused| unused > MAX_UNUSED);
            let should_go = is_outdated || is_old || kept + size > MAX_CACHE_BYTES;
            if !(should_go && remove_unless_locked(&path, &[&path.with_extension("json"), &path])) {
                kept += size;
            }
        }
        Ok(())
    }
}

/// The right to make an import, in the file `draft`.
struct Turn {
    draft: PathBuf,
    _lock: File,
}

impl Drop for Turn {
    fn drop(&mut self) {
        // After a success it has another name.
        _ = fs::remove_file(&self.draft);
    }
}

impl Import {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        file.lock_shared()?;
        let found = file.metadata()?;
        ensure!(found.nlink() > 0 && found.len() > 0, "it has just been removed");
        let warnings = serde_json::from_slice(&fs::read(path.with_extension("json"))?)?;
        file.set_modified(SystemTime::now()).or_debug("mark an import as used");
        Ok(Self { path: path.to_owned(), warnings, _lock: file })
    }
}

fn remove_unless_locked(lock: &Path, files: &[&Path]) -> bool {
    let Some(_held) = File::open(lock).ok().filter(|lock| lock.try_lock().is_ok()) else {
        return false;
    };
    for file in files {
        fs::remove_file(file).or_debug("remove an import");
    }
    true
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn stamps(exports: &Exports) -> io::Result<Vec<(&str, Stamp)>> {
    let files = exports.files().iter();
    files.map(|it| Ok((it.name.as_str(), Stamp::of(&it.file.metadata()?)))).collect()
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    if code != Some(rusqlite::ErrorCode::DiskFull) {
        return error;
    }
    anyhow::anyhow!(
        "its rows do not fit in Mortise's cache, which holds up to {} GiB; free some of that disk, or export less",
        MAX_CACHE_BYTES >> 30
    )
}
