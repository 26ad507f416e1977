//! Tells binary data from text, and stands one note for each run of it.

use std::ops::Range;

use super::rows::Rows;

/// Binary data has at least one stray byte in this many. Names that are parted by NULs have fewer.
const BYTES_PER_STRAY: usize = 5;

/// Data holds a little text by chance. A run is over after a whole line of this length, the end of
/// a line of that length, or this much in all.
const WHOLE_LINE_BYTES: usize = 5;
const LINE_END_BYTES: usize = 16;
const MAX_PAUSE_BYTES: usize = 1024;

/// A control character that means nothing to a terminal.
pub(super) fn is_odd(byte: u8) -> bool {
    matches!(byte, 0x00..=0x06 | 0x10..=0x1a | 0x1c..=0x1f)
}

/// The part of `line` that is binary data. In a run of that, any stray byte continues it.
pub(super) fn find(line: &[u8], is_in_run: bool) -> Option<Range<usize>> {
    let mut data: Option<Range<usize>> = None;
    let mut strays = 0;
    let mut is_invalid = false;
    let mut note = |at: usize, length: usize| {
        data.get_or_insert(at..at).end = at + length;
        strays += length;
    };
    let mut start = 0;
    for chunk in line.utf8_chunks() {
        for (at, c) in chunk.valid().char_indices() {
            // Live output has been made into text already.
            let was_invalid = c == char::REPLACEMENT_CHARACTER;
            if was_invalid || u8::try_from(c).is_ok_and(is_odd) {
                note(start + at, c.len_utf8());
                is_invalid |= was_invalid;
            }
        }
        start += chunk.valid().len();
        if !chunk.invalid().is_empty() {
            note(start, chunk.invalid().len());
            is_invalid = true;
        }
        start += chunk.invalid().len();
    }
    let is_binary = || {
        strays * BYTES_PER_STRAY >= line.len()
            && line.iter().copied().any(is_odd)
            && (is_invalid || line.windows(3).any(|bytes| bytes == [0; 3]))
    };
    data.filter(|_| is_in_run || is_binary())
}

#[derive(Default)]
pub(super) struct Run {
    /// Where its note starts.
    start: Option<usize>,
    bytes: u64,
    /// The text that has come since, and is part of the run if more data follows.
    pause: usize,
}

impl Run {
    pub fn extend(&mut self, data: &[u8], rows: &mut Rows) {
        let replaced = data.windows(3).filter(|bytes| *bytes == "\u{fffd}".as_bytes()).count();
        self.bytes += (std::mem::take(&mut self.pause) + data.len() - 2 * replaced) as u64;
        let start = *self.start.get_or_insert(rows.text().len());
        rows.pin(start, &format!("[binary data, about {}]", super::size(self.bytes)));
    }

    pub fn is_ended_by(&mut self, text: &[u8], is_whole_line: bool) -> bool {
        self.pause += text.len();
        let least = if is_whole_line { WHOLE_LINE_BYTES } else { LINE_END_BYTES };
        self.pause > MAX_PAUSE_BYTES || (text.ends_with(b"\n") && text.len() > least)
    }
}
