//! Reading a directory in one call to the host. The C library makes two for each entry.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use mortise_sdk::files::{self, EntryKind};

use crate::Bytes;
use crate::paths::from_wasi;

#[derive(Clone, Copy)]
pub struct Kind(EntryKind);

impl Kind {
    pub fn of(found: &Metadata) -> Self {
        Self(match found {
            _ if found.is_dir() => EntryKind::Directory,
            _ if found.is_file() => EntryKind::File,
            _ if found.is_symlink() => EntryKind::Link,
            _ => EntryKind::Other,
        })
    }

    pub fn is_dir(self) -> bool {
        self.0 == EntryKind::Directory
    }

    pub fn is_file(self) -> bool {
        self.0 == EntryKind::File
    }

    /// A pipe, socket or device.
    pub fn is_special(self) -> bool {
        self.0 == EntryKind::Other
    }

    pub fn is_symlink(self) -> bool {
        self.0 == EntryKind::Link
    }
}

pub fn list(path: &Path) -> io::Result<Vec<(Bytes, Kind)>> {
    // Only the C library's errors have a kind.
    let entries = files::entries(path)
        .map_err(|error| fs::read_dir(path).err().unwrap_or_else(|| io::Error::other(error)))?;
    Ok(entries.into_iter().map(|entry| (from_wasi(entry.name), Kind(entry.kind))).collect())
}
