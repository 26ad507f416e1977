//! Tells that a text lacks the one word that every match starts with.
//!
//! In WebAssembly each turn of a loop also checks the time limit, and `memchr` turns every 16 bytes.

use memchr::arch::all::packedpair::Pair;
use memchr::memmem::Finder;
use regex_syntax::hir::Hir;
use regex_syntax::hir::literal::Extractor;

const STRIDE: usize = 128;

pub struct Word {
    finder: Finder<'static>,
    /// The offsets of its two rarest bytes.
    rarest: [usize; 2],
}

impl Word {
    pub fn starting(pattern: &Hir) -> Option<Self> {
        let starts = Extractor::new().extract(pattern);
        let [word] = starts.literals()? else { return None };
        let pair = Pair::new(word.as_bytes())?;
        let rarest = [pair.index1(), pair.index2()].map(usize::from);
        Some(Self { finder: Finder::new(word.as_bytes()).into_owned(), rarest })
    }

    pub fn is_in(&self, text: &[u8]) -> bool {
        let word = self.finder.needle();
        let bytes = self.rarest.map(|offset| word[offset]);
        let [first, second] = self.rarest.map(|at| text.get(at..).unwrap_or(&[]).as_chunks().0);
        let mut start = 0;
        for strides in first.iter().zip(second) {
            if has_pair(strides, bytes) {
                let end = text.len().min(start + STRIDE + word.len());
                if self.finder.find(&text[start..end]).is_some() {
                    return true;
                }
            }
            start += STRIDE;
        }
        self.finder.find(&text[start..]).is_some()
    }
}

/// Whether there is a place where each stride has its byte.
#[cfg(target_arch = "wasm32")]
#[inline(always)]
fn has_pair((first, second): (&[u8; STRIDE], &[u8; STRIDE]), bytes: [u8; 2]) -> bool {
    use std::arch::wasm32::{u8x16_eq, u8x16_splat, v128_and, v128_any_true, v128_or};

    use crate::load;
    let one = |at: usize| {
        let equal = |stride: &[u8; STRIDE], byte| u8x16_eq(load(&stride[at..]), u8x16_splat(byte));
        v128_and(equal(first, bytes[0]), equal(second, bytes[1]))
    };
    let four = |at| v128_or(v128_or(one(at), one(at + 16)), v128_or(one(at + 32), one(at + 48)));
    v128_any_true(v128_or(four(0), four(64)))
}

/// For the fuzzers, which run natively.
#[cfg(not(target_arch = "wasm32"))]
fn has_pair((first, second): (&[u8; STRIDE], &[u8; STRIDE]), bytes: [u8; 2]) -> bool {
    first.iter().zip(second).any(|(&first, &second)| [first, second] == bytes)
}
