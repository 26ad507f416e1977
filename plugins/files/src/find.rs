//! `find`.

use mortise_sdk::{Output, Result, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::glob::Glob;
use crate::listing::{Listing, Quota, limit_or, show};
use crate::survey::{Survey, Visitor};
use crate::target::Target;
use crate::walk::{Entry, Walk};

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
    let limit = limit_or(limit, 1000);
    let mut finder = Finder {
        glob: Glob::new(&pattern, &root.path, !pattern.contains(char::is_uppercase))?,
        directories_only: pattern.ends_with('/'),
        quota: Quota::new(limit),
    };

    let mut survey = Survey::of(&root.path, &mut finder)?;
    let mut listing = Listing::new();
    for (found, line) in survey.by_ref().enumerate() {
        if found == limit {
            listing.note_limit(limit, "results");
            break;
        }
        if !listing.push(&line) {
            break;
        }
    }
    root.note.into_iter().for_each(|note| listing.note(note));
    survey.note_what_was_passed_over(&mut listing);
    listing.note_some("Could not be read", &survey.unreadable);
    listing.finish("No files match.")
}

struct Finder {
    glob: Glob,
    directories_only: bool,
    quota: Quota,
}

impl Visitor for Finder {
    type Finding = String;

    fn start_stretch(&mut self) {
        self.quota.renew();
    }

    fn visit(&mut self, entry: &Entry, _: &Walk) -> Option<String> {
        if (self.directories_only && !entry.is_directory()) || !self.glob.matches(&entry.path) {
            return None;
        }
        let line = format!("{}{}", show(&entry.path), if entry.is_directory() { "/" } else { "" });
        self.quota.spend(1, line.len());
        Some(line)
    }

    fn is_full(&self) -> bool {
        self.quota.is_spent()
    }
}
