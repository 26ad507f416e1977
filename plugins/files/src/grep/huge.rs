//! Searching one huge file on every core.
//!
//! Only the usual case is taken: UTF-8 with no NUL and no very long line. Any other file is left to
//! one instance, which reads it from the start.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::ops::Range;

use mortise_sdk::Result;
use mortise_sdk::crew::{self, Shift};
use mortise_text::{Encoding, is_plain};
use serde::{Deserialize, Serialize};

use super::blocks::Blocks;
use super::report::{Line, Searched};
use super::search::{Search, open};
use crate::listing::show;

/// Less is searched before a helper is ready.
pub const MIN_SHARED_BYTES: u64 = 4 << 20;

/// What was found in the lines that start within a range of bytes.
#[derive(Default, Serialize, Deserialize)]
struct Found {
    /// Numbered from the first of those.
    lines: Vec<Line>,
    line_count: u64,
}

/// `None` if it is not the usual case. The search must want no context, which would cross the blocks.
pub fn search(search: &mut Search, path: &str, size: u64) -> Result<Option<Searched>> {
    if !matches!(open(path), Ok((false, _))) {
        return Ok(None);
    }
    let mut buffer = Vec::new();
    // The last range has no end, since the file may grow.
    let ranges = crew::run(0..u64::MAX, |range, shift| {
        search.quota.renew();
        let found = search_range(search, path, size, range, &mut buffer, shift).ok();
        if found.is_none() || search.quota.is_spent() {
            shift.make_last();
        }
        found
    })?;
    search.quota.renew();

    let mut all = Found::default();
    for found in ranges {
        let Some(Found { lines, line_count }) = found else { return Ok(None) };
        all.add(lines, line_count);
    }
    Ok(Some(Searched { name: show(path).into_owned(), lines: all.lines, remark: None }))
}

fn search_range(
    search: &mut Search,
    path: &str,
    size: u64,
    mut range: Range<u64>,
    buffer: &mut Vec<u8>,
    shift: &mut Shift<Range<u64>>,
) -> io::Result<Found> {
    let mut file = File::open(path)?;
    // The line that holds the byte before the range belongs to the range before.
    let mut position = file.seek(SeekFrom::Start(range.start.saturating_sub(1)))?;
    let mut blocks = Blocks::new(file, buffer);
    let mut found = Found::default();
    loop {
        let block = blocks.next()?;
        let line_at = |offset: u64| first_line_from(block, offset.saturating_sub(position));
        let lines = &block[line_at(range.start)..line_at(range.end)];
        if !is_usual(lines) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let line_count = memchr::memchr_iter(b'\n', lines).count() as u64;
        found.add(search.block(path, lines)?, line_count);
        position += block.len() as u64;

        let split = || {
            let left = range.end.min(size).checked_sub(position)?;
            let middle = (left >= MIN_SHARED_BYTES).then_some(position + left / 2)?;
            Some(middle..std::mem::replace(&mut range.end, middle))
        };
        let is_wanted = !search.quota.is_spent() && shift.check_in(split);
        if !is_wanted || block.is_empty() || position >= range.end {
            return Ok(found);
        }
    }
}

/// Where the first line starts that does so at `offset` or later.
fn first_line_from(block: &[u8], offset: u64) -> usize {
    let Some(before) = offset.checked_sub(1) else { return 0 };
    let before = before.min(block.len() as u64) as usize;
    memchr::memchr(b'\n', &block[before..]).map_or(block.len(), |at| before + at + 1)
}

fn is_usual(lines: &[u8]) -> bool {
    is_plain(lines)
        || (Encoding::utf8_valid_up_to(lines) == lines.len()
            && memchr::memchr(0, lines).is_none()
            && Encoding::for_bom(lines).is_none())
}

impl Found {
    fn add(&mut self, mut lines: Vec<Line>, line_count: u64) {
        lines.iter_mut().for_each(|Line(_, number, ..)| *number += self.line_count);
        self.lines.append(&mut lines);
        self.line_count += line_count;
    }
}
