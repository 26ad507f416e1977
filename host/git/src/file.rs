//! Reads git's files, where whoever wrote the workspace could have left a pipe or a huge file.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// Room for the longest path that an operating system takes.
pub(crate) const MAX_POINTER_BYTES: u64 = 4200;

pub(crate) fn read_regular(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let found = fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= max_bytes)?;
    let file = rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut contents = Vec::new();
    contents.try_reserve_exact(found.len() as usize + 1).ok()?;
    // A file that grew meanwhile must not pass for its own beginning.
    File::from(file).take(found.len() + 1).read_to_end(&mut contents).ok()?;
    (contents.len() as u64 == found.len()).then_some(contents)
}

/// The path that the file `pointer` names after `prefix`.
pub(crate) fn named_in(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    let text = read_regular(pointer, MAX_POINTER_BYTES)?;
    let path = OsStr::from_bytes(text.strip_prefix(prefix.as_bytes())?.trim_ascii());
    Some(pointer.parent()?.join(path))
}

/// The real path of [`named_in`], unless `pointer` is a link.
pub(crate) fn follow(pointer: &Path, prefix: &str) -> Option<PathBuf> {
    named_in(pointer, prefix).filter(|_| !pointer.is_symlink())?.canonicalize().ok()
}
