//! Searching one file after another, and saying which could not be searched in full.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use mortise_sdk::process::Filter;
use mortise_text::{
    Document, Encoding, Reader, UTF_8, decode_declared, foreign_encoding, is_plain,
};

use super::Args;
use super::matches::{FileSink, Matches};
use super::pattern::Pattern;
use super::until_nul::UntilNul;
use crate::listing::{Listing, limit_or, show};

/// A file with a longer line is reported as unread.
const MAX_LINE_BYTES: usize = 128 << 20;

/// As far as the searcher looks for a NUL in a file that it has whole, before any match.
const BINARY_SAMPLE_BYTES: usize = 64 << 10;

pub struct Search<'a> {
    pattern: &'a Pattern,
    searcher: Searcher,
    matches: Matches<'a>,
    binary: Vec<String>,
    /// Parsing is slow, so a walk does it only for the documents that a glob picks.
    pub parses_documents: bool,
    unparsed: Vec<String>,
    /// The files with matches that are not UTF-8, each with its encoding.
    other_encoding: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Pattern, args: &Args) -> Self {
        let context = args.context.unwrap_or(0);
        Self {
            pattern,
            searcher: SearcherBuilder::new()
                .before_context(context)
                .after_context(context)
                .heap_limit(Some(MAX_LINE_BYTES))
                .build(),
            matches: Matches::new(pattern, limit_or(args.limit, 100)),
            binary: Vec::new(),
            parses_documents: false,
            unparsed: Vec::new(),
            other_encoding: Vec::new(),
        }
    }

    pub fn is_full(&self) -> bool {
        self.matches.is_full
    }

    pub fn note(&mut self, note: String) {
        self.matches.listing.note(note);
    }

    /// Searches a file that a walk found. Without its `contents`, this opens it.
    pub fn file(&mut self, path: &str, contents: Option<&[u8]>) -> io::Result<()> {
        if Document::is_binary_name(Path::new(path))
            && let (true, mut bytes) = open(path)?
        {
            if self.parses_documents {
                return self.document(path, &mut bytes);
            }
            self.unparsed.push(show(path).into_owned());
            return Ok(());
        }
        let Some(bytes) = contents else { return self.stream(path, &mut File::open(path)?) };
        let pattern = self.pattern;
        // Most files end here, with no look at their encoding.
        if Encoding::for_bom(bytes).is_none() && pattern.rules_out(bytes) {
            if memchr::memchr(0, &bytes[..bytes.len().min(BINARY_SAMPLE_BYTES)]).is_some() {
                self.binary.push(show(path).into_owned());
            }
            return Ok(());
        }
        let is_plain = is_plain(bytes);
        let encoding = if is_plain { None } else { foreign_encoding(bytes) };
        let detection = if is_plain { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        self.searcher.set_binary_detection(detection);
        let decoded = encoding.map(|encoding| decode_declared(bytes, Some(encoding)).text);
        let text = decoded.as_deref().map_or(bytes, str::as_bytes);
        self.search(path, |searcher, sink| {
            searcher.search_slice(pattern, text, sink)?;
            Ok(encoding.unwrap_or(UTF_8))
        })
    }

    fn stream(&mut self, path: &str, source: &mut dyn Read) -> io::Result<()> {
        let pattern = self.pattern;
        self.searcher.set_binary_detection(BinaryDetection::none());
        self.search(path, |searcher, sink| {
            let mut text = UntilNul { reader: Reader::unchecked(source), has_met_nul: false };
            searcher.search_reader(pattern, &mut text, &mut *sink)?;
            sink.is_binary = text.has_met_nul;
            Ok(text.reader.encoding())
        })
    }

    /// `run` gives the encoding that it found the file to be in.
    fn search(
        &mut self,
        path: &str,
        run: impl FnOnce(&mut Searcher, &mut FileSink) -> io::Result<&'static Encoding>,
    ) -> io::Result<()> {
        let found_before = self.matches.found;
        let mut sink = FileSink::new(&mut self.matches, path);
        let encoding = run(&mut self.searcher, &mut sink)?;
        if let Some(lines) = sink.bare_cr_lines.take() {
            self.searcher.search_slice(self.pattern, &lines, &mut sink)?;
        }

        match (sink.is_binary, self.matches.found > found_before) {
            (true, true) => self.note_cut_short(&show(path)),
            (true, false) => self.binary.push(show(path).into_owned()),
            (false, true) if encoding != UTF_8 => {
                self.other_encoding.push(format!("{} ({})", show(path), encoding.name()));
            }
            (false, _) => {}
        }
        Ok(())
    }

    /// Searches the one file that the model asked for. A PDF or spreadsheet has the lines that `read`
    /// shows. A notebook keeps those of its JSON, which `edit` works on.
    pub fn named_file(&mut self, path: &str) -> io::Result<()> {
        match open(path)? {
            (true, mut bytes) => self.document(path, &mut bytes)?,
            (false, mut bytes) => self.stream(path, &mut bytes)?,
        }
        if let Some(name) = self.binary.pop() {
            self.note_cut_short(&name);
        }
        Ok(())
    }

    fn document(&mut self, path: &str, bytes: &mut dyn Read) -> io::Result<()> {
        self.stream(path, &mut Filter::start(Document::COMMAND, bytes).map_err(io::Error::other)?)
    }

    pub fn finish(self, unreadable: &[String]) -> Listing {
        let mut listing = self.matches.listing;
        if self.matches.found == 0 {
            listing.note_some("Skipped for their NUL bytes", &self.binary);
        }
        listing
            .note_some("Documents are searched only by path or glob, so not these", &self.unparsed);
        listing.note_some("Could not be read", unreadable);
        listing.note_some("Not UTF-8", &self.other_encoding);
        listing
    }

    fn note_cut_short(&mut self, name: &str) {
        let note = format!("{name} has NUL bytes, so it was not searched to its end.");
        self.matches.listing.note(note);
    }
}

/// Whether the file starts as a PDF or workbook does, and all of its bytes.
fn open(path: &str) -> io::Result<(bool, impl Read + use<>)> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    file.by_ref().take(64).read_to_end(&mut head)?;
    Ok((Document::starting(&head).is_some(), io::Cursor::new(head).chain(file)))
}
