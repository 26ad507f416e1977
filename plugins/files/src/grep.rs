//! `grep`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use mortise_sdk::{Result, anyhow, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;

use crate::glob::Glob;
use crate::line_breaks::{Unified, has_bare_crs};
use crate::listing::{Listing, show};
use crate::target::Target;
use crate::walk::{note_if_all_ignored, walk};

const MAX_LINE_CHARS: usize = 500;
/// How much of a long line to show before its match.
const LEAD_BYTES: usize = 100;
/// A file with a longer line is reported as unread.
const MAX_LINE_BYTES: usize = 128 << 20;
const ENCODING_SAMPLE_BYTES: u64 = 64 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// A regular expression, in ripgrep's syntax
    pattern: String,
    /// A file or directory; the workspace by default
    path: Option<String>,
    /// Search only files that match, such as *.ts or !*.md
    glob: Option<String>,
    /// Ignore letter case
    ignore_case: Option<bool>,
    /// Take the pattern as plain text
    literal: Option<bool>,
    /// Lines to show around each match
    #[schemars(range(max = 1000))]
    context: Option<usize>,
    /// The most matches; 100 by default
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

/// Searches inside files, giving path:line: text for each match. Use it to find where something is. Obeys .gitignore and skips binary files. Up to 500 characters a line and 50 KiB. Example: {"pattern":"fn \\w+_test","glob":"*.rs"}
#[tool(needs = ["read:*", "env:HOME"])]
fn grep(args: Args) -> Result<String> {
    let pattern = if args.literal.unwrap_or(false) {
        regex_syntax::escape(&args.pattern)
    } else {
        args.pattern.clone()
    };
    let mut patterns = vec![in_either_composition(&pattern), pattern];
    patterns.dedup();
    let matcher = RegexMatcherBuilder::new()
        .case_insensitive(args.ignore_case.unwrap_or(false))
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .build_many(&patterns)
        .map_err(|error| {
            anyhow!("{error}\nPatterns match within one line. Use literal=true for plain text.")
        })?;
    let root = Target::to_search(args.path.as_deref())?;
    let is_one_file = !root.metadata()?.is_dir();
    let glob = args.glob.as_deref().filter(|glob| !glob.is_empty());
    let is_exclusion = glob.is_some_and(|glob| glob.starts_with('!'));
    let glob =
        glob.map(|glob| Glob::new(glob.trim_start_matches('!'), &root.path, false)).transpose()?;
    let context = args.context.unwrap_or(0);
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .before_context(context)
        .after_context(context)
        .heap_limit(Some(MAX_LINE_BYTES))
        .build();

    let mut results = Results::new(&matcher, args.limit.unwrap_or(100));
    let (mut unreadable, mut other_encoding, mut binary) = (Vec::new(), Vec::new(), Vec::new());
    for entry in walk(&root.path, None) {
        let Ok(entry) = entry.map_err(|name| unreadable.push(name)) else { continue };
        let path = entry.path();
        // Excluding a directory excludes what is in it.
        let is_excluded = |glob: &Glob| match is_exclusion {
            true => path.ancestors().take(entry.depth()).any(|part| glob.matches(part)),
            false => !glob.matches(path),
        };
        if !is_one_file
            && (!entry.file_type().is_some_and(|kind| kind.is_file())
                || glob.as_ref().is_some_and(is_excluded))
        {
            continue;
        }
        let found_before = results.start(path);
        let mut searched = searcher.search_path(&matcher, path, &mut results);
        if let Some(lines) = results.bare_cr_lines.take() {
            searched = searcher.search_slice(&matcher, &lines, &mut results);
        }
        match searched {
            Err(error) if is_one_file => return Err(root.explain(error)),
            Err(_) => unreadable.push(show(path).into_owned()),
            Ok(()) if results.is_binary && (is_one_file || results.found > found_before) => {
                results.listing.note(format!(
                    "{} has NUL bytes, so it was not searched to its end.",
                    show(path)
                ));
            }
            Ok(())
                if !results.is_binary && !args.pattern.is_ascii() && has_other_encoding(path) =>
            {
                other_encoding.push(show(path).into_owned())
            }
            Ok(()) if results.is_binary => binary.push(show(path).into_owned()),
            Ok(()) => {}
        }
        if results.is_full {
            break;
        }
    }
    if results.found == 0 {
        note_if_all_ignored(&root.path, &mut results.listing);
        results.listing.note_some("Skipped for their NUL bytes", &binary);
    }
    results.listing.note_some("Could not be read", &unreadable);
    results.listing.note_some("Not UTF-8, so only ASCII text can match in", &other_encoding);
    Ok(results.listing.finish("No matches."))
}

/// Lets `é` also match `e` with a combining accent, as some systems save it. A class holds single
/// characters, so all that could be inside one is left alone.
fn in_either_composition(pattern: &str) -> String {
    let either = |text: &str| -> String {
        let forms = text.nfc().map(|c| (c, [c].into_iter().nfd().collect::<String>()));
        forms
            .map(
                |(c, parts)| {
                    if parts.chars().count() > 1 { format!("(?:{c}|{parts})") } else { c.into() }
                },
            )
            .collect()
    };
    match (pattern.find('['), pattern.rfind(']')) {
        (Some(open), Some(close)) if open < close => {
            either(&pattern[..open]) + &pattern[open..close] + &either(&pattern[close..])
        }
        _ => either(pattern),
    }
}

fn has_other_encoding(path: &Path) -> bool {
    let mut sample = Vec::new();
    let is_read = File::open(path)
        .and_then(|file| file.take(ENCODING_SAMPLE_BYTES).read_to_end(&mut sample))
        .is_ok();
    let is_utf16 = matches!(sample[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    is_read && !is_utf16 && str::from_utf8(&sample).is_err_and(|error| error.error_len().is_some())
}

struct Results<'a> {
    matcher: &'a RegexMatcher,
    listing: Listing,
    limit: usize,
    found: usize,
    is_full: bool,
    /// The file being searched.
    name: String,
    is_binary: bool,
    /// The file again with LF, if it matched as one line because its lines end in a bare CR.
    bare_cr_lines: Option<Vec<u8>>,
}

impl<'a> Results<'a> {
    fn new(matcher: &'a RegexMatcher, limit: usize) -> Self {
        Self {
            matcher,
            listing: Listing::default(),
            limit,
            found: 0,
            is_full: false,
            name: String::new(),
            is_binary: false,
            bare_cr_lines: None,
        }
    }

    /// Turns to the next file, and returns the count of matches so far.
    fn start(&mut self, path: &Path) -> usize {
        (self.name, self.is_binary) = (show(path).into_owned(), false);
        self.found
    }

    fn push(&mut self, separator: char, number: Option<u64>, line: &[u8]) -> bool {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let text = self.shorten(line.strip_suffix(b"\r").unwrap_or(line));
        self.is_full = !self.listing.push(&format!(
            "{}{separator}{}{separator} {text}",
            self.name,
            number.unwrap_or(0)
        ));
        !self.is_full
    }

    /// A long line is shown from just before its match.
    fn shorten(&mut self, line: &[u8]) -> String {
        // No character has more than four bytes.
        let window = |start: usize| {
            String::from_utf8_lossy(&line[start..line.len().min(start + 4 * MAX_LINE_CHARS + 4)])
        };
        if window(0).chars().count() <= MAX_LINE_CHARS {
            return window(0).into_owned();
        }
        self.listing.note(format!("Lines are cut to {MAX_LINE_CHARS} characters, at each …."));
        let lead = self
            .matcher
            .find(line)
            .ok()
            .flatten()
            .map_or(0, |found| found.start().saturating_sub(LEAD_BYTES));
        let start = (lead..line.len()).find(|&at| line[at] & 0xc0 != 0x80).unwrap_or(lead);
        let text = window(start);
        let end = if text.chars().count() > MAX_LINE_CHARS { "…" } else { "" };
        format!("{}{text:.MAX_LINE_CHARS$}{end}", if start > 0 { "…" } else { "" })
    }
}

impl Sink for Results<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if found.line_number() == Some(1) && has_bare_crs(found.bytes()) {
            self.bare_cr_lines = Some(Unified::new(found.bytes()).text);
            return Ok(false);
        }
        // Only a match past the limit shows that something was left out.
        if self.found == self.limit {
            self.listing.note_limit(self.limit, "matches");
            self.is_full = true;
            return Ok(false);
        }
        self.found += 1;
        Ok(self.push(':', found.line_number(), found.bytes()))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let leads_to_unshown_match =
            self.found == self.limit && *context.kind() == SinkContextKind::Before;
        Ok(leads_to_unshown_match || self.push('-', context.line_number(), context.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}
