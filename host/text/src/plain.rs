//! The quick look that most files need no more than.

const BLOCK_BYTES: usize = 256;

/// Whether all is ASCII and nothing is NUL. One pass tells a search that the bytes are neither
/// binary nor in need of decoding, for what looking for a NUL alone would cost.
pub fn is_plain(bytes: &[u8]) -> bool {
    let (blocks, rest) = bytes.as_chunks::<BLOCK_BYTES>();
    blocks.iter().all(is_plain_block)
        && bytes.last_chunk().map_or_else(|| least(rest) > 0, is_plain_block)
}

/// As signed numbers, the plain bytes are those above zero.
fn least(bytes: &[u8]) -> i8 {
    bytes.iter().fold(i8::MAX, |least, byte| least.min(byte.cast_signed()))
}

#[cfg(not(target_feature = "simd128"))]
fn is_plain_block(block: &[u8; BLOCK_BYTES]) -> bool {
    least(block) > 0
}

/// Guests are built for size, and so get no vectors that they do not ask for.
#[cfg(target_feature = "simd128")]
#[inline(always)]
fn is_plain_block(block: &[u8; BLOCK_BYTES]) -> bool {
    use std::arch::wasm32::{i8x16_all_true, i8x16_gt, i8x16_min, i8x16_splat, u64x2};

    let (words, _) = block.as_chunks::<8>();
    let one = |at: usize| u64x2(u64::from_le_bytes(words[at]), u64::from_le_bytes(words[at + 1]));
    let two = |at| i8x16_min(one(at), one(at + 2));
    let four = |at| i8x16_min(two(at), two(at + 4));
    let all = i8x16_min(i8x16_min(four(0), four(8)), i8x16_min(four(16), four(24)));
    i8x16_all_true(i8x16_gt(all, i8x16_splat(0)))
}
