//! Reading a directory's entries.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, Dir, FileType};

use super::names;
use super::operations::kind;
use crate::bindings::files::{Entry, EntryKind};
use crate::limits::MAX_TRANSFER_BYTES;

pub(super) struct Listing(pub(super) Dir);

pub(super) struct Listed {
    pub(super) name: String,
    pub(super) kind: FileType,
    pub(super) inode: u64,
}

impl Listing {
    /// The next entry, `.` and `..` aside.
    pub(super) fn read(&mut self) -> io::Result<Option<Listed>> {
        while let Some(entry) = self.0.read().transpose()? {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let kind = match entry.file_type() {
                // Some file systems leave the type out of their listings.
                FileType::Unknown => (self.0.fd())
                    .and_then(|parent| rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW))
                    .map_or(FileType::Unknown, |stat| kind(&stat)),
                known => known,
            };
            return Ok(Some(Listed { name: names::to_guest(name), kind, inode: entry.ino() }));
        }
        Ok(None)
    }

    pub(super) fn read_all(&mut self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut bytes = 0;
        while let Some(entry) = self.read()? {
            bytes += size_of::<Entry>() + entry.name.len();
            if bytes > MAX_TRANSFER_BYTES {
                return Err(io::Error::other("it has too many entries to list in one call"));
            }
            let kind = match entry.kind {
                FileType::RegularFile => EntryKind::File,
                FileType::Directory => EntryKind::Directory,
                FileType::Symlink => EntryKind::Link,
                _ => EntryKind::Other,
            };
            entries.push(Entry { name: entry.name, kind });
        }
        Ok(entries)
    }
}
