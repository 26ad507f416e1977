//! CSV and its kin.

use std::fs::File;
use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::{Decoding, Sheet, Text, Visit, text};
use crate::layout::usual;
use crate::row::{Cell, MAX_ROW_BYTES, Row, too_long};

/// A tie goes to the first, since a value is least likely to hold that one.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const SAMPLE_BYTES: u64 = 256 << 10;
const SAMPLE_ROWS: usize = 200;
const BUFFER_BYTES: usize = 64 << 10;

/// A last line, added to every file. The parser takes a quote that is never closed in silence, and
/// then swallows this too.
const END: &str = "\u{1}end\u{1}";

pub(crate) struct Delimited<'a> {
    file: &'a File,
    separator: u8,
    /// Tab-separated files come both ways: with quotes around values, and with quotes as text.
    has_quoting: bool,
    /// The first line only tells Excel the separator.
    has_hint: bool,
    decoding: Decoding,
}

impl<'a> Delimited<'a> {
    pub(crate) fn new(file: &'a File) -> Result<Self> {
        let mut sample = Vec::new();
        Lines::new(text(file)?).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        let hint = match sample.strip_prefix(b"\"").unwrap_or(&sample) {
            [b's', b'e', b'p', b'=', separator, b'\n' | b'"', ..] => Some(*separator),
            _ => None,
        };
        let separator = hint.unwrap_or_else(|| separator(&sample));
        let is_quoted_in_part = |field: &[u8]| match field {
            [b'"', rest @ .., last] => {
                *last != b'"' && rest.iter().filter(|&&it| it == b'"').count() % 2 == 1
            }
            _ => false,
        };
        let mut fields = sample.split(|&byte| byte == separator || byte == b'\n');
        let has_quoting = separator != b'\t' || !fields.any(is_quoted_in_part);
        let decoding = Decoding::default();
        Ok(Self { file, separator, has_quoting, has_hint: hint.is_some(), decoding })
    }

    pub(crate) fn has_tabs(&self) -> bool {
        self.separator == b'\t'
    }

    fn fill(&self, row: &mut Row, record: &StringRecord) -> Result<()> {
        let mut fields = record.iter();
        let mut column = 0;
        while let Some(field) = fields.next() {
            // After `, ` the parser takes a quote for text, and splits what is inside it.
            let opened = field.strip_prefix(" \"").filter(|_| self.has_quoting);
            let is_closing = |part: &str| part.ends_with('"');
            match opened.filter(|&it| is_closing(it) || fields.clone().take(64).any(is_closing)) {
                None => row.set(column, Cell::Text(field))?,
                Some(start) => {
                    let mut whole = start.to_owned();
                    while !is_closing(&whole) {
                        whole.push(self.separator.into());
                        whole += fields.next().unwrap_or("\"");
                    }
                    whole.pop();
                    row.set(column, Cell::Text(&whole.replace("\"\"", "\"")))?;
                }
            }
            column += 1;
        }
        row.fields = Some(column);
        Ok(())
    }
}

impl Sheet for Delimited<'_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let source = Lines::new(text(self.file)?).chain(io::Cursor::new(format!("\n{END}\n")));
        let mut reader = parser(self.separator)
            .quoting(self.has_quoting)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(source.take(0));
        let mut record = StringRecord::new();
        let mut row = Row::default();
        loop {
            let before = reader.position().line();
            reader.get_mut().set_limit((MAX_ROW_BYTES + BUFFER_BYTES) as u64);
            let read = reader.read_record(&mut record);
            ensure!(reader.get_ref().limit() > 0, too_long(before));
            if !read? || record.as_slice() == END {
                self.decoding = Decoding::of(&reader.get_ref().get_ref().get_ref().0.text);
                return Ok(());
            }
            let mut line = reader.position().line() - 1;
            if line != before {
                line = line.saturating_sub(record.as_slice().matches('\n').count() as u64);
                ensure!(
                    !record.as_slice().strip_suffix('\n').is_some_and(|it| it.ends_with(END)),
                    "a quote in the row at line {} is never closed. Close it, or double a quote that is part of the text",
                    line + 1
                );
                let holds_rows = |field: &str| field.contains('\n') && field.contains('\t');
                ensure!(
                    !(self.has_tabs() && record.iter().any(holds_rows)),
                    "the quote on line {line} takes in the rows after it"
                );
            }
            row.start(line);
            if !(self.has_hint && line == 1) {
                self.fill(&mut row, &record)?;
            }
            if visit(&row)?.is_break() {
                return Ok(());
            }
        }
    }

    fn description(&self) -> String {
        let separator = match self.separator {
            b',' => "commas".into(),
            b';' => "semicolons".into(),
            b'\t' => "tabs".into(),
            other => format!("`{}`", char::from(other)),
        };
        let quotes = if self.has_quoting { "" } else { ", with quotes as part of the text" };
        format!("{} text separated by {separator}{quotes}", self.decoding.encoding)
    }

    fn has_decimal_points(&self) -> bool {
        self.separator == b','
    }

    fn warning(&self) -> Option<String> {
        self.decoding.warning()
    }

    fn reconsider(&mut self) -> bool {
        self.has_tabs() && std::mem::take(&mut self.has_quoting)
    }
}

fn parser(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// The one that splits most rows alike.
fn separator(sample: &[u8]) -> u8 {
    let sample = sample.trim_ascii_end();
    let agreeing = |separator: u8| {
        let records = parser(separator).from_reader(sample).into_byte_records().flatten();
        let widths: Vec<_> = records.take(SAMPLE_ROWS).map(|record| record.len()).collect();
        let usual = usual(widths.clone());
        let split = widths.iter().filter(|&&width| width > 1).count();
        let alike = widths.iter().filter(|&&width| width == usual).count();
        if usual > 1 { split + alike } else { usize::from(widths.first() > Some(&1)) }
    };
    let scores = SEPARATORS.into_iter().rev().map(|separator| (agreeing(separator), separator));
    scores.filter(|&(score, _)| score > 0).max_by_key(|&(score, _)| score).map_or(b',', |it| it.1)
}

/// Gives every line break as LF, which alone the parser counts lines by.
struct Lines<'a> {
    text: Text<'a>,
    follows_cr: bool,
}

impl<'a> Lines<'a> {
    fn new(text: Text<'a>) -> Self {
        Self { text, follows_cr: false }
    }
}

impl Read for Lines<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written < out.len() {
            let next = self.text.fill_buf()?;
            let next = &next[..next.len().min(out.len() - written)];
            let taken = match next {
                [] => break,
                [b'\n', ..] if self.follows_cr => 1,
                [b'\r', ..] => {
                    out[written] = b'\n';
                    written += 1;
                    1
                }
                _ => {
                    let plain = memchr::memchr(b'\r', next).unwrap_or(next.len());
                    out[written..][..plain].copy_from_slice(&next[..plain]);
                    written += plain;
                    plain
                }
            };
            self.follows_cr = next[0] == b'\r';
            self.text.consume(taken);
        }
        Ok(written)
    }
}
