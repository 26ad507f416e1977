//! From a file to pixels, refusing one that is damaged or would fill the memory.

use std::fmt::Display;
use std::io::Cursor;

use anyhow::{Error, Result, anyhow, ensure};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};

use crate::metadata::Layout;

/// Room for 12,000 pixels square.
const MAX_PIXELS: u64 = 150_000_000;
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;

pub(crate) fn decode(
    bytes: &[u8],
    format: ImageFormat,
    layout: &Layout,
) -> Result<(DynamicImage, Orientation)> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    let mut decoder = reader.into_decoder().map_err(damaged)?;

    let (width, height) = decoder.dimensions();
    let pixels = u64::from(width) * u64::from(height);
    let needed = decoder.total_bytes();
    ensure!(
        pixels <= MAX_PIXELS && needed <= MAX_DECODED_BYTES,
        "the image is {width}x{height} pixels, which is too large to decode; scale it down"
    );
    // A failed allocation in the decoder would end the process.
    ensure!(
        Vec::<u8>::new().try_reserve_exact(needed as usize).is_ok(),
        "there is too little memory for an image of {width}x{height} pixels; scale it down"
    );
    ensure!(pixels > 0, damaged("it has no pixels"));
    // The decoder fills in a JPEG that is cut short, and servers do not.
    ensure!(format != ImageFormat::Jpeg || layout.end.is_some(), damaged("it is cut short"));
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((DynamicImage::from_decoder(decoder).map_err(damaged)?, orientation))
}

fn damaged(cause: impl Display) -> Error {
    anyhow!("the image is damaged ({cause}); save or fetch it again")
}
