//! Telling one state of a file from another.

use std::fs::File;
use std::io;

use rustix::fs::{OFlags, Stat};
use xxhash_rust::xxh3::Xxh3Default;

use super::Files;
use super::locate::{Access, Entry, Place};
use super::streams::read_at;

/// The version of a file that is not there.
pub(super) const MISSING: &str = "missing";

/// A larger file goes by its times, so that reading its start stays quick.
const MAX_HASHED_BYTES: u64 = 64 << 20;

/// What a save changes and a rename does not. Two saves within a tick of the clock can share one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    identity: (u64, u64),
    pub(super) size: u64,
    modified: (i64, i64),
}

impl Stamp {
    // The widths of `Stat`'s fields differ between systems, hence `as _`.
    pub(super) fn of(stat: &Stat) -> Self {
        Self {
            identity: (stat.st_dev as _, stat.st_ino as _),
            size: stat.st_size as _,
            modified: (stat.st_mtime as _, stat.st_mtime_nsec as _),
        }
    }

    /// `None` where there is no such entry.
    pub(super) fn at(entry: &Entry) -> io::Result<Option<Self>> {
        Ok(if_present(entry.stat())?.as_ref().map(Self::of))
    }
}

/// A regular file that exists.
pub(super) struct Existing {
    pub(super) stat: Stat,
    /// `None` if the system does not let the user read it.
    pub(super) file: Option<File>,
}

impl Existing {
    pub(super) fn version(&self) -> io::Result<String> {
        let Some(file) = self.file.as_ref().filter(|_| self.stamp().size <= MAX_HASHED_BYTES)
        else {
            let Stat { st_ino, st_size, st_ctime, st_ctime_nsec, .. } = self.stat;
            return Ok(format!("stat:{st_ino}:{st_size}:{st_ctime}.{st_ctime_nsec:09}"));
        };
        hash(file, self.stamp().size)
    }

    pub(super) fn stamp(&self) -> Stamp {
        Stamp::of(&self.stat)
    }
}

pub(super) fn version_of(file: Option<&Existing>) -> io::Result<String> {
    file.map_or_else(|| Ok(MISSING.into()), Existing::version)
}

/// The version of a file that holds `contents`.
pub(super) fn version_holding(contents: &[u8]) -> String {
    spell(xxhash_rust::xxh3::xxh3_128(contents))
}

/// Stops at `size`, since a log can grow as fast as it is read.
pub(super) fn hash(file: &File, size: u64) -> io::Result<String> {
    let mut hasher = Xxh3Default::new();
    let mut offset = 0;
    while offset < size.min(MAX_HASHED_BYTES) {
        let bytes = read_at(file, (size - offset) as usize, offset)?;
        if bytes.is_empty() {
            break;
        }
        hasher.update(&bytes);
        offset += bytes.len() as u64;
    }
    Ok(spell(hasher.digest128()))
}

fn spell(hash: u128) -> String {
    format!("xxh3:{hash:032x}")
}

pub(super) fn if_present<T>(found: io::Result<T>) -> io::Result<Option<T>> {
    match found {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

impl Files {
    /// Opens a file for the host's own use, so it is not on the receipt. `None` if it is missing.
    pub(super) fn existing(&mut self, place: &Place) -> io::Result<Option<Existing>> {
        let Some(entry) = if_present(self.reach(place, Access::Read))? else { return Ok(None) };
        let Some(stat) = if_present(entry.stat())? else { return Ok(None) };
        // Merely opening a device can have an effect, so look first.
        self.require_regular(place, &stat)?;
        let file = match if_present(entry.open(OFlags::RDONLY)) {
            Ok(Some(file)) => File::from(file),
            Ok(None) => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Ok(Some(Existing { stat, file: None }));
            }
            Err(error) => return Err(error),
        };
        let stat = rustix::fs::fstat(&file)?;
        self.require_regular(place, &stat)?;
        Ok(Some(Existing { stat, file: Some(file) }))
    }
}
