//! The private directory that a guest sees as `/tmp`.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use mortise_log::OrLog;
use mortise_policy::{Capability, ScratchMap};
use parking_lot::Mutex;

use crate::bindings::scratch;
use crate::guest::Guest;

/// Made on first use, and kept after the run unless it is empty.
pub struct Scratch {
    path: Option<PathBuf>,
    is_private: bool,
    /// Once it is made: the directory above it, under a shared lock that keeps sweeps away. Programs
    /// cannot see that directory, so their own locks never meet this one.
    holder: Mutex<Option<File>>,
}

impl Scratch {
    /// The name that guests and rules have for it.
    pub const GUEST_PATH: &str = mortise_policy::TMP;

    /// How a [`Self::random_name`] starts. Sixteen hexadecimal digits follow.
    pub const NAME_START: &str = "mortise-";
    /// The name of temporary scratch space, within its randomly named directory.
    pub const TEMPORARY_NAME: &str = "tmp";

    pub fn random_name() -> String {
        format!("{}{:016x}", Self::NAME_START, RandomState::new().hash_one(std::process::id()))
    }

    /// Picks an unguessable name in `parent`, which must be free of links.
    pub fn inside(parent: &Path) -> Self {
        let path = parent.join(Self::random_name()).join(Self::TEMPORARY_NAME);
        Self { path: Some(path), is_private: false, holder: Mutex::default() }
    }

    /// A directory that outlives the run, in a place where only the user can write.
    pub fn at(path: PathBuf) -> Self {
        Self { path: Some(path), is_private: true, holder: Mutex::default() }
    }

    /// No scratch space: `/tmp` is the real one, like any other path.
    pub fn none() -> Self {
        Self { path: None, is_private: false, holder: Mutex::default() }
    }

    /// Where it really is, if there is any.
    pub fn real_path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What `/tmp` stands for.
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(Self::GUEST_PATH))
    }

    /// Where in scratch space a real path is, if it is there.
    pub fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.map().relative(path)
    }

    pub(crate) fn map(&self) -> ScratchMap<'_> {
        ScratchMap { directory: self.path.as_deref() }
    }

    pub(crate) fn holds(&self, path: &Path) -> bool {
        self.relative(path).is_some()
    }

    /// In a shared place, fails rather than adopt a directory that somebody else made.
    pub(crate) fn create(&self) -> io::Result<()> {
        let mut holder = self.holder.lock();
        if let Some(above) =
            self.path.as_deref().and_then(Path::parent).filter(|_| holder.is_none())
        {
            DirBuilder::new().recursive(self.is_private).mode(0o700).create(above)?;
            let lock = File::open(above)?;
            // Where there are no locks, a sweep cannot get one either.
            lock.lock_shared().or_debug("lock scratch space");
            let made = DirBuilder::new().recursive(true).mode(0o700).create(self.path());
            made.inspect_err(|_| _ = fs::remove_dir(above))?;
            *holder = Some(lock);
        }
        Ok(())
    }
}

impl scratch::Host for Guest {
    fn free_bytes(&mut self) -> Result<u64, String> {
        let scratch = &self.gate.plugin.scratch;
        self.gate.check(&Capability::write(scratch.path())).map_err(|denial| denial.to_string())?;
        let free = scratch.create().and_then(|()| mortise_disk::free_bytes(scratch.path()));
        free.map_err(|error| error.to_string())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A fork of the session may be running, with the same scratch space.
        if let Some(holder) = self.holder.get_mut()
            && holder.unlock().is_ok()
            && holder.try_lock().is_ok()
        {
            // Both fail, as they should, where files are left.
            _ = fs::remove_dir(self.path());
            _ = self.path().parent().map(fs::remove_dir);
        }
    }
}
