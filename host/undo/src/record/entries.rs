//! What a snapshot has for each path, kept by directory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Bound::{Excluded, Included};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::scan::Stamp;
use crate::state::State;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) state: State,
    /// `None` where the last change was so recent that the next might not show.
    pub(super) stamp: Option<Stamp>,
    /// It is a directory, and what it holds has entries too.
    pub(super) is_listed: bool,
}

/// The entries of one directory. As a *patch* it has only those that differ, and a missing one is
/// taken out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Listing {
    /// For as long as the directory has this, it holds these names and no others.
    pub(super) stamp: Option<Stamp>,
    /// In the order of their names.
    pub(super) entries: Vec<(OsString, Entry)>,
}

#[derive(Default)]
pub(super) struct Entries {
    /// By the directory's path. Bytes compare several times faster than paths do.
    listings: BTreeMap<OsString, Listing>,
    pub(super) listed_directories: usize,
    /// Of the files that have copies.
    pub(super) kept_bytes: u64,
}

impl Entry {
    pub(super) fn is_missing(&self) -> bool {
        matches!(self.state, State::Missing)
    }

    /// Whether the store has the contents of the file that now has `stamp`.
    pub(super) fn has_copy_of(&self, stamp: Stamp) -> bool {
        self.stamp == Some(stamp) && self.state.hash().is_some()
    }

    fn kept_bytes(&self) -> u64 {
        self.state.file().filter(|file| file.contents.is_ok()).map_or(0, |it| it.fingerprint.size)
    }
}

impl Listing {
    pub(super) fn get(&self, name: &OsStr) -> Option<&Entry> {
        self.position(name).map(|position| &self.entries[position].1)
    }

    pub(super) fn sort(&mut self) {
        self.entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    }

    fn position(&self, name: &OsStr) -> Option<usize> {
        self.entries.binary_search_by(|(known, _)| known.as_os_str().cmp(name)).ok()
    }
}

impl Entries {
    pub(super) fn get(&self, path: &Path) -> Option<&Entry> {
        self.listing(path.parent()?)?.get(path.file_name()?)
    }

    /// The entry of `path`, or else that of the nearest directory above it.
    pub(super) fn nearest<'p>(&self, path: &'p Path) -> Option<(&'p Path, &Entry)> {
        path.ancestors().find_map(|it| Some((it, self.get(it)?)))
    }

    pub(super) fn listing(&self, directory: &Path) -> Option<&Listing> {
        self.listings.get(directory.as_os_str())
    }

    pub(super) fn listings(&self) -> impl Iterator<Item = (&Path, &Listing)> {
        self.listings.iter().map(|(directory, listing)| (Path::new(directory), listing))
    }

    /// Those of `top` and of all beneath it.
    pub(super) fn listings_from(&self, top: &Path) -> impl Iterator<Item = (&Path, &Listing)> {
        // In ASCII, zero follows the slash.
        let [first, end] =
            ["/", "0"].map(|next| [top.as_os_str(), next.as_ref()].join("".as_ref()));
        let beneath = self.listings.range((Included(first), Excluded(end)));
        let all = self.listings.get_key_value(top.as_os_str()).into_iter().chain(beneath);
        all.map(|(directory, listing)| (Path::new(directory), listing))
    }

    /// Has it count as a directory that has not been looked into.
    pub(super) fn unlist(&mut self, directory: &Path) -> Option<()> {
        let listing = self.listings.get_mut(directory.parent()?.as_os_str())?;
        let position = listing.position(directory.file_name()?)?;
        let was_listed = std::mem::take(&mut listing.entries[position].1.is_listed);
        self.listed_directories -= usize::from(was_listed);
        Some(())
    }

    pub(super) fn apply(&mut self, directory: OsString, mut patch: Listing) {
        let mut listing = self.listings.remove(&directory).unwrap_or_default();
        // This leaves the new names in the patch.
        patch.entries.retain_mut(|(name, entry)| {
            self.listed_directories += usize::from(entry.is_listed);
            self.kept_bytes = self.kept_bytes.wrapping_add(entry.kept_bytes());
            let Some(position) = listing.position(name) else { return true };
            let old = std::mem::replace(&mut listing.entries[position].1, std::mem::take(entry));
            self.listed_directories -= usize::from(old.is_listed);
            self.kept_bytes = self.kept_bytes.wrapping_sub(old.kept_bytes());
            false
        });
        if listing.entries.is_empty() {
            listing.entries = patch.entries;
            listing.entries.shrink_to_fit();
        } else if !patch.entries.is_empty() {
            listing.entries.append(&mut patch.entries);
            listing.sort();
        }
        listing.entries.retain(|(_, entry)| !entry.is_missing());
        listing.stamp = patch.stamp;
        if listing.stamp.is_some() || !listing.entries.is_empty() {
            self.listings.insert(directory, listing);
        }
    }
}
