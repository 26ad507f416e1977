//! For systems other than Linux.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, Stat};

use crate::{Change, Interest};

/// A handle for calls relative to `directory`.
pub fn open_directory(directory: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let root = rustix::fs::open("/", flags, Mode::empty())?;
    let step = |parent, name| rustix::fs::openat(parent, name, flags, Mode::empty());
    Ok(directory.iter().skip(1).try_fold(root, step)?)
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

    pub fn follow(&mut self, _: &Path, _: &Metadata) {}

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
