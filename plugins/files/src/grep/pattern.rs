//! From a model's pattern to a matcher of lines.

use grep_matcher::{ByteSet, LineMatchKind, LineTerminator, Match, Matcher, NoCaptures, NoError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use mortise_sdk::{Result, anyhow};
use prefilter::Prefilter;
use regex_syntax::ParserBuilder;
use unicode_normalization::UnicodeNormalization;

pub struct Pattern {
    regex: RegexMatcher,
    prefilter: Option<Prefilter>,
}

impl Pattern {
    pub fn new(text: &str, is_literal: bool, ignore_case: bool) -> Result<Self> {
        let text = if is_literal { regex_syntax::escape(text) } else { text.into() };
        let mut forms = vec![in_either_composition(&text), text];
        forms.dedup();
        let regex = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build_many(&forms)
            .map_err(|error| {
                anyhow!("{error}\nPatterns match within one line. Use literal=true for plain text.")
            })?;
        // The matcher keeps its own reading of the pattern to itself.
        let mut parser = ParserBuilder::new().case_insensitive(ignore_case).utf8(false).build();
        let parsed = parser.parse(&format!("(?:{})", forms.join(")|(?:")));
        Ok(Self { regex, prefilter: parsed.ok().as_ref().and_then(Prefilter::new) })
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
