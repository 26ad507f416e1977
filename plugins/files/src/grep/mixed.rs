//! A file in a legacy encoding that may have lines of UTF-8, as a log that several programs wrote does.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use grep_matcher::Matcher;
use mortise_text::Encoding;

use super::pattern::Pattern;

const BATCH_BYTES: usize = 64 << 10;
/// A longer line is taken in pieces, since a crash can leave a log with a gigabyte of NULs.
const PIECE_BYTES: u64 = 16 << 20;

/// Gives UTF-8: each line decoded, unless it is UTF-8 already and matches only as that.
pub struct Mixed<'a, R> {
    source: BufReader<R>,
    encoding: &'static Encoding,
    pattern: &'a Pattern,
    batch: Cursor<Vec<u8>>,
}

impl<'a, R: Read> Mixed<'a, R> {
    pub fn new(source: R, encoding: &'static Encoding, pattern: &'a Pattern) -> Self {
        let source = BufReader::with_capacity(BATCH_BYTES, source);
        Self { source, encoding, pattern, batch: Cursor::default() }
    }

    fn next_batch(&mut self) -> io::Result<Vec<u8>> {
        let matches = |text: &str| self.pattern.is_match(text.as_bytes()).is_ok_and(|it| it);
        let (mut batch, mut line) = (Vec::new(), Vec::new());
        while batch.len() < BATCH_BYTES
            && (&mut self.source).take(PIECE_BYTES).read_until(b'\n', &mut line)? > 0
        {
            let decoded = self.encoding.decode_without_bom_handling(&line).0;
            let text = match str::from_utf8(&line) {
                Ok(text) if text != decoded && matches(text) && !matches(&decoded) => text,
                _ => &decoded,
            };
            batch.extend(text.as_bytes());
            line.clear();
        }
        Ok(batch)
    }
}

impl<R: Read> Read for Mixed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.batch.fill_buf()?.is_empty() {
            self.batch = Cursor::new(self.next_batch()?);
        }
        self.batch.read(buffer)
    }
}
