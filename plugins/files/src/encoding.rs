//! How a file's text is saved as bytes.

use std::borrow::Cow;
use std::ops::Range;

use mortise_sdk::{Error, anyhow};
use mortise_text::{Encoding, SpliceError, UTF_8, foreign_encoding, splice};

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// A range of a text, and what takes its place.
pub type Change = (Range<usize>, Vec<u8>);

#[derive(Default)]
pub enum Saved {
    /// UTF-8 or binary data, whose bytes stand for themselves.
    #[default]
    Plain,
    MarkedUtf8,
    Foreign {
        encoding: &'static Encoding,
        bytes: Vec<u8>,
        is_lossy: bool,
    },
}

impl Saved {
    /// With the file's text, which has no byte-order mark.
    pub fn of(mut bytes: Vec<u8>) -> (Self, Vec<u8>) {
        if let Some(encoding) = foreign_encoding(&bytes) {
            let decoded = mortise_text::decode_declared(&bytes, Some(encoding));
            let is_lossy = decoded.is_lossy;
            let text = decoded.text.into_owned().into_bytes();
            return (Self::Foreign { encoding, bytes, is_lossy }, text);
        }
        if !bytes.starts_with(UTF8_BOM) {
            return (Self::Plain, bytes);
        }
        bytes.drain(..UTF8_BOM.len());
        (Self::MarkedUtf8, bytes)
    }

    pub fn encoding(&self) -> &'static Encoding {
        if let Self::Foreign { encoding, .. } = self { encoding } else { UTF_8 }
    }

    pub fn is_marked(&self) -> bool {
        match self {
            Self::Plain => false,
            Self::MarkedUtf8 => true,
            Self::Foreign { bytes, .. } => Encoding::for_bom(bytes).is_some(),
        }
    }

    /// The bytes to save for `new`, which is `old` with these changes.
    pub fn encode<'a>(
        &self,
        old: &[u8],
        changes: &[Change],
        new: &'a [u8],
    ) -> Result<Cow<'a, [u8]>, SpliceError> {
        let Self::Foreign { encoding, bytes, .. } = self else {
            return Ok(if self.is_marked() { [UTF8_BOM, new].concat().into() } else { new.into() });
        };
        let text = |bytes| str::from_utf8(bytes).map_err(|_| SpliceError::Entangled);
        let changes = changes.iter().map(|(range, new)| Ok((range.clone(), text(new)?)));
        let changes = changes.collect::<Result<Vec<_>, _>>()?;
        splice(bytes, encoding, text(old)?, &changes).map(Cow::Owned)
    }

    pub fn explain(&self, error: &SpliceError) -> Error {
        let name = self.encoding().name();
        match error {
            SpliceError::Unheld(c) => anyhow!(
                "it is in {name}, which cannot hold {c:?} (U+{:04X}). Use another character or an escape, or write the whole file, which then becomes UTF-8.",
                u32::from(*c)
            ),
            SpliceError::Entangled => anyhow!(
                "it has bytes that are not {name}, and the new text would run together with them. Include each \u{fffd} beside it in oldText, and leave it out of newText."
            ),
        }
    }

    /// For the end of a result. UTF-8 goes without saying.
    pub fn note(&self) -> String {
        match self {
            Self::Foreign { encoding, .. } => format!(" It is still in {}.", encoding.name()),
            _ => String::new(),
        }
    }
}
