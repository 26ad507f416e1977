//! From a model's pattern to a matcher of lines.

use std::fmt::Display;

use grep_matcher::{ByteSet, LineMatchKind, LineTerminator, Match, Matcher, NoCaptures, NoError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use mortise_sdk::{Error, Result, anyhow};
use prefilter::{Prefilter, Word};
use regex_syntax::ParserBuilder;
use regex_syntax::ast::parse::Parser;
use regex_syntax::hir::{Class, Hir, HirKind};
use unicode_normalization::UnicodeNormalization;

pub struct Pattern {
    regex: RegexMatcher,
    prefilter: Option<Prefilter>,
    /// Only where there is no prefilter, which may have chosen a rarer word.
    word: Option<Word>,
    /// All that it can match is ASCII, which legacy encodings spell as UTF-8 does.
    pub is_ascii: bool,
}

impl Pattern {
    pub fn new(text: &str, is_literal: bool, ignore_case: bool) -> Result<Self> {
        let text = if is_literal { regex_syntax::escape(text) } else { text.into() };
        // The matcher puts a group around it, which would show in an error and make `a)(b` valid.
        Parser::new().parse(&text).map_err(refusal)?;
        let mut forms = vec![in_either_composition(&text), text];
        forms.dedup();
        let regex = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build_many(&forms)
            .map_err(refusal)?;
        // The matcher keeps its own reading of the pattern to itself.
        let mut parser = ParserBuilder::new().case_insensitive(ignore_case).utf8(false).build();
        let parsed = parser.parse(&format!("(?:{})", forms.join(")|(?:")));
        let parsed = parsed.ok();
        let prefilter = parsed.as_ref().and_then(Prefilter::new);
        Ok(Self {
            regex,
            word: parsed.as_ref().filter(|_| prefilter.is_none()).and_then(Word::starting),
            prefilter,
            is_ascii: parsed.as_ref().is_some_and(is_ascii),
        })
    }

    /// Whether it is sure not to match these bytes, whichever encoding without a mark they are in.
    pub fn rules_out(&self, bytes: &[u8]) -> bool {
        let lacks_word = || self.word.as_ref().is_some_and(|word| !word.is_in(bytes));
        self.is_ascii && (lacks_word() || matches!(self.find_candidate_line(bytes), Ok(None)))
    }
}

impl Matcher for Pattern {
    type Captures = NoCaptures;
    type Error = NoError;

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        match &self.prefilter {
            Some(prefilter) => Ok(prefilter.find(text).map(LineMatchKind::Candidate)),
            None => self.regex.find_candidate_line(text),
        }
    }

    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        self.regex.find_at(text, at)
    }

    fn shortest_match_at(&self, text: &[u8], at: usize) -> Result<Option<usize>, NoError> {
        self.regex.shortest_match_at(text, at)
    }

    fn new_captures(&self) -> Result<NoCaptures, NoError> {
        Ok(NoCaptures::new())
    }

    fn non_matching_bytes(&self) -> Option<&ByteSet> {
        self.regex.non_matching_bytes()
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.regex.line_terminator()
    }
}

fn refusal(cause: impl Display) -> Error {
    anyhow!("{cause}\nPatterns match within one line. Use literal=true for plain text.")
}

fn is_ascii(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.is_ascii(),
        // To ignore case adds the long s and the Kelvin sign, which legacy encodings all but lack.
        HirKind::Class(Class::Unicode(class)) => (class.iter())
            .all(|it| it.end().is_ascii() || (it.len() == 1 && "ſ\u{212a}".contains(it.end()))),
        HirKind::Class(Class::Bytes(class)) => class.is_ascii(),
        HirKind::Look(_) => !pattern.properties().look_set().contains_word(),
        other => other.subs().iter().all(is_ascii),
    }
}

/// Lets `é` also match `e` with a combining accent, as some systems save it. A class holds single
/// characters, so all that could be inside one is left alone.
fn in_either_composition(pattern: &str) -> String {
    let either = |text: &str| -> String {
        let forms = text.nfc().map(|c| (c, [c].into_iter().nfd().collect::<String>()));
        forms
            .map(
                |(c, parts)| {
                    if parts.chars().count() > 1 { format!("(?:{c}|{parts})") } else { c.into() }
                },
            )
            .collect()
    };
    match (pattern.find('['), pattern.rfind(']')) {
        (Some(open), Some(close)) if open < close => {
            either(&pattern[..open]) + &pattern[open..close] + &either(&pattern[close..])
        }
        _ => either(pattern),
    }
}
