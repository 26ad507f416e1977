//! From pixels to a file within the limits.

use anyhow::{Result, bail};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageFormat, RgbImage, imageops};

use crate::MAX_SIDE;

/// The last is low enough for pure noise.
const JPEG_QUALITIES: [u8; 5] = [85, 70, 50, 25, 5];

/// With eight bits to a channel, and no side over the limit.
pub(crate) fn scaled(mut image: DynamicImage) -> DynamicImage {
    let longest = u64::from(image.width().max(image.height()));
    let side = |length: u32| (u64::from(length) * u64::from(MAX_SIDE)).div_ceil(longest) as u32;
    let width = side(image.width()).min(image.width());
    let height = side(image.height()).min(image.height());
    // A filter keeps text sharp but needs 16 bytes a pixel, so plain averaging goes first.
    if longest > 2 * u64::from(MAX_SIDE) {
        image = image.thumbnail_exact(image.width().min(2 * width), image.height().min(2 * height));
    }
    let has_alpha = image.color().has_alpha();
    let mut pixels = image.into_rgba8();
    if pixels.dimensions() != (width, height) {
        pixels = imageops::resize(&pixels, width, height, imageops::FilterType::CatmullRom);
    }
    let image = DynamicImage::from(pixels);
    if has_alpha { image } else { image.into_rgb8().into() }
}

/// A photograph stays a JPEG. Anything else is a PNG if that is small enough, to keep its text.
pub(crate) fn encode(
    image: DynamicImage,
    source: ImageFormat,
    max_bytes: usize,
) -> Result<(Vec<u8>, ImageFormat)> {
    let mut bytes = Vec::new();
    if source != ImageFormat::Jpeg {
        let encoder =
            PngEncoder::new_with_quality(&mut bytes, CompressionType::Fast, FilterType::Adaptive);
        image.write_with_encoder(encoder)?;
        if bytes.len() <= max_bytes {
            return Ok((bytes, ImageFormat::Png));
        }
    }
    let image = on_white(image);
    for quality in JPEG_QUALITIES {
        bytes.clear();
        JpegEncoder::new_with_quality(&mut bytes, quality).encode_image(&image)?;
        if bytes.len() <= max_bytes {
            return Ok((bytes, ImageFormat::Jpeg));
        }
    }
    bail!("the image cannot be made small enough; scale it down")
}

/// JPEG has no transparency, and clear pixels are mostly black, as is the text on them.
fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        [red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8).into()
    })
}
