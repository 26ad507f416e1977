//! POSIX regular expressions with GNU's extensions, in a UTF-8 locale.

mod edges;
mod translation;

use std::cell::OnceCell;
use std::ops::Range;

use prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::Hir;

use self::edges::Disguised;
pub use self::translation::{Flags, Syntax, Translation};
use crate::runtime;

/// The compiler recurses. A group with alternatives and a repeat counts four times.
const MAX_NESTING: u32 = 100;

pub struct Regex {
    first: meta::Regex,
    /// Built when the extent of a match first matters.
    longest: OnceCell<Option<meta::Regex>>,
    parsed: Hir,
    is_ambiguous: bool,
    /// It looks for the edges of words, so its texts are disguised.
    pub has_edges: bool,
    /// A byte that is not UTF-8 is read as Latin-1 at an edge, as for `\b` but not for `grep -w`.
    reads_latin: bool,
}

fn parse(text: &str, flags: Flags) -> Option<Hir> {
    let syntax = syntax::Config::new()
        .nest_limit(MAX_NESTING)
        .utf8(false)
        .multi_line(flags.multiline)
        .dot_matches_new_line(!flags.multiline);
    syntax::parse_with(text, &syntax).ok()
}

fn build(parsed: &Hir, kind: MatchKind) -> Option<meta::Regex> {
    let config = meta::Config::new().match_kind(kind).utf8_empty(false);
    meta::Builder::new().configure(config).build_from_hir(parsed).ok()
}

impl Regex {
    pub fn new(pattern: &[u8], syntax: Syntax, flags: Flags) -> Option<Self> {
        let mut translation = Translation::default();
        translation.add(pattern, syntax, flags)?;
        Self::of(translation, flags)
    }

    pub fn of(translation: Translation, flags: Flags) -> Option<Self> {
        let mut parsed = parse(&translation.text, flags)?;
        let has_edges = parsed.properties().look_set().contains_word();
        if has_edges {
            parsed = edges::blind_to_disguises(parsed, &translation.text)?;
        }
        Some(Self {
            first: build(&parsed, MatchKind::LeftmostFirst)?,
            longest: OnceCell::new(),
            parsed,
            is_ambiguous: translation.is_ambiguous,
            has_edges,
            reads_latin: translation.names_edges,
        })
    }

    pub fn prefilter(&self) -> Option<Prefilter> {
        Prefilter::new(&self.parsed)
    }

    /// How many groups it has, the whole match included.
    pub fn groups(&self) -> usize {
        self.first.captures_len()
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.first.is_match(&*self.subject(text).disguised.text)
    }

    /// Somewhere at or before the end of the first match. Not for a pattern that `has_edges`.
    pub fn earliest_end(&self, text: &[u8], from: usize) -> Option<usize> {
        let input = Input::new(text).range(from..).earliest(true);
        self.first.search_half(&input).map(|found| found.offset())
    }

    pub fn subject<'a>(&'a self, text: &'a [u8]) -> Subject<'a> {
        let disguised = match self.has_edges && !text.is_ascii() {
            true => Disguised::new(text, self.reads_latin),
            false => Disguised::plain(text),
        };
        Subject { regex: self, disguised }
    }
}

/// A text that is ready for any number of searches.
pub struct Subject<'a> {
    regex: &'a Regex,
    disguised: Disguised<'a>,
}

impl Subject<'_> {
    /// The longest of the leftmost matches.
    pub fn find(&self, from: usize) -> Option<Range<usize>> {
        let Regex { first, longest, parsed, is_ambiguous, .. } = self.regex;
        let text = &*self.disguised.text;
        let from = self.disguised.place_of(from);
        // Each search can read to the end, so many of them in one long line take quadratic time.
        if runtime::runs_out(text.len() - from) {
            return None;
        }
        let mut found = first.search(&Input::new(text).range(from..))?.range();
        if *is_ambiguous && found.end < text.len() {
            let longest = longest.get_or_init(|| build(parsed, MatchKind::All));
            let input = Input::new(text).range(found.start..).anchored(Anchored::Yes);
            found.end = longest.as_ref()?.search_half(&input)?.offset();
        }
        Some(self.disguised.original(found))
    }

    /// The groups of a match that [`find`](Self::find) gave, starting with the whole.
    pub fn groups(&self, found: Range<usize>) -> Vec<Option<Range<usize>>> {
        let Regex { first, longest, .. } = self.regex;
        let found = self.disguised.place_of(found.start)..self.disguised.place_of(found.end);
        let input = Input::new(&*self.disguised.text).range(found.clone()).anchored(Anchored::Yes);
        let mut captures = first.create_captures();
        first.search_captures(&input, &mut captures);
        if let Some(Some(longest)) = longest.get()
            && captures.get_match().is_none_or(|first| first.end() != found.end)
        {
            longest.search_captures(&input, &mut captures);
        }
        captures.iter().map(|span| Some(self.disguised.original(span?.range()))).collect()
    }
}
