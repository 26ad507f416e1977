//! A file's text, as far as it is not binary.

use std::io::{self, Read};

use mortise_text::Reader;

/// As far as the searcher looks for a NUL in a file that it has whole, before any match.
pub const BINARY_SAMPLE_BYTES: usize = 64 << 10;

/// Ends at the first NUL. The searcher could do that itself, but would look at each byte again
/// after the reader has.
pub struct UntilNul<'a> {
    pub reader: Reader<&'a mut dyn Read>,
    pub has_met_nul: bool,
    position: usize,
}

impl<'a> UntilNul<'a> {
    pub fn new(source: &'a mut dyn Read) -> Self {
        Self { reader: Reader::unchecked(source), has_met_nul: false, position: 0 }
    }
}

impl Read for UntilNul<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_met_nul {
            return Ok(0);
        }
        let count = self.reader.read(buffer)?;
        let nul = (!self.reader.is_plain()).then(|| memchr::memchr(0, &buffer[..count])).flatten();
        self.has_met_nul = nul.is_some();
        let count = match nul {
            // What leads up to so early a one is no text either.
            Some(nul) if self.position.saturating_add(nul) < BINARY_SAMPLE_BYTES => 0,
            nul => nul.unwrap_or(count),
        };
        self.position = self.position.saturating_add(count);
        Ok(count)
    }
}
