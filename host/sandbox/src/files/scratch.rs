//! The private directory that a guest sees as `/tmp`.

use std::fs::{self, DirBuilder, DirEntry};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

/// Made on first use, and kept after the run unless it is empty.
pub struct Scratch {
    path: Option<PathBuf>,
    is_private: bool,
    created: Mutex<bool>,
}

impl Scratch {
    /// The name that guests and rules have for it.
    pub const GUEST_PATH: &str = "/tmp";

    /// Picks an unguessable name in `parent`, which must be free of links.
    pub fn inside(parent: &Path) -> Self {
        let name = format!("mortise-{:016x}", RandomState::new().hash_one(std::process::id()));
        Self { path: Some(parent.join(name)), is_private: false, created: Mutex::new(false) }
    }

    /// A directory that outlives the run, in a place where only the user can write.
    pub fn at(path: PathBuf) -> Self {
        Self { path: Some(path), is_private: true, created: Mutex::new(false) }
    }

    /// No scratch space: `/tmp` is the real one, like any other path.
    pub fn none() -> Self {
        Self { path: None, is_private: false, created: Mutex::new(false) }
    }

    /// What `/tmp` stands for.
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(Self::GUEST_PATH))
    }

    /// Where in scratch space a real path is, if it is there.
    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.strip_prefix(self.path.as_ref()?).ok()
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.relative(path).is_some()
    }

    pub(crate) fn has_files_since(&self, start: SystemTime) -> bool {
        // File times come from a clock that can lag by a tick.
        let start = start - Duration::from_millis(10);
        let is_new = |entry: DirEntry| {
            entry.metadata().is_ok_and(|found| {
                found.modified().is_ok_and(|at| at >= start)
                    && (found.is_file() || holds_a_file(&entry.path()))
            })
        };
        self.path
            .as_ref()
            .and_then(|path| fs::read_dir(path).ok())
            .is_some_and(|entries| entries.flatten().any(is_new))
    }

    /// In a shared place, fails rather than adopt a directory that somebody else made.
    pub(crate) fn create(&self) -> io::Result<()> {
        let mut created = self.created.lock().unwrap_or_else(PoisonError::into_inner);
        if !*created {
            DirBuilder::new().recursive(self.is_private).mode(0o700).create(self.path())?;
            *created = true;
        }
        Ok(())
    }
}

/// The jail makes empty directories here to mount grants on.
fn holds_a_file(directory: &Path) -> bool {
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry.file_type().is_ok_and(|kind| !kind.is_dir() || holds_a_file(&entry.path()))
    })
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.created.get_mut().is_ok_and(|created| *created) {
            _ = fs::remove_dir(self.path());
        }
    }
}
