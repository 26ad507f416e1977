//! Finds the other names of files that have several.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::Stat;

/// Some chosen paths, of those whose files have more names than one.
#[derive(Default)]
pub struct HardLinks {
    by_inode: HashMap<u64, Vec<PathBuf>>,
}

/// What a search does with a path.
pub enum Visit {
    /// Looks into a directory, or notes a file.
    Take,
    Skip,
}

impl HardLinks {
    /// Walks `roots`. `visit` also learns whether the path is a directory, and can end the search.
    pub fn find<'a>(
        roots: impl Iterator<Item = &'a Path>,
        visit: impl Fn(&Path, bool) -> io::Result<Visit>,
    ) -> io::Result<Self> {
        let mut links = Self::default();
        let mut pending: Vec<_> = roots.map(|root| (root.to_owned(), root.is_dir())).collect();
        while let Some((path, is_directory)) = pending.pop() {
            if let Visit::Skip = visit(&path, is_directory)? {
                continue;
            }
            if is_directory {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(
                    entries.map(|it| (it.path(), it.file_type().is_ok_and(|kind| kind.is_dir()))),
                );
            } else if let Some(found) = fs::symlink_metadata(&path).ok().filter(|it| it.nlink() > 1)
            {
                links.by_inode.entry(found.ino()).or_default().push(path);
            }
        }
        Ok(links)
    }

    /// Those of the paths that are names of this file now.
    pub fn names_of(&self, file: &Stat) -> impl Iterator<Item = &Path> {
        let is_same = |other: Stat| (other.st_dev, other.st_ino) == (file.st_dev, file.st_ino);
        let candidates = self.by_inode.get(&file.st_ino).into_iter().flatten();
        candidates
            .map(PathBuf::as_path)
            .filter(move |path| rustix::fs::lstat(*path).is_ok_and(is_same))
    }
}
