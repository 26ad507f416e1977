//! Gathering the lines that a search could show.

use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use mortise_sdk::tools::is_nested;

use super::pattern::Pattern;
use super::report::{Line, MAX_LINE_CHARS, Role};
use crate::line_breaks::{Unified, has_bare_crs};
use crate::listing::Quota;

/// How much of a long line to show before its match.
const LEAD_BYTES: usize = 100;

/// Takes one file's lines.
pub struct FileSink<'a> {
    pattern: &'a Pattern,
    quota: &'a mut Quota,
    /// Of the file's name, which starts each line.
    name_bytes: usize,
    pub lines: Vec<Line>,
    pub is_binary: bool,
    /// Whether the text that is searched starts where the file does.
    pub is_from_start: bool,
    /// The file again with LF, if it matched as one line because its lines end in a bare CR.
    pub bare_cr_lines: Option<Vec<u8>>,
}

impl<'a> FileSink<'a> {
    pub fn new(pattern: &'a Pattern, quota: &'a mut Quota, name: &str) -> Self {
        Self {
            pattern,
            quota,
            name_bytes: name.len(),
            lines: Vec::new(),
            is_binary: false,
            is_from_start: true,
            bare_cr_lines: None,
        }
    }

    fn push(&mut self, role: Role, number: Option<u64>, line: &[u8]) -> bool {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let (text, is_cut) = self.shorten(line.strip_suffix(b"\r").unwrap_or(line));
        self.quota.spend(usize::from(role == Role::Match), self.name_bytes + text.len() + 4);
        self.lines.push(Line(role, number.unwrap_or(0), text, is_cut));
        !self.quota.is_spent()
    }

    /// A model is shown a long line from just before its match. Also says whether it was cut.
    fn shorten(&self, line: &[u8]) -> (String, bool) {
        // No character has more than four bytes.
        let window = |start: usize| {
            String::from_utf8_lossy(&line[start..line.len().min(start + 4 * MAX_LINE_CHARS + 4)])
        };
        if line.len() <= MAX_LINE_CHARS
            || window(0).chars().count() <= MAX_LINE_CHARS
            || is_nested()
        {
            return (String::from_utf8_lossy(line).into_owned(), false);
        }
        let found = self.pattern.find(line).ok().flatten();
        let lead = found.map_or(0, |found| found.start().saturating_sub(LEAD_BYTES));
        let start = (lead..line.len()).find(|&at| line[at] & 0xc0 != 0x80).unwrap_or(lead);
        let text = window(start);
        let end = if text.chars().count() > MAX_LINE_CHARS { "…" } else { "" };
        (format!("{}{text:.MAX_LINE_CHARS$}{end}", if start > 0 { "…" } else { "" }), true)
    }
}

impl Sink for FileSink<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        if self.is_from_start && found.line_number() == Some(1) && has_bare_crs(found.bytes()) {
            self.bare_cr_lines = Some(Unified::new(found.bytes()).text);
            return Ok(false);
        }
        Ok(self.push(Role::Match, found.line_number(), found.bytes()))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let role =
            if *context.kind() == SinkContextKind::Before { Role::Before } else { Role::After };
        Ok(self.push(role, context.line_number(), context.bytes()))
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}
