//! Finds where a regular expression could match, by looking for several words at once.
//!
//! The regex crates do this with SIMD on x86 and Arm, but not in WebAssembly, where `a|b` or
//! ignoring case makes them ten times slower than for one word.

mod word;
mod words;

use regex_syntax::hir::Hir;

pub use crate::word::Word;

/// How many bytes at the start of each word the quick look covers.
const SPAN: usize = 4;

pub struct Prefilter {
    /// In lower case. Word `n` is in group `n % 8`.
    words: Vec<Vec<u8>>,
    /// For each offset and each value of a byte's low four bits, the groups that have a word with
    /// such a byte there. An ASCII letter has the same low bits in either case.
    groups: [[u8; 16]; SPAN],
}

impl Prefilter {
    /// `None` where the regex crates do as well alone.
    pub fn new(pattern: &Hir) -> Option<Self> {
        let words = words::required(pattern)?;
        let mut groups = [[0; 16]; SPAN];
        for (number, word) in words.iter().enumerate() {
            for (offset, table) in groups.iter_mut().enumerate() {
                for (bits, groups) in (0..).zip(table) {
                    if word.get(offset).is_none_or(|byte| byte & 15 == bits) {
                        *groups |= 1 << (number % 8);
                    }
                }
            }
        }
        Some(Self { words, groups })
    }

    /// The first place that has one of the words. Every match of the pattern holds such a place.
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        let has_word = |&at: &usize| {
            self.words.iter().any(|word| {
                text[at..].get(..word.len()).is_some_and(|here| here.eq_ignore_ascii_case(word))
            })
        };
        let mut start = 0;
        while let Some(window) = text[start..].first_chunk() {
            let mut places = self.quick_look(window);
            while places != 0 {
                let at = start + places.trailing_zeros() as usize;
                if has_word(&at) {
                    return Some(at);
                }
                places &= places - 1;
            }
            start += u64::BITS as usize;
        }
        (start..text.len()).find(has_word)
    }

    /// A bit for each of 64 places where a word could start.
    #[cfg(target_arch = "wasm32")]
    #[inline(always)]
    fn quick_look(&self, window: &[u8; 64 + SPAN]) -> u64 {
        use std::arch::wasm32::*;
        let sixteen = |start: usize| {
            let at = |offset: usize| {
                let bits = v128_and(load(&window[start + offset..]), u8x16_splat(15));
                u8x16_swizzle(load(&self.groups[offset]), bits)
            };
            v128_and(v128_and(at(0), at(1)), v128_and(at(2), at(3)))
        };
        let [a, b, c, d] = [sixteen(0), sixteen(16), sixteen(32), sixteen(48)];
        if !v128_any_true(v128_or(v128_or(a, b), v128_or(c, d))) {
            return 0;
        }
        let places = |groups| u64::from(u8x16_bitmask(u8x16_ne(groups, u8x16_splat(0))));
        places(a) | places(b) << 16 | places(c) << 32 | places(d) << 48
    }

    /// For the fuzzers, which run natively.
    #[cfg(not(target_arch = "wasm32"))]
    fn quick_look(&self, window: &[u8; 64 + SPAN]) -> u64 {
        let groups = |at: usize| {
            let tables = self.groups.iter().zip(&window[at..]);
            tables.fold(u8::MAX, |all, (table, byte)| all & table[usize::from(byte & 15)])
        };
        (0..64).map(|at| u64::from(groups(at) != 0) << at).sum()
    }
}

/// The first 16 bytes.
#[cfg(target_arch = "wasm32")]
#[inline(always)]
fn load(bytes: &[u8]) -> std::arch::wasm32::v128 {
    let whole = u128::from_le_bytes(*bytes.first_chunk().unwrap_or(&[0; 16]));
    std::arch::wasm32::u64x2(whole as u64, (whole >> 64) as u64)
}
