//! The one place where bytes become text. It does no I/O of its own, and builds for guests too.
//!
//! The encoding is that of a byte-order mark, else the declared one, else UTF-8 if the bytes are
//! mostly that, else chardetng's guess. Decoding never fails: a stray byte becomes U+FFFD.
//!
//! ```
//! let decoded = mortise_text::decode(b"Gr\xf6\xdfe \xe4ndern");
//! assert_eq!(decoded.text, "Größe ändern");
//! assert_eq!(decoded.encoding.name(), "windows-1252");
//! ```

mod document;
mod encode;
pub mod names;
mod plain;
mod reader;
pub mod terminal;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::{Encoding, UTF_8};

pub use self::document::Document;
pub use self::encode::{SpliceError, splice};
pub use self::plain::is_plain;
pub use self::reader::Reader;

/// How many bytes tell the encoding, counted from the first that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;
/// By chance, about one character in six of GBK or EUC-KR is valid UTF-8.
const CHARACTERS_PER_STRAY: usize = 3;

#[derive(Debug)]
pub struct Decoded<'a> {
    /// Without a byte-order mark.
    pub text: Cow<'a, str>,
    pub encoding: &'static Encoding,
    /// Whether stray bytes became U+FFFD.
    pub is_lossy: bool,
}

pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    decode_declared(bytes, None)
}

/// For bytes whose source may name an encoding, as HTTP does. See [`Encoding::for_label`].
pub fn decode_declared<'a>(bytes: &'a [u8], declared: Option<&'static Encoding>) -> Decoded<'a> {
    let (text, encoding, is_lossy) = declared.unwrap_or_else(|| detect(bytes)).decode(bytes);
    Decoded { text, encoding, is_lossy }
}

/// The encoding that [`decode`] and a [`Reader`] take these bytes to be in.
pub fn detect(bytes: &[u8]) -> &'static Encoding {
    match (Encoding::for_bom(bytes), sample(bytes)) {
        (Some((encoding, _)), _) => encoding,
        (None, Unmarked::Utf8) => UTF_8,
        (None, Unmarked::Other { bytes, is_last }) => guess(bytes, is_last),
    }
}

/// The encoding of a file that has to be decoded to be read. `None` for UTF-8, and for binary data.
pub fn foreign_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return (encoding != UTF_8).then_some(encoding);
    }
    match sample(bytes) {
        other if other.is_binary() => None,
        Unmarked::Utf8 => None,
        Unmarked::Other { bytes, is_last } => Some(guess(bytes, is_last)),
    }
}

/// What bytes with no byte-order mark look like.
enum Unmarked<'a> {
    Utf8,
    /// The sample, and whether nothing follows it.
    Other {
        bytes: &'a [u8],
        is_last: bool,
    },
}

impl Unmarked<'_> {
    fn is_binary(&self) -> bool {
        matches!(self, Self::Other { bytes, .. } if bytes.contains(&0))
    }
}

fn sample(bytes: &[u8]) -> Unmarked<'_> {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return Unmarked::Utf8;
    }
    let ascii = Encoding::ascii_valid_up_to(bytes);
    let end = bytes.len().min(ascii + SAMPLE_BYTES);
    if is_mostly_utf8(&bytes[ascii..end]) {
        return Unmarked::Utf8;
    }
    Unmarked::Other {
        bytes: &bytes[ascii.saturating_sub(reader::CONTEXT_BYTES)..end],
        is_last: end - ascii < SAMPLE_BYTES,
    }
}

/// chardetng rules UTF-8 out at one stray byte, which would garble a whole log for one cut line.
fn is_mostly_utf8(sample: &[u8]) -> bool {
    let (mut characters, mut strays) = (0, 0);
    for chunk in sample.utf8_chunks() {
        characters += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        strays += usize::from(!chunk.invalid().is_empty());
    }
    let is_only_cut = str::from_utf8(sample).is_err_and(|error| error.error_len().is_none());
    characters >= strays * CHARACTERS_PER_STRAY || (is_only_cut && characters > 0)
}

fn guess(sample: &[u8], is_last: bool) -> &'static Encoding {
    // ISO-2022-JP is all ASCII, and its escapes look like a terminal's.
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&without_lone_signs(sample), is_last);
    detector.guess(None, Utf8Detection::Deny)
}

/// chardetng scores letters, so the `£` of `£12` counts for nothing in windows-1252, and for `Ł` in
/// windows-1250. A sign that is in no word tells no language, so it is given as a space.
fn without_lone_signs(sample: &[u8]) -> Vec<u8> {
    let mut words = sample.to_vec();
    for (at, byte) in sample.iter().enumerate() {
        let before = sample[..at].last().unwrap_or(&b' ');
        // From 0x40 on a byte can be the second of a character, as a digit can be the fourth.
        let is_lone = before.is_ascii()
            && !before.is_ascii_alphabetic()
            && sample.get(at + 1).is_none_or(|&after| after < 0x40)
            && !matches!(sample[..at], [.., 0x80..=0xff, b'0'..=b'9']);
        let is_initial = !before.is_ascii_digit() && sample[at + 1..].starts_with(b". ");
        if matches!(byte, 0xa0..=0xbf | 0xd7) && is_lone && !is_initial {
            words[at] = b' ';
        }
    }
    words
}
