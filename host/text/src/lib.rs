//! The one place where bytes become text. It does no I/O of its own, and builds for guests too.
//!
//! The encoding is that of a byte-order mark, else the declared one, else UTF-8 if the bytes are
//! that, else chardetng's guess. Decoding never fails: a stray byte becomes U+FFFD.
//!
//! ```
//! let decoded = mortise_text::decode(b"Gr\xf6\xdfe \xe4ndern");
//! assert_eq!(decoded.text, "Größe ändern");
//! assert_eq!(decoded.encoding.name(), "windows-1252");
//! ```

mod reader;
pub mod terminal;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
pub use encoding_rs::{Encoding, UTF_8};

pub use self::reader::Reader;

/// How many bytes tell the encoding, counted from the first that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;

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
    Encoding::for_bom(bytes).map_or_else(|| detect_unmarked(bytes), |(encoding, _)| encoding)
}

fn detect_unmarked(bytes: &[u8]) -> &'static Encoding {
    let ascii = Encoding::ascii_valid_up_to(bytes);
    let end = bytes.len().min(ascii + SAMPLE_BYTES);
    match str::from_utf8(&bytes[ascii..end]) {
        Ok(_) => UTF_8,
        // The sample, or whoever made the bytes, cut the last character short.
        Err(error) if error.error_len().is_none() && error.valid_up_to() > 0 => UTF_8,
        Err(_) => {
            // ISO-2022-JP is all ASCII, and its escapes look like a terminal's.
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            let start = ascii.saturating_sub(reader::CONTEXT_BYTES);
            detector.feed(&bytes[start..end], end - ascii < SAMPLE_BYTES);
            detector.guess(None, Utf8Detection::Deny)
        }
    }
}
