//! `grep`.

mod blocks;
mod huge;
mod matches;
mod mixed;
mod pattern;
mod report;
mod search;
mod until_nul;

use mortise_sdk::files::EntryKind;
use mortise_sdk::{Output, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use self::pattern::Pattern;
use self::report::{Report, Searched};
use self::search::Search;
use crate::glob::Glob;
use crate::listing::limit_or;
use crate::survey::{Survey, Visitor};
use crate::target::Target;
use crate::walk::{Entry, Walk};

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
    let context = args.context.unwrap_or(0);
    let limit = limit_or(args.limit, 100);
    let mut search = Search::new(&pattern, context, limit);
    let mut report = Report::new(limit);
    root.note.iter().for_each(|note| report.listing.note(note.clone()));

    let metadata = root.metadata()?;
    if !metadata.is_dir() {
        let path = root.to_string();
        let is_huge = metadata.len() >= huge::MIN_SHARED_BYTES && context == 0;
        let shared = if is_huge { huge::search(&mut search, &path, metadata.len())? } else { None };
        report.add_named(match shared {
            Some(searched) => searched,
            None => search.named_file(&path).map_err(|error| root.explain(error))?,
        });
        return report.finish(&[]).finish(NO_MATCHES);
    }

    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let is_exclusion = glob.is_some_and(|glob| glob.starts_with('!'));
    search.parses_documents = glob.is_some() && !is_exclusion;
    let glob =
        glob.map(|glob| Glob::new(glob.trim_start_matches('!'), &root.path, false)).transpose()?;
    let mut survey = Survey::of(&root.path, &mut TreeSearch { search, glob, is_exclusion })?;
    survey.all(|file| report.add(file));
    let mut listing = report.finish(&survey.unreadable);
    survey.note_what_was_passed_over(&mut listing);
    listing.finish(NO_MATCHES)
}

struct TreeSearch<'a> {
    search: Search<'a>,
    glob: Option<Glob>,
    is_exclusion: bool,
}

impl Visitor for TreeSearch<'_> {
    type Finding = Searched;

    fn start_stretch(&mut self) {
        self.search.quota.renew();
    }

    fn leaves_out(&self, entry: &Entry) -> bool {
        self.glob.as_ref().is_some_and(|glob| match self.is_exclusion {
            true => glob.matches(&entry.path),
            false => entry.kind == EntryKind::File && !glob.matches(&entry.path),
        })
    }

    fn visit(&mut self, entry: &Entry, walk: &Walk) -> Option<Searched> {
        if entry.kind != EntryKind::File {
            return None;
        }
        self.search.walked_file(&entry.path, walk.read(entry).as_deref())
    }

    fn is_full(&self) -> bool {
        self.search.quota.is_spent()
    }
}
