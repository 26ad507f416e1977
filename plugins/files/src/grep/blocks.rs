//! Reading a file as blocks of whole lines.

use std::io::{self, Read};

/// Small enough to stay in the processor's cache from the read to the search.
const BLOCK_BYTES: usize = 128 << 10;

pub struct Blocks<'a, R> {
    source: R,
    buffer: &'a mut [u8],
    /// The start of a line that the last block left over.
    rest: std::ops::Range<usize>,
}

impl<'a, R: Read> Blocks<'a, R> {
    /// The `buffer` is lent, so that one serves many files.
    pub fn new(source: R, buffer: &'a mut Vec<u8>) -> Self {
        buffer.resize(BLOCK_BYTES, 0);
        Self { source, buffer, rest: 0..0 }
    }

    /// Empty at the end. Fails at a line that is longer than a block.
    pub fn next(&mut self) -> io::Result<&[u8]> {
        self.buffer.copy_within(self.rest.clone(), 0);
        let mut filled = self.rest.len();
        while filled < self.buffer.len() {
            let count = self.source.read(&mut self.buffer[filled..])?;
            let last_break = memchr::memrchr(b'\n', &self.buffer[filled..filled + count]);
            let end = last_break.map(|at| filled + at + 1).or((count == 0).then_some(filled));
            filled += count;
            if let Some(end) = end {
                self.rest = end..filled;
                return Ok(&self.buffer[..end]);
            }
        }
        Err(io::Error::other("a line is longer than a block"))
    }
}
