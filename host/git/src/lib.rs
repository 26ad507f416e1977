//! What Mortise needs to know of a repository. It never runs git, whose config can run programs, and
//! it trusts none of git's files, which a program or a download may have written.

mod config;
mod index;
mod tracked;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

pub use self::config::{RiskyLine, risky_lines};
pub use self::index::{Entry, Index, MAX_INDEX_BYTES};
pub use self::tracked::{TrackedEnvFiles, is_changing};

/// Room for the longest path that an operating system takes.
pub const MAX_POINTER_BYTES: u64 = 4200;

/// The top of the work tree that holds `path`.
pub fn root(path: &Path) -> Option<&Path> {
    path.ancestors().find(|directory| directory.join(".git").exists())
}

/// Where the repository at `root` keeps its data: `.git`, or what a `.git` file points to.
pub fn directory(root: &Path) -> PathBuf {
    let entry = root.join(".git");
    let pointer = read_regular(&entry, MAX_POINTER_BYTES).and_then(|it| String::from_utf8(it).ok());
    pointer.and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim()))).unwrap_or(entry)
}

/// Whoever wrote the workspace could have left a pipe or a huge file there.
fn read_regular(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let found = fs::metadata(path).ok().filter(|it| it.is_file() && it.len() <= max_bytes)?;
    let file = rustix::fs::open(path, OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut contents = Vec::new();
    contents.try_reserve_exact(found.len() as usize + 1).ok()?;
    // A file that grew meanwhile must not pass for its own beginning.
    File::from(file).take(found.len() + 1).read_to_end(&mut contents).ok()?;
    (contents.len() as u64 == found.len()).then_some(contents)
}
