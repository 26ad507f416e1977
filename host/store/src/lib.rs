//! Files in Mortise's home: private, versioned, and never half written.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::marker::PhantomData;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// Room for about 100,000 grants.
const MAX_BYTES: u64 = 16 << 20;

/// A JSON object with a `version` beside the fields of `T`.
pub struct StoredFile<T> {
    path: PathBuf,
    version: u32,
    contents: PhantomData<fn() -> T>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

impl<T: Default + Serialize + DeserializeOwned> StoredFile<T> {
    pub fn new(path: PathBuf, version: u32) -> Self {
        Self { path, version, contents: PhantomData }
    }

    /// A missing file is an empty one.
    pub fn read(&self) -> Result<T> {
        let path = self.path.display();
        let found = match fs::metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
            found => found.with_context(|| format!("cannot read {path}"))?,
        };
        ensure!(found.is_file(), "{path} is not a regular file; remove it");
        ensure!(
            found.len() <= MAX_BYTES,
            "{path} is over {} MiB; mend it or remove it",
            MAX_BYTES >> 20
        );
        let bytes = fs::read(&self.path).with_context(|| format!("cannot read {path}"))?;
        // The parser's own message could quote a secret.
        let damaged = |error: serde_json::Error| {
            anyhow::anyhow!("{path} is damaged at line {}; mend it or remove it", error.line())
        };
        let Versioned { version, contents: serde::de::IgnoredAny } =
            serde_json::from_slice(&bytes).map_err(damaged)?;
        ensure!(
            version <= self.version,
            "{path} has format {version}, from a newer Mortise; upgrade to use it"
        );
        Ok(serde_json::from_slice::<Versioned<T>>(&bytes).map_err(damaged)?.contents)
    }

    /// Holds a lock from the read to the write, so that two processes lose neither change.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let directory = self.path.parent().unwrap_or(Path::new("."));
        create_private_directory(directory)?;
        let lock = File::open(directory)?;
        lock.lock()?;
        let mut contents = self.read()?;
        let result = change(&mut contents);
        let mut json = serde_json::to_vec_pretty(&Versioned { version: self.version, contents })?;
        json.push(b'\n');
        ensure!(
            json.len() as u64 <= MAX_BYTES,
            "{} would be over {} MiB; remove some of what it holds",
            self.path.display(),
            MAX_BYTES >> 20
        );
        write_whole(&self.path, &json)?;
        Ok(result)
    }
}

pub fn create_private_directory(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| {
        format!("cannot create {}; set MORTISE_HOME to a writable directory", path.display())
    })
}

/// Readers see the old file or the new one, also after a crash. Only the owner can read it.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
