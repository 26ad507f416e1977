//! Models read and write LF. Files keep the line breaks that they have.

use std::ops::Range;
use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::document::{DIFF_TIME, MAX_DIFF_LINES};

/// A text with each CRLF as LF, and the way back to the original's offsets.
pub struct Unified {
    pub text: Vec<u8>,
    /// The offsets in `text` of the LFs that had a CR.
    shortened: Vec<usize>,
}

impl Unified {
    pub fn new(original: &[u8]) -> Self {
        let (mut text, mut shortened, mut copied) =
            (Vec::with_capacity(original.len()), Vec::new(), 0);
        for at in memchr::memmem::find_iter(original, b"\r\n") {
            text.extend_from_slice(&original[copied..at]);
            shortened.push(text.len());
            copied = at + 1;
        }
        text.extend_from_slice(&original[copied..]);
        if has_bare_crs(original) {
            text.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Self { text, shortened }
    }

    pub fn original_range(&self, range: &Range<usize>) -> Range<usize> {
        let original = |offset| offset + self.shortened.partition_point(|&at| at < offset);
        original(range.start)..original(range.end)
    }

    pub fn line_number(&self, offset: usize) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.text[..offset]).count()
    }
}

/// The bytes to put in place of `file[range]` so that it reads as `new`, whose lines end in LF.
/// A line that stays keeps its own break, and any other takes its neighbour's.
pub fn keep_line_breaks(file: &[u8], range: Range<usize>, new: &str) -> Vec<u8> {
    if has_bare_crs(file) {
        return new.replace('\n', "\r").into();
    }
    let old = &file[range.clone()];
    let crlfs = memchr::memmem::find_iter(old, b"\r\n").count();
    let breaks = memchr::memchr_iter(b'\n', old).count();
    if crlfs == 0
        || crlfs == breaks
        || breaks + memchr::memchr_iter(b'\n', new.as_bytes()).count() > MAX_DIFF_LINES
    {
        return new.replace('\n', line_break_near(file, range.start)).into();
    }

    fn lines(text: &[u8]) -> Vec<&[u8]> {
        text.split_inclusive(|&byte| byte == b'\n').collect()
    }
    let (old_lines, unified) = (lines(old), Unified::new(old));
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let deadline = Some(Instant::now() + DIFF_TIME);
    let (mut merged, mut offset) = (Vec::new(), range.start);
    for change in capture_diff_slices_deadline(
        Algorithm::Myers,
        &lines(&unified.text),
        &lines(new.as_bytes()),
        deadline,
    ) {
        let (tag, from, to) = change.as_tag_tuple();
        let replaced = old_lines[from].concat();
        match tag {
            DiffTag::Equal => merged.extend(&replaced),
            _ => merged.extend(
                new_lines[to].concat().replace('\n', line_break_near(file, offset)).bytes(),
            ),
        }
        offset += replaced.len();
    }
    merged
}

/// The break that ends the line at `offset`, or failing that the file's last.
fn line_break_near(file: &[u8], offset: usize) -> &'static str {
    let at = memchr::memchr(b'\n', &file[offset..])
        .map(|at| offset + at)
        .or_else(|| memchr::memrchr(b'\n', file));
    if at.is_some_and(|at| file[..at].ends_with(b"\r")) { "\r\n" } else { "\n" }
}

pub fn has_bare_crs(file: &[u8]) -> bool {
    memchr::memchr(b'\n', file).is_none() && memchr::memchr(b'\r', file).is_some()
}
