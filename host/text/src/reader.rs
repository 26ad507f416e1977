//! Decodes a stream of any length in bounded memory.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8};

use crate::{SAMPLE_BYTES, detect, detect_unmarked};

/// How many bytes chardetng looks at before the first that is not ASCII.
pub(crate) const CONTEXT_BYTES: usize = 2;

/// Gives valid UTF-8, the same that [`decode`](crate::decode) would, and does its own buffering.
///
/// ASCII reads alike in every encoding that can be guessed, so the choice waits for the first other
/// byte, however late that comes.
pub struct Reader<R> {
    source: R,
    /// `None` while all has been ASCII.
    decoder: Option<Decoder>,
    /// The latest ASCII, for the detector.
    context: Vec<u8>,
    raw: Vec<u8>,
    text: Vec<u8>,
    /// How much of `text` has been read.
    position: usize,
    is_at_end: bool,
    is_lossy: bool,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Self::declared(source, None)
    }

    /// Only a byte-order mark outranks a `declared` encoding.
    pub fn declared(source: R, declared: Option<&'static Encoding>) -> Self {
        Self {
            source,
            decoder: declared.map(Encoding::new_decoder),
            context: Vec::new(),
            raw: Vec::new(),
            text: Vec::new(),
            position: 0,
            is_at_end: false,
            is_lossy: false,
        }
    }

    /// Of what has been read so far, so ask at the end. ASCII counts as UTF-8.
    pub fn encoding(&self) -> &'static Encoding {
        self.decoder.as_ref().map_or(UTF_8, Decoder::encoding)
    }

    /// Whether stray bytes have become U+FFFD so far.
    pub fn is_lossy(&self) -> bool {
        self.is_lossy
    }

    fn read_raw(&mut self, count: usize) -> io::Result<()> {
        self.raw.reserve(count);
        self.is_at_end =
            self.source.by_ref().take(count as u64).read_to_end(&mut self.raw)? < count;
        Ok(())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.position = 0;
        self.text.clear();
        self.read_raw(SAMPLE_BYTES)?;
        if self.decoder.is_none() {
            self.decoder = self.choose_decoder()?;
        }
        let Some(decoder) = &mut self.decoder else {
            std::mem::swap(&mut self.raw, &mut self.text);
            return Ok(());
        };
        let room = decoder.max_utf8_buffer_length(self.raw.len());
        self.text.resize(room.ok_or(io::ErrorKind::OutOfMemory)?, 0);
        let (_, _, written, is_lossy) =
            decoder.decode_to_utf8(&self.raw, &mut self.text, self.is_at_end);
        self.text.truncate(written);
        self.raw.clear();
        self.is_lossy |= is_lossy;
        Ok(())
    }

    fn choose_decoder(&mut self) -> io::Result<Option<Decoder>> {
        let ascii = Encoding::ascii_valid_up_to(&self.raw);
        if ascii == self.raw.len() {
            self.context = self.raw[ascii.saturating_sub(CONTEXT_BYTES)..].to_vec();
            return Ok(None);
        }
        if !self.is_at_end {
            self.read_raw(ascii)?;
        }
        Ok(Some(if self.context.is_empty() {
            detect(&self.raw).new_decoder_with_bom_removal()
        } else {
            let sample = [&self.context[..], &self.raw].concat();
            detect_unmarked(&sample).new_decoder_without_bom_handling()
        }))
    }
}

impl<R: Read> BufRead for Reader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.position == self.text.len() && !self.is_at_end {
            self.refill()?;
        }
        Ok(&self.text[self.position..])
    }

    fn consume(&mut self, count: usize) {
        self.position = self.text.len().min(self.position + count);
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_reads_as_the_whole_does_wherever_the_first_accent_comes() {
        let endings: [(&[u8], &str, &str); 5] = [
            (b"Gr\xf6\xdfe \xe4ndern", "Größe ändern", "windows-1252"),
            (b"caf\xe9", "café", "windows-1252"),
            (b"\x92\x8d\x95\xb6\x82\xcc\x8d\x87\x8c\x76\x82\xf0", "注文の合計を", "Shift_JIS"),
            ("Größe 注文".as_bytes(), "Größe 注文", "UTF-8"),
            (b"\xc3\xa9 \xe6\xb3", "é \u{fffd}", "UTF-8"),
        ];
        for length in (SAMPLE_BYTES - 8..SAMPLE_BYTES + 3).chain([0, 5 * SAMPLE_BYTES]) {
            for (ending, expected, name) in endings {
                let start = " ".repeat(length);
                let bytes = [start.as_bytes(), ending].concat();
                let mut reader = Reader::new(&bytes[..]);
                let text = io::read_to_string(&mut reader).unwrap();
                assert_eq!((&text[length..], reader.encoding().name()), (expected, name));
                let whole = crate::decode(&bytes);
                assert!(whole.text == text);
                assert_eq!((whole.encoding.name(), whole.is_lossy), (name, reader.is_lossy()));
            }
        }
    }

    #[test]
    fn a_mark_outranks_a_declared_encoding_and_is_dropped() {
        for declared in [None, Encoding::for_label(b"latin1")] {
            let mut reader = Reader::declared(&b"\xff\xfe\xe9\0"[..], declared);
            assert_eq!(io::read_to_string(&mut reader).unwrap(), "é");
            assert_eq!(reader.encoding().name(), "UTF-16LE");
        }
    }
}
