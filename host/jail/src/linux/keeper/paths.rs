//! How the keeper reaches files.
//!
//! No path is ever followed through a link: a program in the background could have put one there.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// Where the keeper has the machine's files.
const HOST: &str = "/host";

pub(super) fn on_host(path: &Path) -> PathBuf {
    Path::new(HOST).join(relative(path))
}

/// Runs `work` with the machine's files under their own names.
pub(super) fn among_host_files<T>(work: impl FnOnce() -> T) -> T {
    let change_root = |root| std::os::unix::fs::chroot(root).expect("the keeper owns its root");
    change_root(HOST);
    let done = work();
    change_root(".");
    done
}

pub(super) fn open_on_host(path: &Path) -> io::Result<OwnedFd> {
    open(CWD, &on_host(path))
}

/// Opens `path` as if `base` were the root. The keeper's working directory is its root.
pub(super) fn open(base: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let path = Path::new(".").join(relative(path));
    Ok(rustix::fs::openat2(base, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

pub(super) fn split(path: &Path) -> io::Result<(&Path, &Path)> {
    Ok(path.parent().zip(path.file_name().map(Path::new)).ok_or(Errno::INVAL)?)
}

pub(super) fn create_file(parent: impl AsFd, name: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::from_raw_mode(0o644))?.into())
}

pub(super) fn unless_it_exists(made: Result<(), Errno>) -> Result<(), Errno> {
    made.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })
}

pub(super) fn is_directory(file: impl AsFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode).is_dir())
}
