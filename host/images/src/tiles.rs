//! Cuts a long image, such as a whole page, into parts that stay readable.

use anyhow::Result;
use image::{DynamicImage, GenericImageView, ImageFormat};
use mortise_core::Content;

use crate::{MAX_BYTES, MAX_SIDE, block, encode};

/// Past this many, each is scaled down.
const MAX_TILES: u32 = 10;
/// For all of them, so that as Base64 they fit a tool's result.
const MAX_TOTAL_BYTES: usize = 8 << 20;
/// A line of text that one tile cuts is whole in the next.
const OVERLAP: u32 = 48;
/// A thinner strip has nothing to read.
const MIN_BREADTH: u32 = 16;

/// Scaled as a whole, it would lose a third of its size, and fill under half of the square it may.
pub(crate) fn is_long((width, height): (u32, u32)) -> bool {
    let length = width.max(height);
    let breadth = width.min(height);
    length > MAX_SIDE * 3 / 2 && length > 2 * breadth && breadth >= MIN_BREADTH
}

/// A note, and then the tiles in reading order.
pub(crate) fn cut(image: &DynamicImage, source: ImageFormat) -> Result<Vec<Content>> {
    let (width, height) = image.dimensions();
    let length = width.max(height);
    let longest_tile = MAX_SIDE.max(width.min(height));
    let count = (length - OVERLAP).div_ceil(longest_tile - OVERLAP).min(MAX_TILES);
    let step = (length - OVERLAP).div_ceil(count);
    let tile_length = step + OVERLAP;
    let max_bytes = MAX_BYTES.min(MAX_TOTAL_BYTES / count as usize);

    let mut tiles = Vec::new();
    let mut size = (0, 0);
    for number in 0..count {
        let start = (number * step).min(length - tile_length);
        let tile = encode::scaled(if height > width {
            image.crop_imm(0, start, width, tile_length)
        } else {
            image.crop_imm(start, 0, tile_length, height)
        });
        size = tile.dimensions();
        let (bytes, format) = encode::encode(tile, source, max_bytes)?;
        tiles.push(block(&bytes, format));
    }
    let order = if height > width { "top to bottom" } else { "left to right" };
    let note = format!(
        "[This image of {width}x{height} pixels is shown as {count} overlapping parts of {}x{}, from {order}.]",
        size.0, size.1
    );
    Ok([Content::text(note)].into_iter().chain(tiles).collect())
}
