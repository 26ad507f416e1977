//! `find`.

use mortise_sdk::{Result, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::glob::Glob;
use crate::listing::{Listing, show};
use crate::target::Target;
use crate::walk::{is_directory, note_if_all_ignored, walk};

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A glob: *.rs matches names at any depth, src/**/*.test.ts the ends of paths
    pattern: String,
    /// The directory to search; the workspace by default
    path: Option<String>,
    /// The most results; 1000 by default
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

/// Finds files and directories by name, one path to a line. Use it when you know a name but not its place. Obeys .gitignore; ignores case unless the pattern has a capital. Up to 50 KiB. Example: {"pattern":"*.toml"}
#[tool(needs = ["read:*", "env:HOME"])]
fn find(Args { pattern, path, limit }: Args) -> Result<String> {
    let root = Target::to_search(path.as_deref())?;
    ensure!(root.metadata()?.is_dir(), "{root} is not a directory.");
    let (limit, directories_only) = (limit.unwrap_or(1000), pattern.ends_with('/'));
    let glob = Glob::new(&pattern, &root.path, !pattern.contains(char::is_uppercase))?;

    let (mut listing, mut unreadable, mut found) = (Listing::default(), Vec::new(), 0);
    for entry in walk(&root.path, None).skip(1) {
        let Ok(entry) = entry.map_err(|name| unreadable.push(name)) else { continue };
        let path = entry.path();
        if !glob.matches(path) || (directories_only && !is_directory(&entry)) {
            continue;
        }
        if found == limit {
            listing.note_limit(limit, "results");
            break;
        }
        found += 1;
        if !listing.push(&format!("{}{}", show(path), if is_directory(&entry) { "/" } else { "" }))
        {
            break;
        }
    }
    note_if_all_ignored(&root.path, &mut listing);
    listing.note_some("Could not be read", &unreadable);
    Ok(listing.finish("No files match."))
}
