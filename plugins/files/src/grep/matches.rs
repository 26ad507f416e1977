//! The lines that a search shows.

use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use mortise_sdk::tools::is_nested;

use super::pattern::Pattern;
use crate::line_breaks::{Unified, has_bare_crs};
use crate::listing::{Listing, show};

const MAX_LINE_CHARS: usize = 500;
/// How much of a long line to show before its match.
const LEAD_BYTES: usize = 100;

pub struct Matches<'a> {
    pattern: &'a Pattern,
    limit: usize,
    pub listing: Listing,
    pub found: usize,
    pub is_full: bool,
}

impl<'a> Matches<'a> {
    pub fn new(pattern: &'a Pattern, limit: usize) -> Self {
        Self { pattern, limit, listing: Listing::new(), found: 0, is_full: false }
    }

    fn push(&mut self, path: &str, separator: char, number: Option<u64>, line: &[u8]) -> bool {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let text = self.shorten(line.strip_suffix(b"\r").unwrap_or(line));
        let (name, number) = (show(path), number.unwrap_or(0));
        self.is_full = !self.listing.push(&format!("{name}{separator}{number}{separator} {text}"));
        !self.is_full
    }

    /// A model is shown a long line from just before its match.
    fn shorten(&mut self, line: &[u8]) -> String {
        // No character has more than four bytes.
        let window = |start: usize| {
            String::from_utf8_lossy(&line[start..line.len().min(start + 4 * MAX_LINE_CHARS + 4)])
        };
        if window(0).chars().count() <= MAX_LINE_CHARS {
            return window(0).into_owned();
        }
        if is_nested() {
            return String::from_utf8_lossy(line).into_owned();
        }
        self.listing.note(format!("Lines are cut to {MAX_LINE_CHARS} characters, at each …."));
        let lead = self
            .pattern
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

/// Adds one file's lines to the matches.
pub struct FileSink<'a, 'pattern> {
    matches: &'a mut Matches<'pattern>,
    path: &'a str,
    pub is_binary: bool,
    /// The file again with LF, if it matched as one line because its lines end in a bare CR.
    pub bare_cr_lines: Option<Vec<u8>>,
}

impl<'a, 'pattern> FileSink<'a, 'pattern> {
    pub fn new(matches: &'a mut Matches<'pattern>, path: &'a str) -> Self {
        Self { matches, path, is_binary: false, bare_cr_lines: None }
    }
}

impl Sink for FileSink<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if found.line_number() == Some(1) && has_bare_crs(found.bytes()) {
            self.bare_cr_lines = Some(Unified::new(found.bytes()).text);
            return Ok(false);
        }
        let matches = &mut *self.matches;
        // Only a match past the limit shows that something was left out.
        if matches.found == matches.limit {
            matches.listing.note_limit(matches.limit, "matches");
            matches.is_full = true;
            return Ok(false);
        }
        matches.found += 1;
        Ok(matches.push(self.path, ':', found.line_number(), found.bytes()))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let matches = &mut *self.matches;
        let leads_to_unshown_match =
            matches.found == matches.limit && *context.kind() == SinkContextKind::Before;
        Ok(leads_to_unshown_match
            || matches.push(self.path, '-', context.line_number(), context.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}
