//! The machine's files, reached by way of no link: a program in the background could have put one
//! there.

mod links;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod platform;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

pub use self::links::{HardLinks, Visit};
pub use self::platform::*;

/// One name in a directory, as [`list`] gives it.
pub struct Listed<'a> {
    pub name: &'a OsStr,
    /// Some disks leave it unknown.
    pub kind: rustix::fs::FileType,
    pub inode: u64,
}

/// What a [`Watcher`] is to hear of in a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Names that come and go.
    Names,
    /// Also each change to an entry's contents or mode.
    Contents,
}

/// What a [`Watcher`] has heard.
pub enum Change {
    /// Something has happened to a name in a directory.
    Entry { directory: PathBuf, name: OsString, is_new_directory: bool },
    /// The directory or file itself was changed, moved or removed.
    Itself(PathBuf),
    /// There were more changes than the kernel queues.
    Anything,
}

/// What this user can still write to the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    // A file system with no fixed size, such as ramfs, has no blocks at all.
    Ok(if disk.f_blocks == 0 { u64::MAX } else { disk.f_bavail.saturating_mul(disk.f_frsize) })
}
