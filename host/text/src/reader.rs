//! Decodes a stream of any length in bounded memory.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8};

use crate::{SAMPLE_BYTES, Unmarked, guess, is_plain, sample};

/// How many bytes chardetng looks at before the first that is not ASCII.
pub(crate) const CONTEXT_BYTES: usize = 2;

/// Reads start small, so that a small file costs little memory.
const FIRST_READ_BYTES: usize = 8 << 10;
const MAX_READ_BYTES: usize = 256 << 10;

/// Gives valid UTF-8, the same that [`decode`](crate::decode) would, and does its own buffering.
///
/// ASCII reads alike in every encoding that can be guessed, so the choice waits for the first other
/// byte, however late that comes.
pub struct Reader<R> {
    source: R,
    state: State,
    is_unchecked: bool,
    raw: Vec<u8>,
    text: Vec<u8>,
    /// How much of `text` has been read.
    position: usize,
    read_bytes: usize,
    is_at_end: bool,
    is_lossy: bool,
}

enum State {
    Ascii(Ascii),
    Decoding(Decoder),
    Passing,
}

/// The start of a stream, while it has had nothing else.
#[derive(Default)]
struct Ascii {
    /// Its last bytes, for the detector.
    context: Vec<u8>,
    has_nul: bool,
}

impl Ascii {
    /// Takes in `bytes` if they are ASCII too.
    fn extend(&mut self, bytes: &[u8]) -> bool {
        if !is_plain(bytes) {
            if !bytes.is_ascii() {
                return false;
            }
            self.has_nul = true;
        }
        self.context.extend(&bytes[bytes.len().saturating_sub(CONTEXT_BYTES)..]);
        self.context.drain(..self.context.len().saturating_sub(CONTEXT_BYTES));
        true
    }
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        Self::declared(source, None)
    }

    /// Only a byte-order mark outranks a `declared` encoding.
    pub fn declared(source: R, declared: Option<&'static Encoding>) -> Self {
        Self {
            source,
            state: declared
                .map_or(State::Ascii(Ascii::default()), |it| State::Decoding(it.new_decoder())),
            is_unchecked: false,
            raw: Vec::new(),
            text: Vec::new(),
            position: 0,
            read_bytes: FIRST_READ_BYTES,
            is_at_end: false,
            is_lossy: false,
        }
    }

    /// Decodes only a [`foreign_encoding`](crate::foreign_encoding). UTF-8 and binary data pass as
    /// they are, but for a byte-order mark, and so need not be valid.
    pub fn unchecked(source: R) -> Self {
        Self { is_unchecked: true, ..Self::new(source) }
    }

    /// Of what has been read so far, so ask at the end. ASCII counts as UTF-8.
    pub fn encoding(&self) -> &'static Encoding {
        if let State::Decoding(decoder) = &self.state { decoder.encoding() } else { UTF_8 }
    }

    /// Whether all so far [`is_plain`].
    pub fn is_plain(&self) -> bool {
        matches!(self.state, State::Ascii(Ascii { has_nul: false, .. }))
    }

    /// Whether stray bytes have become U+FFFD so far.
    pub fn is_lossy(&self) -> bool {
        self.is_lossy
    }

    /// Reads until there are `length` raw bytes, or no more.
    fn fill_raw(&mut self, length: usize) -> io::Result<()> {
        let mut filled = self.raw.len();
        while filled < length && !self.is_at_end {
            self.raw.resize(length, 0);
            match self.source.read(&mut self.raw[filled..]) {
                Ok(0) => self.is_at_end = true,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => {
                    self.raw.truncate(filled);
                    return Err(error);
                }
            }
        }
        self.raw.truncate(filled);
        Ok(())
    }

    fn refill(&mut self) -> io::Result<()> {
        self.position = 0;
        self.text.clear();
        self.fill_raw(self.read_bytes)?;
        self.read_bytes = MAX_READ_BYTES.min(self.read_bytes * 4);
        self.choose()?;
        let State::Decoding(decoder) = &mut self.state else {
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

    /// Settles the encoding, if the raw bytes are the first that are not all ASCII.
    fn choose(&mut self) -> io::Result<()> {
        let State::Ascii(ascii) = &mut self.state else { return Ok(()) };
        if ascii.extend(&self.raw) {
            return Ok(());
        }
        let mut bytes = ascii.context.clone();
        self.fill_raw(Encoding::ascii_valid_up_to(&self.raw) + SAMPLE_BYTES)?;
        let marked = Encoding::for_bom(&self.raw).filter(|_| bytes.is_empty());
        bytes.extend(&self.raw);
        let encoding = match marked {
            Some((encoding, length)) => {
                self.raw.drain(..length);
                encoding
            }
            None => match sample(&bytes) {
                Unmarked::Utf8 => UTF_8,
                other if self.is_unchecked && other.is_binary() => UTF_8,
                Unmarked::Other { bytes, is_last } => guess(bytes, is_last),
            },
        };
        self.state = if self.is_unchecked && encoding == UTF_8 {
            State::Passing
        } else {
            State::Decoding(encoding.new_decoder_without_bom_handling())
        };
        Ok(())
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
        // What needs no decoding goes straight to a large buffer.
        let is_drained = self.position == self.text.len() && self.raw.is_empty() && !self.is_at_end;
        if is_drained && buffer.len() >= FIRST_READ_BYTES {
            match &mut self.state {
                State::Passing => return self.source.read(buffer),
                State::Ascii(ascii) => {
                    let count = self.source.read(buffer)?;
                    if ascii.extend(&buffer[..count]) {
                        return Ok(count);
                    }
                    self.raw.extend(&buffer[..count]);
                }
                State::Decoding(_) => {}
            }
        }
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
        for length in (FIRST_READ_BYTES - 8..FIRST_READ_BYTES + 3).chain([0, 5 * SAMPLE_BYTES]) {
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
