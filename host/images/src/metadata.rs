//! What a file says beside its pixels, such as where a photograph was taken. No model needs it.

use std::borrow::Cow;
use std::ops::Range;

use image::ImageFormat;

/// A JPEG's markers.
const END_OF_IMAGE: u8 = 0xd9;
const COMMENT: u8 = 0xfe;
const APP1: u8 = 0xe1;
const APP13: u8 = 0xed;
const APP15: u8 = 0xef;

/// A PNG's chunks of EXIF data, text and time.
const PNG_METADATA: [&[u8]; 5] = [b"eXIf", b"iTXt", b"tEXt", b"tIME", b"zTXt"];

#[derive(Default)]
pub(crate) struct Layout {
    metadata: Vec<Range<usize>>,
    /// `None` if the file is cut short. Phones put more images, or a video, after the end.
    pub(crate) end: Option<usize>,
}

impl Layout {
    /// `bytes` may be only the start of the file.
    pub(crate) fn of(bytes: &[u8], format: ImageFormat) -> Self {
        match format {
            ImageFormat::Jpeg => Self::of_jpeg(bytes),
            ImageFormat::Png => Self::of_png(bytes),
            _ => Self::default(),
        }
    }

    fn of_jpeg(bytes: &[u8]) -> Self {
        // Within the pixels, 0xff is followed by a zero, padding or a marker that has no length.
        let is_marker =
            |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 1 | 0xd0..=0xd8 | 0xff);
        let mut layout = Self::default();
        let mut at = 0;
        while let Some(skipped) =
            bytes.get(at..).and_then(|rest| rest.windows(2).position(is_marker))
        {
            let start = at + skipped;
            let (marker, length, content) = match bytes[start + 1..] {
                [END_OF_IMAGE, ..] => return Self { end: Some(start + 2), ..layout },
                [marker, high, low, ref content @ ..] => {
                    (marker, u16::from_be_bytes([high, low]), content)
                }
                _ => break,
            };
            at = start + 2 + usize::from(length);
            // APP0, APP14 and a colour profile say how to read the pixels.
            if matches!(marker, APP1..=APP13 | APP15 | COMMENT)
                && !content.starts_with(b"ICC_PROFILE")
            {
                layout.metadata.push(start..at.min(bytes.len()));
            }
        }
        layout
    }

    fn of_png(bytes: &[u8]) -> Self {
        let mut layout = Self::default();
        let mut at = 8;
        while let Some((length, rest)) = bytes[at..].split_first_chunk()
            && let Some(kind) = rest.get(..4)
        {
            let start = at;
            at = bytes.len().min(start + 12 + u32::from_be_bytes(*length) as usize);
            if kind == b"IEND" {
                return Self { end: Some(at), ..layout };
            } else if PNG_METADATA.contains(&kind) {
                layout.metadata.push(start..at);
            }
        }
        layout
    }

    pub(crate) fn has_metadata(&self) -> bool {
        !self.metadata.is_empty()
    }

    /// The file with only what its pixels need.
    pub(crate) fn strip<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let bytes = &bytes[..self.end.unwrap_or(bytes.len())];
        if !self.has_metadata() {
            return bytes.into();
        }
        let mut kept = Vec::new();
        let mut at = 0;
        for range in &self.metadata {
            kept.extend(&bytes[at..range.start]);
            at = range.end;
        }
        kept.extend(&bytes[at..]);
        kept.into()
    }
}
