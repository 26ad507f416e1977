//! Directories that their owner is locked out of, opened for a while.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mortise_log::OrLog;
use rustix::fs::{FileType, Mode};

use crate::scan::{self, Found};
use crate::state::{Attributes, State};

/// Each has its mode back when this is dropped.
#[derive(Default)]
pub(super) struct Unlocked(BTreeMap<PathBuf, u32>);

impl Unlocked {
    /// Opens those of `directories` that cannot be looked into. They come the outermost first.
    pub(super) fn to_look<'a>(directories: impl Iterator<Item = &'a Path>) -> Self {
        let mut unlocked = Self::default();
        for directory in directories {
            unlocked.open_unless(directory, 0o500).or_debug("open a closed directory");
        }
        unlocked
    }

    pub(super) fn open_to_change(&mut self, directory: &Path) -> io::Result<()> {
        self.open_unless(directory, 0o700)
    }

    /// Whether `path` lies in one of these, where a recording could see nothing.
    pub(super) fn hides(&self, path: &Path) -> bool {
        !self.0.is_empty() && path.ancestors().skip(1).any(|it| self.0.contains_key(it))
    }

    /// With a directory's own mode, and not the one that it has for now.
    pub(super) fn look(&self, path: &Path) -> Found {
        let mut found = scan::look(path);
        if let (State::Directory(attributes), Some(&mode)) = (&mut found.state, self.0.get(path)) {
            attributes.mode = mode;
        }
        found
    }

    /// Gives directories their modes, the innermost first: those in `wanted`, and to the rest of
    /// these their own. Gives the failures.
    pub(super) fn close<'a>(
        &mut self,
        wanted: impl Iterator<Item = (&'a Path, u32)>,
    ) -> Vec<(PathBuf, io::Error)> {
        self.0.extend(wanted.map(|(path, mode)| (path.to_owned(), mode)));
        let modes = std::mem::take(&mut self.0).into_iter().rev();
        // A directory may have been unlocked in order to be removed, or to make way for a file.
        let modes = modes.filter(|(path, _)| scan::look(path).state.is_directory());
        modes.filter_map(|(path, mode)| set_mode(&path, mode).err().map(|it| (path, it))).collect()
    }

    fn open_unless(&mut self, directory: &Path, bits: u32) -> io::Result<()> {
        if let State::Directory(Attributes { mode, owner, .. }) = scan::look(directory).state
            && mode & bits != bits
            && owner == rustix::process::geteuid().as_raw()
        {
            set_mode(directory, mode | 0o700)?;
            self.0.insert(directory.to_owned(), mode);
        }
        Ok(())
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        for (path, error) in self.close([].into_iter()) {
            tracing::warn!(?path, "cannot give a directory its mode back: {error}");
        }
    }
}

pub(super) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let (directory, name) = scan::reach(path)?;
    mortise_disk::change_mode(&directory, name, |stat| {
        match FileType::from_raw_mode(stat.st_mode).is_symlink() {
            true => Err(ErrorKind::InvalidInput.into()),
            false => Ok(Mode::from_raw_mode(mode as _)),
        }
    })
}
