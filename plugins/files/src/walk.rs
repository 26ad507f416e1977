//! Walking a tree in order, as `rg --hidden` does, leaving out `.git`.
//!
//! The `ignore` crate's walker goes through WASI, at two host calls an entry. This one lists a
//! directory in one call, and opens only the ignore files that it sees there.

use std::collections::VecDeque;
use std::path::Path;

use mortise_sdk::Result;
use mortise_sdk::files::{self, EntryKind, Folder};
use serde::{Deserialize, Serialize};

use crate::ignored::Ignored;

/// Each takes one of the call's handles. Beneath them, files are opened by their paths.
const MAX_OPEN_FOLDERS: usize = 64;

/// Fewer files are not worth another instance's while.
const MIN_SHARED_FILES: usize = 16;

pub struct Entry {
    /// Starts with the walk's root, unless that is `.`.
    pub path: String,
    pub kind: EntryKind,
    pub is_ignored: bool,
    name_start: usize,
}

impl Entry {
    fn new(prefix: &str, Listed(name, kind): &Listed, ignored: &Ignored) -> Self {
        let path = [prefix, name].concat();
        let is_ignored = name == ".git" || ignored.covers(&path, *kind == EntryKind::Directory);
        Self { path, kind: *kind, is_ignored, name_start: prefix.len() }
    }

    pub fn name(&self) -> &str {
        &self.path[self.name_start..]
    }

    pub fn is_directory(&self) -> bool {
        self.kind == EntryKind::Directory
    }
}

/// Yields the entries of the directories that it is told to enter, the ignored ones included.
pub struct Walk {
    open: Vec<Directory>,
    ignored: Ignored,
}

struct Directory {
    left: Stretch,
    folder: Option<Folder>,
}

/// Some entries of one directory, with all that is beneath them.
#[derive(Serialize, Deserialize)]
pub struct Stretch {
    /// What their paths start with.
    prefix: String,
    entries: VecDeque<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed(String, #[serde(with = "Kind")] EntryKind);

#[derive(Serialize, Deserialize)]
#[serde(remote = "EntryKind")]
enum Kind {
    File,
    Directory,
    Link,
    Other,
}

impl Walk {
    /// One that has yet to [`start`](Self::start) or [`resume`](Self::resume).
    pub fn new(root: &Path) -> Self {
        Self { open: Vec::new(), ignored: Ignored::above(root, &prefix_of(root)) }
    }

    pub fn start(&mut self, root: &Path) -> Result<()> {
        self.list(Folder::open(root)?, prefix_of(root))
    }

    /// Goes on with what another walk from the same root gave away.
    pub fn resume(&mut self, left: Stretch) {
        self.ignored.move_to(&left.prefix);
        let folder = Folder::open(Path::new(".").join(&left.prefix)).ok();
        self.open = vec![Directory { left, folder }];
    }

    /// Goes into the directory that was just yielded.
    pub fn enter(&mut self, directory: &Entry) -> Result<()> {
        let folder = match self.folder() {
            Some(parent) => parent.open_child(directory.name())?,
            None => Folder::open(&directory.path)?,
        };
        self.list(folder, [&directory.path, "/"].concat())
    }

    /// The contents of the file that was just yielded, if it is small and plain.
    pub fn read(&self, file: &Entry) -> Option<Vec<u8>> {
        self.folder()?.read(file.name())
    }

    /// Whether the directory that was just entered has entries, and only ignored ones.
    pub fn is_all_ignored(&self) -> bool {
        self.open.last().is_some_and(|Directory { left: Stretch { prefix, entries }, .. }| {
            !entries.is_empty()
                && entries.iter().all(|listed| Entry::new(prefix, listed, &self.ignored).is_ignored)
        })
    }

    /// Gives away the later half of the outermost directory that has entries left.
    pub fn split(&mut self) -> Option<Stretch> {
        let mut outermost_first = self.open.iter_mut().map(|directory| &mut directory.left);
        let left = outermost_first.find(|left| !left.entries.is_empty())?;
        let has_inner = outermost_first.any(|inner| !inner.entries.is_empty());
        let last_directory = left.entries.iter().rposition(|it| it.1 == EntryKind::Directory);
        let half = left.entries.len() / 2;
        let start = last_directory.map_or(half, |last| last.min(half)).max(usize::from(!has_inner));
        // What is left of an outer directory has to go before any of an inner one can.
        let is_worthwhile = has_inner
            || last_directory.is_some_and(|last| last >= start)
            || left.entries.len() - start >= MIN_SHARED_FILES;
        let entries = is_worthwhile.then(|| left.entries.split_off(start))?;
        Some(Stretch { prefix: left.prefix.clone(), entries })
    }

    fn folder(&self) -> Option<&Folder> {
        self.open.last()?.folder.as_ref()
    }

    fn list(&mut self, folder: Folder, prefix: String) -> Result<()> {
        let entries = folder.entries()?;
        let has = |name: &str| entries.binary_search_by(|entry| (*entry.name).cmp(name)).is_ok();
        self.ignored.enter(&prefix, has);
        let entries = entries.into_iter().map(|files::Entry { name, kind }| Listed(name, kind));
        let folder = (self.open.len() < MAX_OPEN_FOLDERS).then_some(folder);
        self.open.push(Directory { left: Stretch { prefix, entries: entries.collect() }, folder });
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        loop {
            let Stretch { prefix, entries } = &mut self.open.last_mut()?.left;
            if let Some(listed) = entries.pop_front() {
                return Some(Entry::new(prefix, &listed, &self.ignored));
            }
            self.open.pop();
            self.ignored.go_up_to(&self.open.last()?.left.prefix);
        }
    }
}

fn prefix_of(root: &Path) -> String {
    root.strip_prefix(".").unwrap_or(root).join("").to_string_lossy().into_owned()
}
