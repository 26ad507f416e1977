//! The edges of words, as the C library sees them.
//!
//! The regex crate takes combining marks for part of a word, and has no rule for a byte that is not
//! UTF-8. So it searches a text in which other characters stand in for those.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteVec;
use regex_syntax::hir::{
    Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};

use crate::Bytes;

/// For a stray byte that counts as a letter, and for any other. Nothing may match either.
const STRAY_LETTER: char = '\u{e01ef}';
const STRAY_OTHER: char = '\u{10ffff}';
/// For a mark. It is in the same POSIX classes, but is no part of a word.
const MARK: char = '\u{f0000}';

fn is_mark(c: char) -> bool {
    !c.is_ascii() && !c.is_alphanumeric() && regex_syntax::is_word_character(c)
}

/// Keeps every class from matching a stray byte. `None` if the pattern's `source` names a mark.
pub fn blind_to_disguises(parsed: Hir, source: &str) -> Option<Hir> {
    fn narrow(parsed: Hir) -> Hir {
        match parsed.into_kind() {
            HirKind::Class(Class::Unicode(mut class)) => {
                let strays = [STRAY_LETTER, STRAY_OTHER].map(|c| ClassUnicodeRange::new(c, c));
                class.difference(&ClassUnicode::new(strays));
                Hir::class(Class::Unicode(class))
            }
            HirKind::Class(class) => Hir::class(class),
            HirKind::Empty => Hir::empty(),
            HirKind::Literal(literal) => Hir::literal(literal.0),
            HirKind::Look(look) => Hir::look(look),
            HirKind::Repetition(it) => {
                Hir::repetition(Repetition { sub: narrow(*it.sub).into(), ..it })
            }
            HirKind::Capture(it) => Hir::capture(Capture { sub: narrow(*it.sub).into(), ..it }),
            HirKind::Concat(all) => Hir::concat(all.into_iter().map(narrow).collect()),
            HirKind::Alternation(all) => Hir::alternation(all.into_iter().map(narrow).collect()),
        }
    }
    (!source.contains(is_mark)).then(|| narrow(parsed))
}

pub struct Disguised<'a> {
    pub text: Cow<'a, [u8]>,
    /// Where each stand-in ends: in the original, and here.
    ends: Vec<(usize, usize)>,
}

impl<'a> Disguised<'a> {
    pub fn plain(text: &'a [u8]) -> Self {
        Self { text: text.into(), ends: Vec::new() }
    }

    /// With `reads_latin`, a stray byte is a letter if it is one in Latin-1.
    pub fn new(original: &[u8], reads_latin: bool) -> Self {
        let mut text = Bytes::with_capacity(original.len());
        let mut ends = Vec::new();
        let mut at = 0;
        for chunk in original.utf8_chunks() {
            for c in chunk.valid().chars() {
                at += c.len_utf8();
                if is_mark(c) {
                    text.push_char(MARK);
                    ends.push((at, text.len()));
                } else {
                    text.push_char(c);
                }
            }
            for &byte in chunk.invalid() {
                at += 1;
                let is_letter = reads_latin && char::from(byte).is_alphabetic();
                text.push_char(if is_letter { STRAY_LETTER } else { STRAY_OTHER });
                ends.push((at, text.len()));
            }
        }
        Self { text: text.into(), ends }
    }

    /// Where a place in the original is here.
    pub fn place_of(&self, at: usize) -> usize {
        let passed = &self.ends[..self.ends.partition_point(|&(end, _)| end <= at)];
        passed.last().map_or(at, |(there, here)| at - there + here)
    }

    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| {
            let passed = &self.ends[..self.ends.partition_point(|&(_, end)| end <= at)];
            passed.last().map_or(at, |(there, here)| at - here + there)
        };
        place(range.start)..place(range.end)
    }
}
