//! Walking a tree in order, as `rg --hidden` does, leaving out `.git`.
//!
//! The `ignore` crate's walker goes through WASI, at two host calls an entry. This one lists a
//! directory in one call, and opens only the ignore files that it sees there.

use std::path::{Path, absolute};
use std::vec;

use mortise_sdk::files::{self, EntryKind};
use mortise_sdk::{Result, check};

use crate::ignored::Ignored;
use crate::listing::{Listing, show};

pub struct Entry {
    /// Starts with the walk's root, unless that is `.`.
    pub path: String,
    pub kind: EntryKind,
    pub is_ignored: bool,
}

impl Entry {
    pub fn is_directory(&self) -> bool {
        self.kind == EntryKind::Directory
    }
}

/// Yields what is beneath the root and not ignored.
pub struct Walk {
    open: Vec<Directory>,
    ignored: Ignored,
    /// The directory just yielded, which is entered next.
    below: Option<String>,
    /// The directories that could not be listed.
    pub unreadable: Vec<String>,
    links: Vec<String>,
    has_skipped: bool,
    has_yielded: bool,
}

struct Directory {
    /// What its entries' paths start with.
    prefix: String,
    entries: vec::IntoIter<files::Entry>,
}

impl Walk {
    pub fn new(root: &Path) -> Result<Self> {
        let prefix = root.strip_prefix(".").unwrap_or(root).join("").to_string_lossy().into_owned();
        let mut walk = Self {
            open: Vec::new(),
            ignored: Ignored::above(root, &prefix),
            below: None,
            unreadable: Vec::new(),
            links: Vec::new(),
            has_skipped: false,
            has_yielded: false,
        };
        walk.enter(root, prefix)?;
        Ok(walk)
    }

    /// The root's own entries, the ignored ones included.
    pub fn into_top_level(mut self) -> impl Iterator<Item = Entry> {
        std::iter::from_fn(move || self.next_in_directory())
    }

    /// Keeps out of the directory just yielded, or says nothing of the link.
    pub fn leave_out(&mut self, entry: &Entry) {
        self.below = None;
        self.links.pop_if(|link| *link == entry.path);
    }

    /// Names the linked directories that a search did not enter, and says so if it found nothing only
    /// because there was nothing left to search.
    pub fn note_what_was_passed_over(&self, listing: &mut Listing) {
        let (mut linked, mut unreachable) = (Vec::new(), Vec::new());
        for link in &self.links {
            // Asked first, since a look at what the tool may not read is a denial on the receipt.
            if absolute(link).is_ok_and(|it| check(&format!("read:{}", it.display())).is_err()) {
                unreachable.push(show(link).into_owned());
            } else if Path::new(link).is_dir() {
                linked.push(show(link).into_owned());
            }
        }
        listing.note_some("Linked directories are not searched, unless given as path", &linked);
        listing.note_some("Links to places that need a grant are not searched", &unreachable);
        if self.has_skipped && !self.has_yielded {
            listing.note(
                "All that is here is ignored. ls shows it, and grep searches a file that you name."
                    .into(),
            );
        }
    }

    fn enter(&mut self, directory: &Path, prefix: String) -> Result<()> {
        let mut entries = files::entries(directory)?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let has = |name: &str| entries.binary_search_by(|entry| (*entry.name).cmp(name)).is_ok();
        self.ignored.enter(&prefix, has);
        self.open.push(Directory { prefix, entries: entries.into_iter() });
        Ok(())
    }

    fn next_in_directory(&mut self) -> Option<Entry> {
        let Directory { prefix, entries } = self.open.last_mut()?;
        let files::Entry { name, kind } = entries.next()?;
        let path = [prefix.as_str(), &name].concat();
        let is_ignored = name == ".git" || self.ignored.covers(&path, kind == EntryKind::Directory);
        Some(Entry { path, kind, is_ignored })
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        if let Some(directory) = self.below.take()
            && self.enter(Path::new(&directory), format!("{directory}/")).is_err()
        {
            self.unreadable.push(show(&directory).into_owned());
        }
        loop {
            match self.next_in_directory() {
                Some(entry) if entry.is_ignored => self.has_skipped = true,
                Some(entry) => {
                    self.below = entry.is_directory().then(|| entry.path.clone());
                    if entry.kind == EntryKind::Link {
                        self.links.push(entry.path.clone());
                    }
                    self.has_yielded = true;
                    return Some(entry);
                }
                None => self.ignored.leave(&self.open.pop()?.prefix),
            }
        }
    }
}
