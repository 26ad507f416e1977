//! Searching one file after another, and saying which could not be searched in full.

use std::fs::File;
use std::io::{self, Read};

use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};

use super::Args;
use super::matches::{FileSink, Matches};
use super::pattern::Pattern;
use crate::listing::{Listing, limit_or, show};

/// A file with a longer line is reported as unread.
const MAX_LINE_BYTES: usize = 128 << 20;

/// How much of a file tells its encoding.
const SAMPLE_BYTES: usize = 64 << 10;

pub struct Search<'a> {
    pattern: &'a Pattern,
    searcher: Searcher,
    matches: Matches<'a>,
    is_pattern_ascii: bool,
    binary: Vec<String>,
    other_encoding: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Pattern, args: &Args) -> Self {
        let context = args.context.unwrap_or(0);
        Self {
            pattern,
            searcher: SearcherBuilder::new()
                .binary_detection(BinaryDetection::quit(0))
                .before_context(context)
                .after_context(context)
                .heap_limit(Some(MAX_LINE_BYTES))
                .build(),
            matches: Matches::new(pattern, limit_or(args.limit, 100)),
            is_pattern_ascii: args.pattern.is_ascii(),
            binary: Vec::new(),
            other_encoding: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.matches.is_full
    }

    /// Searches a file that a walk found. Without its `contents`, this opens it.
    pub fn file(&mut self, path: &str, contents: Option<&[u8]>) -> io::Result<()> {
        let (pattern, found_before) = (self.pattern, self.matches.found);
        let mut sink = FileSink::new(&mut self.matches, path);
        match contents {
            Some(bytes) => self.searcher.search_slice(pattern, bytes, &mut sink)?,
            None => self.searcher.search_path(pattern, path, &mut sink)?,
        }
        if let Some(lines) = sink.bare_cr_lines.take() {
            self.searcher.search_slice(pattern, &lines, &mut sink)?;
        }

        if !sink.is_binary {
            if !self.is_pattern_ascii && has_other_encoding(path, contents) {
                self.other_encoding.push(show(path).into_owned());
            }
        } else if self.matches.found > found_before {
            self.note_cut_short(&show(path));
        } else {
            self.binary.push(show(path).into_owned());
        }
        Ok(())
    }

    /// Searches the one file that the model asked for.
    pub fn named_file(&mut self, path: &str) -> io::Result<()> {
        self.file(path, None)?;
        if let Some(name) = self.binary.pop() {
            self.note_cut_short(&name);
        }
        Ok(())
    }

    pub fn finish(self, unreadable: &[String]) -> Listing {
        let mut listing = self.matches.listing;
        if self.matches.found == 0 {
            listing.note_some("Skipped for their NUL bytes", &self.binary);
        }
        listing.note_some("Could not be read", unreadable);
        listing.note_some("Not UTF-8, so only ASCII text can match in", &self.other_encoding);
        listing
    }

    fn note_cut_short(&mut self, name: &str) {
        let note = format!("{name} has NUL bytes, so it was not searched to its end.");
        self.matches.listing.note(note);
    }
}

fn has_other_encoding(path: &str, contents: Option<&[u8]>) -> bool {
    let mut start = Vec::new();
    let sample = contents.unwrap_or_else(|| {
        _ = File::open(path)
            .and_then(|file| file.take(SAMPLE_BYTES as u64).read_to_end(&mut start));
        &start
    });
    let is_utf16 = matches!(sample, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    !is_utf16 && str::from_utf8(sample).is_err_and(|error| error.error_len().is_some())
}
