//! The record of which files in the default plugin directory were installed, and from where.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use mortise_permissions::{Grant, StoredGrants};
use mortise_store::{StoredFile, create_private_directory};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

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

/// A plugin to install, with all the grants that it is to have.
pub struct Arrival<'a> {
    pub name: &'a str,
    pub wasm: &'a [u8],
    pub pin: Pin,
    pub grants: Vec<Grant>,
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
    /// the two working. Installing again finishes the job. Every file is written out before the
    /// first rename, so that a full disk installs none of them.
    pub fn put(&self, arrivals: &[Arrival<'_>]) -> Result<()> {
        let _lock = self.lock()?;
        let cannot_write = || format!("cannot write to {}", self.directory.display());
        let drafts = arrivals.iter().map(|arrival| self.draft(arrival.wasm));
        let drafts = drafts.collect::<Result<Vec<_>>>().with_context(cannot_write)?;
        let grants: Vec<_> = arrivals.iter().flat_map(|arrival| arrival.grants.clone()).collect();
        let pins = || arrivals.iter().map(|it| (it.name.to_owned(), it.pin.clone()));

        self.grants.add(&grants)?;
        self.index.update(|index| {
            for (name, pin) in pins() {
                index.plugins.entry(name).or_insert(pin);
            }
        })?;
        for (arrival, draft) in arrivals.iter().zip(drafts) {
            draft.persist(self.file(arrival.name)).with_context(cannot_write)?;
        }
        self.index.update(|index| index.plugins.extend(pins()))?;
        let is_replaced = |grant: &Grant| arrivals.iter().any(|it| it.name == grant.plugin);
        self.grants.remove(|grant| is_replaced(grant) && !grants.contains(grant)).map(drop)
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

    fn draft(&self, wasm: &[u8]) -> Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(&self.directory)?;
        draft.write_all(wasm)?;
        draft.as_file().sync_data()?;
        Ok(draft)
    }

    fn lock(&self) -> Result<File> {
        create_private_directory(&self.directory)?;
        let lock = File::open(&self.directory)?;
        lock.lock()?;
        Ok(lock)
    }
}
