//! `grep`.

mod matches;
mod pattern;
mod search;
mod until_nul;

use mortise_sdk::files::{EntryKind, read_ahead};
use mortise_sdk::{Output, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use self::pattern::Pattern;
use self::search::Search;
use crate::glob::Glob;
use crate::listing::show;
use crate::target::Target;
use crate::walk::Walk;

const NO_MATCHES: &str = "No matches.";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// A regex, as for ripgrep
    pattern: String,
    /// A file or directory; . by default
    path: Option<String>,
    /// Only files such as *.ts or !*.md
    glob: Option<String>,
    /// Ignore letter case
    ignore_case: Option<bool>,
    /// Plain text, no regex
    literal: Option<bool>,
    /// Lines around each match
    #[schemars(range(max = 1000))]
    context: Option<usize>,
    /// The most matches; 100 by default
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

/// Searches inside files, giving path:line: text for each match. Obeys .gitignore and skips binary files, but searches a PDF or spreadsheet picked by path or glob.
#[tool(needs = ["read:*", "env:HOME"])]
fn grep(args: Args) -> Result<Output> {
    let pattern = Pattern::new(
        &args.pattern,
        args.literal.unwrap_or(false),
        args.ignore_case.unwrap_or(false),
    )?;
    let root = Target::to_search(args.path.as_deref())?;
    let mut search = Search::new(&pattern, &args);
    root.note.iter().for_each(|note| search.note(note.clone()));
    if !root.metadata()?.is_dir() {
        search.named_file(&root.to_string()).map_err(|error| root.explain(error))?;
        return search.finish(&[]).finish(NO_MATCHES);
    }

    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let is_exclusion = glob.is_some_and(|glob| glob.starts_with('!'));
    search.parses_documents = glob.is_some() && !is_exclusion;
    let glob =
        glob.map(|glob| Glob::new(glob.trim_start_matches('!'), &root.path, false)).transpose()?;
    let mut walk = Walk::new(&root.path)?;
    let files = std::iter::from_fn(|| {
        loop {
            let entry = walk.next()?;
            let is_wanted =
                glob.as_ref().is_none_or(|glob| glob.matches(&entry.path) != is_exclusion);
            match entry.kind {
                EntryKind::File if is_wanted => return Some(entry.path),
                EntryKind::Directory | EntryKind::Link if is_exclusion && !is_wanted => {
                    walk.leave_out(&entry)
                }
                _ => {}
            }
        }
    });
    let mut unreadable = Vec::new();
    for (path, contents) in read_ahead(files) {
        if search.file(&path, contents.as_deref()).is_err() {
            unreadable.push(show(&path).into_owned());
        }
        if search.is_full() {
            break;
        }
    }

    unreadable.append(&mut walk.unreadable);
    let mut listing = search.finish(&unreadable);
    walk.note_what_was_passed_over(&mut listing);
    listing.finish(NO_MATCHES)
}
