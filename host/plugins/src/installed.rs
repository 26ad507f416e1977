//! The record of which files in the default plugin directory were installed, and from where.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Result;
use mortise_permissions::{Grant, StoredGrants};
use mortise_store::{StoredFile, create_private_directory, write_whole};
use serde::{Deserialize, Serialize};

/// Format 1 had no `hold`.
const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub sha256: String,
    pub source: String,
    #[serde(default)]
    pub hold: Hold,
}

/// Whether an installed plugin may be replaced by other bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    /// The user named these bytes, by their hash or by a registry's digest.
    Pinned,
    Free,
    /// Installed by 0.1.0, which did not record whether the user had named them.
    #[default]
    Unknown,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    plugins: BTreeMap<String, Pin>,
}

pub struct Installed {
    directory: PathBuf,
    index: StoredFile<Index>,
    pub grants: StoredGrants,
}

impl Installed {
    pub fn new(directory: PathBuf, index: PathBuf, grants: StoredGrants) -> Self {
        Self { directory, index: StoredFile::new(index, FORMAT), grants }
    }

    pub fn pins(&self) -> Result<BTreeMap<String, Pin>> {
        Ok(self.index.read()?.plugins)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{name}.wasm"))
    }

    /// One rename switches from the old plugin to the new. Grants are tied to hashes, so the new
    /// ones go in before it and the old ones out after it, and a kill at any point leaves one of
    /// the two working. Installing again finishes the job.
    pub fn put(&self, name: &str, wasm: &[u8], pin: Pin, grants: &[Grant]) -> Result<()> {
        let _lock = self.lock()?;
        self.grants.add(grants)?;
        self.index.update(|index| {
            _ = index.plugins.entry(name.to_owned()).or_insert_with(|| pin.clone())
        })?;
        write_whole(&self.file(name), wasm)?;
        self.index.update(|index| index.plugins.insert(name.to_owned(), pin))?;
        self.grants.remove(|grant| grant.plugin == name && !grants.contains(grant)).map(drop)
    }

    /// Returns whether there was anything to remove.
    pub fn remove(&self, name: &str) -> Result<bool> {
        let _lock = self.lock()?;
        let had_file = match fs::remove_file(self.file(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => false,
            removed => removed.map(|()| true)?,
        };
        let was_installed =
            self.index.update(|index| index.plugins.remove(name).is_some())? || had_file;
        if was_installed {
            self.grants.remove(|grant| grant.plugin == name)?;
        }
        Ok(was_installed)
    }

    fn lock(&self) -> Result<File> {
        create_private_directory(&self.directory)?;
        let lock = File::open(&self.directory)?;
        lock.lock()?;
        Ok(lock)
    }
}
