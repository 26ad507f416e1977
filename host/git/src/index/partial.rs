//! A copy of an index that tells git not to look for the files that it cannot see.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Index, MAX_INDEX_BYTES};
use crate::{Directories, Repository};

/// The copy for one choice of hidden files.
pub struct PartialIndex {
    file: PathBuf,
    /// The original's inode and time. git replaces its index, and never changes it in place.
    original: Option<(u64, SystemTime)>,
    /// A tracked file that cannot be seen, without which no copy is needed.
    hidden: Option<PathBuf>,
}

impl PartialIndex {
    /// Writes nothing yet.
    pub fn new(file: PathBuf) -> Self {
        Self { file, original: None, hidden: None }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Brings the copy up to date, and gives the name of a tracked file that is hidden. With `None`
    /// there is no copy, and git can have the original.
    pub fn refresh(
        &mut self,
        repository: Repository<'_>,
        directories: &Directories,
        is_hidden: impl Fn(&Path) -> bool,
    ) -> io::Result<Option<PathBuf>> {
        let index = directories.index();
        let Some(original) = fs::symlink_metadata(&index).ok().filter(fs::Metadata::is_file) else {
            return Ok(None);
        };
        if original.len() > MAX_INDEX_BYTES {
            return Err(io::Error::other(format!(
                "{} is over {} MiB, too large to hide files from git; allow reading all of {}",
                index.display(),
                MAX_INDEX_BYTES >> 20,
                repository.root.display()
            )));
        }
        let time = original.modified()?;
        if self.original != Some((original.ino(), time)) {
            self.hidden = self.write(directories, time, is_hidden)?;
            self.original = Some((original.ino(), time));
        }
        Ok(self.hidden.clone())
    }

    /// Returns the name of a hidden entry. If there is none, this writes nothing.
    fn write(
        &self,
        directories: &Directories,
        time: SystemTime,
        is_hidden: impl Fn(&Path) -> bool,
    ) -> io::Result<Option<PathBuf>> {
        // Programs that are still running keep the copy that they started with.
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let Some(index) = Index::read(&directories.own) else {
            // git will have its own complaint about the file. It still must not commit.
            return fs::copy(directories.index(), &self.file).map(|_| Some(PathBuf::new()));
        };
        let mut hidden = None;
        index.for_each(|entry| {
            if hidden.is_none() && is_hidden(entry.path()) {
                hidden = Some(entry.path().to_owned());
            }
        });
        if hidden.is_some() {
            let file = File::create(&self.file)?;
            index.write_skipping(BufWriter::new(&file), is_hidden)?;
            // git compares this time with its files' to tell which it must read again.
            file.set_modified(time)?;
        }
        Ok(hidden)
    }
}
