//! Searching one file, in whatever encoding it is.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use mortise_sdk::process::Filter;
use mortise_text::{Document, Encoding, UTF_8, decode_declared, foreign_encoding, is_plain};

use super::blocks::Blocks;
use super::matches::FileSink;
use super::mixed::Mixed;
use super::pattern::Pattern;
use super::report::{Line, Remark, Searched};
use super::until_nul::{BINARY_SAMPLE_BYTES, UntilNul};
use crate::listing::{Quota, show};

/// A file with a longer line is reported as unread.
const MAX_LINE_BYTES: usize = 128 << 20;

pub struct Search<'a> {
    pattern: &'a Pattern,
    searcher: Searcher,
    pub quota: Quota,
    /// Parsing is slow, so a walk does it only for the documents that a glob picks.
    pub parses_documents: bool,
    /// Those of the file at hand.
    lines: Vec<Line>,
    buffer: Vec<u8>,
}

/// What there is to say of a file besides its lines.
type Outcome = io::Result<Option<Remark>>;

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Pattern, context: usize, limit: usize) -> Self {
        Self {
            pattern,
            searcher: SearcherBuilder::new()
                .before_context(context)
                .after_context(context)
                .heap_limit(Some(MAX_LINE_BYTES))
                .build(),
            quota: Quota::new(limit),
            parses_documents: false,
            lines: Vec::new(),
            buffer: Vec::new(),
        }
    }

    /// Searches a file that a walk found. Without its `contents`, this opens it.
    pub fn walked_file(&mut self, path: &str, contents: Option<&[u8]>) -> Option<Searched> {
        let remark = self.any_file(path, contents).unwrap_or(Some(Remark::Unreadable));
        (remark.is_some() || !self.lines.is_empty()).then(|| self.searched(path, remark))
    }

    /// Searches the one file that the model asked for. A PDF or spreadsheet has the lines that `read`
    /// shows. A notebook keeps those of its JSON, which `edit` works on.
    pub fn named_file(&mut self, path: &str) -> io::Result<Searched> {
        let remark = match open(path)? {
            (true, mut bytes) => self.document(path, &mut bytes)?,
            (false, mut bytes) => self.stream(path, &mut bytes)?,
        };
        Ok(self.searched(path, remark))
    }

    /// Searches whole lines of UTF-8 from the middle of a file, and numbers them from 1.
    pub fn block(&mut self, path: &str, block: &[u8]) -> io::Result<Vec<Line>> {
        if self.pattern.rules_out(block) {
            return Ok(Vec::new());
        }
        let name = show(path);
        let mut sink = FileSink::new(self.pattern, &mut self.quota, &name);
        sink.is_from_start = false;
        self.searcher.search_slice(self.pattern, block, &mut sink)?;
        Ok(sink.lines)
    }

    fn searched(&mut self, path: &str, remark: Option<Remark>) -> Searched {
        Searched { name: show(path).into_owned(), lines: std::mem::take(&mut self.lines), remark }
    }

    fn any_file(&mut self, path: &str, contents: Option<&[u8]>) -> Outcome {
        if Document::is_binary_name(Path::new(path))
            && let (true, mut bytes) = open(path)?
        {
            return match self.parses_documents {
                true => self.document(path, &mut bytes),
                false => Ok(Some(Remark::UnparsedDocument)),
            };
        }
        match contents {
            Some(bytes) => self.whole(path, bytes),
            None => self.large(path),
        }
    }

    fn whole(&mut self, path: &str, bytes: &[u8]) -> Outcome {
        let pattern = self.pattern;
        // Most files end here, with no look at their encoding.
        if Encoding::for_bom(bytes).is_none() && pattern.rules_out(bytes) {
            return Ok(starts_as_binary(bytes).then_some(Remark::Binary));
        }
        let is_plain = is_plain(bytes);
        let encoding = if is_plain { None } else { foreign_encoding(bytes) };
        if let Some(encoding) = encoding.filter(|it| self.could_hide_matches(it)) {
            return self.mixed(path, bytes, encoding);
        }
        let detection = if is_plain { BinaryDetection::none() } else { BinaryDetection::quit(0) };
        self.searcher.set_binary_detection(detection);
        let decoded = encoding.map(|encoding| decode_declared(bytes, Some(encoding)).text);
        let text = decoded.as_deref().map_or(bytes, str::as_bytes);
        self.search(path, |searcher, sink| {
            searcher.search_slice(pattern, text, sink)?;
            Ok(encoding.unwrap_or(UTF_8))
        })
    }

    /// Most files have no match, and need no count of their lines or look at their encoding.
    fn large(&mut self, path: &str) -> Outcome {
        let mut file = File::open(path)?;
        let mut blocks = Blocks::new(&mut file, &mut self.buffer);
        let mut is_first = true;
        while let Ok(block) = blocks.next() {
            if block.is_empty() {
                return Ok(None);
            }
            let is_odd =
                is_first && (Encoding::for_bom(block).is_some() || starts_as_binary(block));
            if is_odd || !self.pattern.rules_out(block) {
                break;
            }
            is_first = false;
        }
        file.rewind()?;
        self.stream(path, &mut file)
    }

    fn stream(&mut self, path: &str, source: &mut dyn Read) -> Outcome {
        let pattern = self.pattern;
        self.searcher.set_binary_detection(BinaryDetection::none());
        self.search(path, |searcher, sink| {
            let mut text = UntilNul::new(source);
            searcher.search_reader(pattern, &mut text, &mut *sink)?;
            sink.is_binary = text.has_met_nul;
            Ok(text.reader.encoding())
        })
    }

    fn document(&mut self, path: &str, bytes: &mut dyn Read) -> Outcome {
        self.stream(path, &mut Filter::start(Document::COMMAND, bytes).map_err(io::Error::other)?)
    }

    /// `run` gives the encoding that it found the file to be in.
    fn search(
        &mut self,
        path: &str,
        run: impl FnOnce(&mut Searcher, &mut FileSink) -> io::Result<&'static Encoding>,
    ) -> Outcome {
        let unspent = self.quota.clone();
        let mut sink = FileSink::new(self.pattern, &mut self.quota, &show(path));
        let mut encoding = run(&mut self.searcher, &mut sink);
        if let Some(lines) = sink.bare_cr_lines.take() {
            encoding = self.searcher.search_slice(self.pattern, &lines, &mut sink).and(encoding);
        }
        let remark = sink.is_binary.then_some(Remark::Binary);
        self.lines = sink.lines;
        let encoding = encoding?;
        // A stream's encoding is known only once it has been read.
        if self.could_hide_matches(encoding) {
            self.quota = unspent;
            return self.mixed(path, File::open(path)?, encoding);
        }
        Ok(remark.or_else(|| self.foreign(encoding)))
    }

    /// Decoding a legacy file garbles any lines of UTF-8, but not their ASCII.
    fn could_hide_matches(&self, encoding: &'static Encoding) -> bool {
        encoding != UTF_8 && encoding.is_ascii_compatible() && !self.pattern.is_ascii
    }

    fn mixed(&mut self, path: &str, source: impl Read, encoding: &'static Encoding) -> Outcome {
        let remark = self.stream(path, &mut Mixed::new(source, encoding, self.pattern))?;
        Ok(remark.or_else(|| self.foreign(encoding)))
    }

    fn foreign(&self, encoding: &'static Encoding) -> Option<Remark> {
        let is_foreign = encoding != UTF_8 && !self.lines.is_empty();
        is_foreign.then(|| Remark::Encoding(encoding.name().into()))
    }
}

fn starts_as_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(BINARY_SAMPLE_BYTES)]).is_some()
}

/// Whether the file starts as a PDF or workbook does, and all of its bytes.
pub fn open(path: &str) -> io::Result<(bool, impl Read + use<>)> {
    let mut file = File::open(path)?;
    let mut head = Vec::new();
    file.by_ref().take(64).read_to_end(&mut head)?;
    Ok((Document::starting(&head).is_some(), io::Cursor::new(head).chain(file)))
}
