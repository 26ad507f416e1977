//! `ls`.

use std::path::Path;

use mortise_sdk::files::EntryKind;
use mortise_sdk::{Output, Result, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::listing::{Listing, limit_or, show};
use crate::target::Target;
use crate::walk::Walk;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A directory; . by default
    path: Option<String>,
    /// The most entries; 500 by default
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

/// Lists one directory in order, dotfiles included, with / after directories.
#[tool(needs = ["read:*", "env:HOME"])]
fn ls(Args { path, limit }: Args) -> Result<Output> {
    let root = Target::to_search(path.as_deref())?;
    ensure!(root.metadata()?.is_dir(), "{root} is not a directory. Use read to see a file.");

    let (mut names, mut ignored) = (Vec::new(), Vec::new());
    let mut walk = Walk::new(&root.path);
    walk.start(&root.path)?;
    for entry in walk {
        let is_directory = entry.is_directory()
            || (entry.kind == EntryKind::Link && Path::new(&entry.path).is_dir());
        let shown = format!("{}{}", show(entry.name()), if is_directory { "/" } else { "" });
        if entry.is_ignored { &mut ignored } else { &mut names }.push(shown);
    }
    for list in [&mut names, &mut ignored] {
        list.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    }

    let (mut listing, limit) = (Listing::new(), limit_or(limit, 500));
    if names.is_empty() && !ignored.is_empty() {
        names = std::mem::take(&mut ignored);
        listing.note("All of these are ignored.".into());
    }
    if names.iter().take(limit).all(|name| listing.push(name)) && names.len() > limit {
        listing
            .note(format!("Showing {limit} of {0} entries. Use limit={0} for all.", names.len()));
    }
    root.note.into_iter().for_each(|note| listing.note(note));
    listing.note_some("Ignored", &ignored);
    listing.finish("The directory is empty.")
}
