//! Reading a directory's entries.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, Dir, FileType};

use super::names;
use super::operations::kind;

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
}
