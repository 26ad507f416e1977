//! A file's text, as far as it is not binary.

use std::io::{self, Read};

use mortise_text::Reader;

/// Ends before the first part that has a NUL. The searcher could do that itself, but would look at
/// each byte again after the reader has.
pub struct UntilNul<'a> {
    pub reader: Reader<&'a mut dyn Read>,
    pub has_met_nul: bool,
}

impl Read for UntilNul<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_met_nul {
            return Ok(0);
        }
        let count = self.reader.read(buffer)?;
        self.has_met_nul = !self.reader.is_plain() && memchr::memchr(0, &buffer[..count]).is_some();
        Ok(if self.has_met_nul { 0 } else { count })
    }
}
