//! Walking a tree as `rg --hidden` does, leaving out `.git`.

use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use crate::listing::{Listing, show};

/// Yields `root` and what is beneath it, or the name of what could not be read. A walk to any depth
/// is in order.
pub fn walk(
    root: &Path,
    max_depth: Option<usize>,
) -> impl Iterator<Item = Result<DirEntry, String>> {
    let in_repository = std::path::absolute(root)
        .is_ok_and(|root| root.ancestors().any(|above| above.join(".git").exists()));
    let mut builder = WalkBuilder::new(root);
    // Ignore files count outside a repository too. Inside one, those above its root do not.
    builder.hidden(false).require_git(in_repository).git_global(false).max_depth(max_depth);
    // Sorting reads each subdirectory, even those that are too deep to be entered.
    if max_depth.is_none() {
        builder.sort_by_file_name(Ord::cmp);
    }
    builder.filter_entry(|entry| entry.file_name() != ".git");
    builder.build().map(|entry| entry.map_err(|error| failed_path(&error)))
}

/// Says so if a search found nothing only because there was nothing left to search.
pub fn note_if_all_ignored(root: &Path, listing: &mut Listing) {
    let has_entries = || std::fs::read_dir(root).is_ok_and(|mut entries| entries.next().is_some());
    if listing.is_empty() && walk(root, Some(1)).nth(1).is_none() && has_entries() {
        listing.note(
            "All that is here is ignored. ls shows it, and grep searches a file that you name."
                .into(),
        );
    }
}

pub fn is_directory(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn failed_path(error: &ignore::Error) -> String {
    match error {
        ignore::Error::WithPath { path, .. } => show(path).into_owned(),
        ignore::Error::WithDepth { err, .. } => failed_path(err),
        other => other.to_string(),
    }
}
