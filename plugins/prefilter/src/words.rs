//! The words of which every match holds one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind};

use crate::SPAN;

/// With more words, or shorter ones, most places pass the quick look.
const MAX_WORDS: usize = 16;
const MIN_WORD_BYTES: usize = 2;
const MAX_WORD_BYTES: usize = 8;

/// Each later part of a pattern that is tried costs a pass over the rest.
const MAX_STARTS: usize = 8;

struct Choice {
    words: BTreeSet<Vec<u8>>,
    /// The pattern starts with one word in one spelling, which the regex crates find quickly.
    is_plain: bool,
}

/// In lower case.
pub fn required(pattern: &Hir) -> Option<Vec<Vec<u8>>> {
    best(pattern).filter(|choice| !choice.is_plain).map(|choice| Vec::from_iter(choice.words))
}

fn best(pattern: &Hir) -> Option<Choice> {
    match pattern.kind() {
        HirKind::Capture(group) => best(&group.sub),
        HirKind::Concat(parts) => (0..parts.len().min(MAX_STARTS))
            .filter_map(|start| {
                let choice = starts_of(&Hir::concat(parts[start..].to_vec()))?;
                Some(Choice { is_plain: choice.is_plain && start == 0, ..choice })
            })
            .max_by_key(Choice::worth),
        HirKind::Alternation(ways) if ways.len() <= MAX_WORDS => {
            let mut words = BTreeSet::new();
            for way in ways {
                words.extend(best(way)?.words);
            }
            (words.len() <= MAX_WORDS).then_some(Choice { words, is_plain: false })
        }
        _ => starts_of(pattern),
    }
}

/// What a match of `pattern` can start with, cut until there are few enough.
fn starts_of(pattern: &Hir) -> Option<Choice> {
    let starts = Extractor::new().extract(pattern);
    let starts = starts.literals().filter(|_| starts.min_literal_len() >= Some(MIN_WORD_BYTES))?;
    (MIN_WORD_BYTES..=MAX_WORD_BYTES).rev().find_map(|length| {
        let cut = starts.iter().map(|start| &start.as_bytes()[..start.len().min(length)]);
        let words: BTreeSet<_> = cut.map(<[u8]>::to_ascii_lowercase).collect();
        (words.len() <= MAX_WORDS).then_some(Choice { words, is_plain: starts.len() == 1 })
    })
}

impl Choice {
    fn worth(&self) -> impl Ord + use<> {
        let shortest = self.words.iter().map(Vec::len).min().unwrap_or(0);
        (shortest.min(SPAN), self.is_plain, Reverse(self.words.len()), shortest)
    }
}
