//! The way back: changing a text and leaving its other bytes as they were.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

/// The most UTF-8 that one byte, stray or not, can become.
const MAX_GROWTH: usize = 3;
/// The most UTF-8 that a decoder's unfinished character can become.
const MAX_PENDING: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum SpliceError {
    /// The encoding has no bytes for this character.
    Unheld(char),
    /// The new bytes would run together with stray ones beside them, or a change splits a character.
    Entangled,
}

/// `bytes`, with each range of their decoded `text` replaced. The ranges are in order, and apart.
///
/// Encoding the whole text again would change stray bytes, and characters that have two codes.
pub fn splice(
    bytes: &[u8],
    encoding: &'static Encoding,
    text: &str,
    changes: &[(Range<usize>, &str)],
) -> Result<Vec<u8>, SpliceError> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mark = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    let mut scratch = vec![0; 64 << 10];
    let mut read = mark;
    let mut decoded = 0;
    // Decodes up to an offset in the text, in steps too short to pass it, and gives that in the bytes.
    let mut seek = |offset: usize| {
        while decoded < offset && read < bytes.len() {
            let step = ((offset - decoded).saturating_sub(MAX_PENDING) / MAX_GROWTH).max(1);
            let part = &bytes[read..bytes.len().min(read + step)];
            let (_, taken, given, _) = decoder.decode_to_utf8(part, &mut scratch, false);
            read += taken;
            decoded += given;
        }
        read
    };

    let mut spliced = Vec::with_capacity(bytes.len());
    let mut expected = String::with_capacity(text.len());
    let mut bytes_copied = 0;
    let mut text_copied = 0;
    for (range, new) in changes {
        let (range, new) = narrowed(text, range, new);
        spliced.extend_from_slice(&bytes[bytes_copied..seek(range.start)]);
        spliced.extend(encode(new, encoding)?);
        expected.extend([&text[text_copied..range.start], new]);
        bytes_copied = seek(range.end);
        text_copied = range.end;
    }
    spliced.extend_from_slice(&bytes[bytes_copied..]);
    expected.push_str(&text[text_copied..]);
    let is_as_meant = encoding.decode_without_bom_handling(&spliced[mark..]).0 == expected;
    if is_as_meant { Ok(spliced) } else { Err(SpliceError::Entangled) }
}

/// Leaves out what a change only repeats at its start and its end.
fn narrowed<'a>(text: &str, range: &Range<usize>, new: &'a str) -> (Range<usize>, &'a str) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    }
    let old = &text[range.clone()];
    let start = shared(old.chars().zip(new.chars()));
    let end = shared(old[start..].chars().rev().zip(new[start..].chars().rev()));
    (range.start + start..range.end - end, &new[start..new.len() - end])
}

fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>, SpliceError> {
    // encoding_rs reads UTF-16, but does not write it.
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(bytes).collect());
    }
    // An encoder writes some characters as others, such as ¥ as \, and the rest as `&#1234;`.
    let bytes = encoding.encode(text).0;
    let back = encoding.decode_without_bom_handling(&bytes).0;
    match text.chars().zip(back.chars()).find(|(meant, found)| meant != found) {
        Some((unheld, _)) => Err(SpliceError::Unheld(unheld)),
        None => Ok(bytes.to_vec()),
    }
}
