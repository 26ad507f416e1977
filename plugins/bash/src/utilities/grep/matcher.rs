//! What `grep` looks for.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem::Finder;
use prefilter::Prefilter;

use crate::Bytes;
use crate::regex::{Flags, Regex, Syntax, Translation};
use crate::utilities::Options;

pub enum Matcher {
    Nothing,
    /// The usual case, and far quicker to set up.
    Literal(Box<Finder<'static>>),
    Regex(Box<Regex>, Option<Prefilter>),
}

impl Matcher {
    pub fn new(patterns: &[Bytes], options: &Options) -> Option<Self> {
        let syntax = match ["E", "F", "G"].map(|name| options.has(name)) {
            [true, false, false] => Syntax::Extended,
            [false, true, false] => Syntax::Fixed,
            [false, false, _] => Syntax::Basic,
            _ => return None,
        };
        let is_literal = |text: &[u8]| {
            text.is_utf8()
                && (syntax == Syntax::Fixed || text.find_byteset(r"\.[*^$+?(){|").is_none())
        };
        match patterns {
            [] => return Some(Self::Nothing),
            [only] if is_literal(only) && options.last_of(&["i", "w", "x"]).is_none() => {
                return Some(Self::Literal(Finder::new(only).into_owned().into()));
            }
            _ => {}
        }
        let flags = Flags { ignores_case: options.has("i"), multiline: true, within_lines: true };
        let mut translation = Translation::default();
        patterns.iter().try_for_each(|pattern| translation.add(pattern, syntax, flags))?;
        if options.has("x") {
            translation.text = format!("^(?:{})$", translation.text);
        } else if options.has("w") {
            translation.text = format!(r"\b{{start-half}}(?:{})\b{{end-half}}", translation.text);
        }
        let regex = Regex::of(translation, flags)?;
        let prefilter = regex.prefilter();
        Some(Self::Regex(regex.into(), prefilter))
    }

    /// The first line of `block` that matches, from the line that starts at `from`.
    pub fn next_line(&self, block: &[u8], mut from: usize) -> Option<Range<usize>> {
        match self {
            Self::Nothing => None,
            Self::Literal(finder) => line_at(block, from, from + finder.find(&block[from..])?),
            Self::Regex(regex, None) if !regex.has_edges => {
                line_at(block, from, regex.earliest_end(block, from)?)
            }
            Self::Regex(regex, prefilter) => loop {
                let skipped = prefilter.as_ref().map_or(Some(0), |it| it.find(&block[from..]))?;
                let line = line_at(block, from, from + skipped)?;
                if regex.is_match(&block[line.start..line.end - 1]) {
                    return Some(line);
                }
                from = line.end;
            },
        }
    }

    /// The matches in `line` that are not empty.
    pub fn find_all<'a>(&'a self, line: &'a [u8]) -> Box<dyn Iterator<Item = &'a [u8]> + 'a> {
        match self {
            Self::Literal(finder) if !finder.needle().is_empty() => {
                Box::new(finder.find_iter(line).map(|_| finder.needle()))
            }
            Self::Nothing | Self::Literal(_) => Box::new(std::iter::empty()),
            Self::Regex(regex, _) => {
                let subject = regex.subject(line);
                let mut from = 0;
                let all = std::iter::from_fn(move || {
                    let found = (from < line.len()).then(|| subject.find(from))??;
                    from = found.end + usize::from(found.is_empty());
                    Some(&line[found])
                });
                Box::new(all.filter(|found| !found.is_empty()))
            }
        }
    }
}

/// The block ends with a line break, and there is no line after that.
fn line_at(block: &[u8], from: usize, at: usize) -> Option<Range<usize>> {
    let start = memchr::memrchr(b'\n', &block[from..at]).map_or(from, |before| from + before + 1);
    Some(start..at + memchr::memchr(b'\n', &block[at..])? + 1)
}
