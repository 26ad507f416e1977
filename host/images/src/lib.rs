//! Makes an image one that every model takes: a whole, upright PNG or JPEG of moderate size. So a
//! history stays good through a change of model.

mod decode;
mod encode;
mod metadata;
mod tiles;

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::metadata::Orientation;
use image::{GenericImageView, ImageFormat, ImageReader};
use mortise_core::Content;
use parking_lot::Mutex;

use crate::metadata::Layout;

/// For an image as it comes in.
pub const MAX_SOURCE_BYTES: usize = 32 << 20;

/// Anthropic's limit once a request has more than 20 images.
const MAX_SIDE: u32 = 2000;

/// Under each provider's limit as Base64, of which Groq's 4 MB is the lowest.
const MAX_BYTES: usize = 2 << 20;

/// As Base64. It holds the size of all but JPEGs with very long metadata.
const HEADER_LENGTH: usize = 96 << 10;

/// Whether `bytes` start as a PNG, JPEG, GIF or WebP file does.
pub fn is_image(bytes: &[u8]) -> bool {
    format(bytes).is_some()
}

/// Refuses, by its name, an image of a common format that is not read here.
pub fn check_format(bytes: &[u8]) -> Result<()> {
    let name = match bytes {
        [b'B', b'M', _, _, _, _, 0, 0, 0, 0, ..] => "a BMP",
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => "a TIFF",
        [0, 0, _, _, b'f', b't', b'y', b'p', brand @ ..] => match brand.get(..3) {
            Some(b"hei" | b"hev" | b"mif" | b"msf") => "a HEIC",
            Some(b"avi") => "an AVIF",
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    bail!("it is {name} image; convert it to PNG or JPEG")
}

/// The image for a model, after a note if it had to be scaled or cut into several. One that is fit
/// already loses only its metadata. This can take seconds, so call it on a thread that may block.
pub fn fit(bytes: &[u8]) -> Result<Vec<Content>> {
    check_format(bytes)?;
    let format = format(bytes).context("it is not PNG, JPEG, GIF or WebP")?;
    ensure!(
        bytes.len() <= MAX_SOURCE_BYTES,
        "the image is over {} MiB; scale it down",
        MAX_SOURCE_BYTES >> 20
    );
    // One image can take hundreds of megabytes to decode, so parallel calls take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();

    let layout = Layout::of(bytes, format);
    let (mut image, orientation) = decode::decode(bytes, format, &layout)?;
    let size = image.dimensions();
    let bare = layout.strip(bytes);
    if is_taken(format, size, bare.len()) && orientation == Orientation::NoTransforms {
        return Ok(vec![block(&bare, format)]);
    }
    if tiles::is_long(size) {
        image.apply_orientation(orientation);
        return tiles::cut(&image, format);
    }
    let mut image = encode::scaled(image);
    let is_scaled = image.dimensions() != size;
    // Models ignore EXIF, so the pixels themselves are turned.
    let unturned = image.dimensions();
    image.apply_orientation(orientation);
    let (width, height) = if image.dimensions() == unturned { size } else { (size.1, size.0) };
    let note = is_scaled.then(|| {
        Content::text(format!(
            "[This image of {width}x{height} pixels is shown at {}x{}.]",
            image.width(),
            image.height()
        ))
    });
    let (bytes, format) = encode::encode(image, format, MAX_BYTES)?;
    Ok(note.into_iter().chain([block(&bytes, format)]).collect())
}

/// As [`fit`], for the `data` of a [`Content::Image`].
pub fn fit_base64(data: &str) -> Result<Vec<Content>> {
    fit(&BASE64_STANDARD.decode(data).context("it is not Base64")?)
}

/// Whether a [`Content::Image`] looks like one that came from [`fit`]. Only its header is read.
pub fn looks_fit(data: &str, mime_type: &str) -> bool {
    let header = &data.as_bytes()[..data.len().min(HEADER_LENGTH)];
    let Ok(header) = BASE64_STANDARD.decode(header) else { return false };
    let Some(format) = format(&header) else { return false };
    let size = ImageReader::with_format(Cursor::new(&header), format).into_dimensions();
    let bytes = data.trim_end_matches('=').len() * 3 / 4;
    format.to_mime_type() == mime_type
        && !Layout::of(&header, format).has_metadata()
        && size.is_ok_and(|size| is_taken(format, size, bytes))
}

/// Gemini and Ollama refuse GIF, and xAI and llama.cpp refuse WebP.
fn is_taken(format: ImageFormat, (width, height): (u32, u32), bytes: usize) -> bool {
    matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
        && width.max(height) <= MAX_SIDE
        && bytes <= MAX_BYTES
}

fn format(bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled)
}

fn block(bytes: &[u8], format: ImageFormat) -> Content {
    Content::Image { data: BASE64_STANDARD.encode(bytes), mime_type: format.to_mime_type().into() }
}
