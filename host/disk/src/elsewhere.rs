//! For systems other than Linux.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, Dir, Mode, OFlags, Stat};

use crate::{Change, Interest, Listed};

/// A handle for calls relative to `directory`.
pub fn open_directory(directory: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = rustix::fs::open("/", flags, Mode::empty())?;
    let step = |parent, name| rustix::fs::openat(parent, name, flags, Mode::empty());
    Ok(directory.iter().skip(1).try_fold(root, step)?)
}

/// Opens for reading, and never waits, as opening a FIFO would.
pub fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let directory = open_directory(path.parent().unwrap_or(path))?;
    let name = path.file_name().unwrap_or(".".as_ref());
    Ok(rustix::fs::openat(directory, name, flags, Mode::empty())?.into())
}

/// Visits each name in a directory that has just been opened.
pub fn list(directory: &File, mut visit: impl FnMut(Listed<'_>)) -> io::Result<()> {
    for entry in Dir::read_from(directory)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            visit(Listed { name, kind: entry.file_type(), inode: entry.ino() });
        }
    }
    Ok(())
}

/// Gives an entry the mode that `judge` picks.
pub fn change_mode(
    directory: &OwnedFd,
    name: &OsStr,
    judge: impl FnOnce(&Stat) -> io::Result<Mode>,
) -> io::Result<()> {
    let mode = judge(&rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?)?;
    Ok(rustix::fs::chmodat(directory, name, mode, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub struct Share;

impl Share {
    pub fn claim() -> Self {
        Self
    }
}

/// Has no watches, so its user looks at everything each time.
pub struct Watcher;

impl Watcher {
    pub fn new(_: Share, _: Interest) -> Self {
        Self
    }

    pub fn closed_in_background(self) -> Self {
        self
    }

    pub fn follow(&mut self, _: &Path, _: &Metadata) {}

    pub fn is_local(&mut self, _: &Path, _: &Metadata) -> bool {
        false
    }

    pub fn unfollow(&mut self, _: &Path) {}

    pub fn events(&self) -> Vec<Change> {
        Vec::new()
    }

    pub fn unwatched(&self) -> impl Iterator<Item = &Path> {
        [Path::new("/")].into_iter()
    }
}

/// By the clock that dates files.
pub fn now() -> std::time::SystemTime {
    std::time::SystemTime::now()
}
