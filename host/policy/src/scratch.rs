//! What `/tmp` means to a guest and to its programs.

use std::path::{Path, PathBuf};

/// The name that guests, programs and rules have for scratch space.
pub const TMP: &str = "/tmp";

/// Translates between a guest's paths and the host's. Both are free of links, `.` and `..`.
#[derive(Clone, Copy)]
pub struct ScratchMap<'a> {
    /// What `/tmp` stands for. `None` leaves it a path like any other.
    pub directory: Option<&'a Path>,
}

impl ScratchMap<'_> {
    /// `/tmp` is scratch space, but for its entries that hold one of the paths in `shown`.
    pub fn to_host<'p>(self, guest: &Path, mut shown: impl Iterator<Item = &'p Path>) -> PathBuf {
        let is_real = |entry| shown.any(|path| path.starts_with(entry));
        let in_scratch =
            self.in_scratch(guest).filter(|_| !entry_of_tmp(guest).is_some_and(is_real));
        in_scratch.unwrap_or_else(|| guest.to_owned())
    }

    pub fn to_guest(self, host: &Path) -> PathBuf {
        self.relative(host).map_or_else(|| host.to_owned(), |rest| join(TMP.as_ref(), rest))
    }

    /// The place in scratch space for a path in `/tmp`, even where a real entry covers it.
    pub fn in_scratch(self, guest: &Path) -> Option<PathBuf> {
        Some(join(self.directory?, guest.strip_prefix(TMP).ok()?))
    }

    /// Where in scratch space a path of the host's is, if it is there.
    pub fn relative(self, host: &Path) -> Option<&Path> {
        host.strip_prefix(self.directory?).ok()
    }
}

/// `/tmp/a` for `/tmp/a/b`.
pub fn entry_of_tmp(path: &Path) -> Option<&Path> {
    path.ancestors().find(|entry| entry.parent() == Some(Path::new(TMP)))
}

/// With no final slash, since rules are compared byte by byte.
fn join(top: &Path, rest: &Path) -> PathBuf {
    if rest.as_os_str().is_empty() { top.to_owned() } else { top.join(rest) }
}
