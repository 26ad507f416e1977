//! `find`.

use mortise_sdk::{Output, Result, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::glob::Glob;
use crate::listing::{Listing, limit_or, show};
use crate::target::Target;
use crate::walk::Walk;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A glob: *.rs matches names at any depth, src/**/*.test.ts the ends of paths
    pattern: String,
    /// A directory; . by default
    path: Option<String>,
    /// The most results; 1000 by default
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

/// Finds files and directories by name. Obeys .gitignore; ignores case unless the pattern has a capital.
#[tool(needs = ["read:*", "env:HOME"])]
fn find(Args { pattern, path, limit }: Args) -> Result<Output> {
    let root = Target::to_search(path.as_deref())?;
    ensure!(root.metadata()?.is_dir(), "{root} is not a directory.");
    let (limit, directories_only) = (limit_or(limit, 1000), pattern.ends_with('/'));
    let glob = Glob::new(&pattern, &root.path, !pattern.contains(char::is_uppercase))?;

    let (mut listing, mut walk) = (Listing::new(), Walk::new(&root.path)?);
    let wanted = (walk.by_ref())
        .filter(|entry| (entry.is_directory() || !directories_only) && glob.matches(&entry.path));
    for (found, entry) in wanted.enumerate() {
        if found == limit {
            listing.note_limit(limit, "results");
            break;
        }
        let slash = if entry.is_directory() { "/" } else { "" };
        if !listing.push(&format!("{}{slash}", show(&entry.path))) {
            break;
        }
    }
    root.note.into_iter().for_each(|note| listing.note(note));
    walk.note_what_was_passed_over(&mut listing);
    listing.note_some("Could not be read", &walk.unreadable);
    listing.finish("No files match.")
}
