//! POSIX regular expressions with GNU's extensions, in a UTF-8 locale.

use std::cell::OnceCell;
use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use prefilter::Prefilter;
use regex_automata::util::captures::Captures;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::Hir;

use crate::runtime;

/// Classes and repeats of repeats, each of which takes far more to compile than to write.
const MAX_COSTLY: usize = 1000;
/// The compiler recurses. A group with alternatives and a repeat counts four times.
const MAX_NESTING: u32 = 100;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Basic,
    Extended,
    Fixed,
}

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub ignores_case: bool,
    /// `^` and `$` match at each line.
    pub multiline: bool,
    /// Nothing matches a line break, so that many lines can be searched at once.
    pub within_lines: bool,
}

impl Flags {
    /// What no class may hold.
    fn excluded(self) -> &'static str {
        if self.within_lines { r"\n" } else { "" }
    }
}

/// A pattern in the regex crate's syntax.
#[derive(Default)]
pub struct Translation {
    pub text: String,
    /// The first match that the crate prefers may not be the longest, which POSIX wants.
    is_ambiguous: bool,
    costly: usize,
}

impl Translation {
    /// Adds an alternative. `None` for back-references, for errors, and for what GNU warns of.
    pub fn add(&mut self, pattern: &[u8], syntax: Syntax, flags: Flags) -> Option<()> {
        if !self.text.is_empty() {
            self.text.push('|');
            self.is_ambiguous = true;
        }
        let mut rest = pattern.to_str().ok()?;
        let out = &mut self.text;
        out.push_str("(?:");
        let no_break = flags.excluded();
        // Where the last thing that can be repeated starts, and where each open group does.
        let (mut atom, mut groups): (Option<usize>, _) = (None, Vec::new());
        let (mut at_start, mut repeats) = (true, 0);
        while let Some(mut c) = next(&mut rest) {
            let is_escaped = c == '\\' && syntax != Syntax::Fixed;
            if is_escaped {
                c = next(&mut rest)?;
            }
            let is_operator = match c {
                _ if syntax == Syntax::Fixed => false,
                '(' | ')' | '|' | '{' | '+' | '?' => is_escaped == (syntax == Syntax::Basic),
                '*' => !is_escaped && (atom.is_some() || syntax == Syntax::Extended),
                '^' => !is_escaped && (at_start || syntax == Syntax::Extended),
                '$' => {
                    let at_end =
                        rest.is_empty() || rest.starts_with(r"\)") || rest.starts_with(r"\|");
                    !is_escaped && (at_end || syntax == Syntax::Extended)
                }
                '.' | '[' => !is_escaped,
                _ => is_escaped && (c.is_alphanumeric() || "<>`'".contains(c)),
            };
            let start = out.len();
            at_start = is_operator && matches!(c, '(' | '|');
            if !is_operator {
                literal(c, out);
                atom = Some(start);
                continue;
            }
            if self.costly > MAX_COSTLY {
                return None;
            }
            if matches!(c, '*' | '+' | '?' | '{') {
                let repeated = atom?;
                if out.ends_with(['*', '+', '?', '}']) {
                    self.costly += 1;
                    out.insert_str(repeated, "(?:");
                    out.push(')');
                }
                repeats += 1;
                self.is_ambiguous |= repeats > 1;
                out.push(c);
                if c == '{' {
                    let bounds;
                    (bounds, rest) = rest.split_once(if is_escaped { r"\}" } else { "}" })?;
                    bounds.bytes().all(|c| c.is_ascii_digit() || c == b',').then_some(())?;
                    write!(out, "{}{bounds}}}", if bounds.starts_with(',') { "0" } else { "" })
                        .ok()?;
                }
                continue;
            }
            atom = matches!(c, '.' | '[' | 'w' | 'W' | 's' | 'S').then_some(start);
            match c {
                '(' => groups.push(start),
                ')' => atom = Some(groups.pop()?),
                '|' => self.is_ambiguous = true,
                _ => {}
            }
            self.costly += usize::from(matches!(c, '[' | 'w' | 'W' | 's' | 'S'));
            match c {
                '(' | ')' | '|' | '^' | '$' | '.' => out.push(c),
                '[' => bracket(&mut rest, flags, out, &mut self.costly)?,
                'w' => write!(out, "[{ALNUM}_]").ok()?,
                'W' => write!(out, "[^{ALNUM}_{no_break}]").ok()?,
                's' => write!(out, "[[{SPACE}]--[{no_break}a]]").ok()?,
                'S' => write!(out, "[^{SPACE}]").ok()?,
                'b' | 'B' | '<' | '>' => write!(out, "\\{c}").ok()?,
                _ => return None,
            }
        }
        out.push(')');
        groups.is_empty().then_some(())
    }
}

const ALNUM: &str = r"[\w--[\p{Mn}\p{Me}\p{Pc}]]";
const SPACE: &str = r"[\s--[\x{85}\x{a0}\x{2007}\x{202f}]]";

fn next(text: &mut &str) -> Option<char> {
    let c = text.chars().next()?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

fn literal(c: char, out: &mut String) {
    if c.is_ascii_punctuation() {
        _ = write!(out, r"\x{:02x}", u32::from(c));
    } else {
        out.push(c);
    }
}

/// Takes what follows a `[`.
fn bracket(rest: &mut &str, flags: Flags, out: &mut String, costly: &mut usize) -> Option<()> {
    let no_break = flags.excluded();
    out.push_str("[[");
    if let Some(after) = rest.strip_prefix('^') {
        *rest = after;
        out.push('^');
    }
    // `[:space:]` without its outer brackets is an error.
    if rest.starts_with(':') && rest.split(']').next()?[1..].ends_with(':') {
        return None;
    }
    let start = out.len();
    loop {
        match next(rest)? {
            ']' if out.len() > start => return write!(out, "]--[{no_break}[a&&b]]]").ok(),
            '[' if rest.starts_with([':', '.', '=']) => {
                let name;
                (name, *rest) = rest.strip_prefix(':')?.split_once(":]")?;
                *costly += 1;
                match name {
                    _ if *costly > MAX_COSTLY => return None,
                    "alnum" => out.push_str(ALNUM),
                    "upper" | "lower" if flags.ignores_case => {
                        write!(out, "[{ALNUM}--0-9]").ok()?
                    }
                    "alpha" => write!(out, "[{ALNUM}--0-9]").ok()?,
                    "blank" => write!(out, r"[{SPACE}--[\n-\r\x{{2028}}\x{{2029}}]]").ok()?,
                    "cntrl" => out.push_str(r"\p{Cc}\x{2028}\x{2029}"),
                    "digit" | "xdigit" => write!(out, "[:{name}:]").ok()?,
                    "graph" => write!(out, r"[^\p{{Cc}}{SPACE}]").ok()?,
                    "lower" => out.push_str(r"\p{Ll}"),
                    "print" => out.push_str(r"[^\p{Cc}\x{2028}\x{2029}]"),
                    "punct" => write!(out, r"[^\p{{Cc}}{SPACE}{ALNUM}]").ok()?,
                    "space" => out.push_str(SPACE),
                    "upper" => out.push_str(r"\p{Lu}"),
                    _ => return None,
                }
            }
            low => {
                literal(low, out);
                if rest.starts_with('-') && !rest.starts_with("-]") {
                    next(rest);
                    out.push('-');
                    literal(next(rest).filter(|high| high.is_ascii() && *high != '[')?, out);
                }
            }
        }
    }
}

pub struct Regex {
    first: meta::Regex,
    /// Built when the extent of a match first matters.
    longest: OnceCell<Option<meta::Regex>>,
    parsed: Hir,
    is_ambiguous: bool,
}

fn parse(text: &str, flags: Flags) -> Option<Hir> {
    let syntax = syntax::Config::new()
        .nest_limit(MAX_NESTING)
        .utf8(false)
        .case_insensitive(flags.ignores_case)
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
        let (parsed, is_ambiguous) = (parse(&translation.text, flags)?, translation.is_ambiguous);
        let first = build(&parsed, MatchKind::LeftmostFirst)?;
        Some(Self { first, longest: OnceCell::new(), parsed, is_ambiguous })
    }

    pub fn prefilter(&self) -> Option<Prefilter> {
        Prefilter::new(&self.parsed)
    }

    /// How many groups it has, the whole match included.
    pub fn groups(&self) -> usize {
        self.first.captures_len()
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.first.is_match(text)
    }

    /// Somewhere at or before the end of the first match.
    pub fn earliest_end(&self, text: &[u8], from: usize) -> Option<usize> {
        let input = Input::new(text).range(from..).earliest(true);
        self.first.search_half(&input).map(|found| found.offset())
    }

    /// The longest of the leftmost matches.
    pub fn find(&self, text: &[u8], from: usize) -> Option<Range<usize>> {
        // Each search can read to the end, so many of them in one long line take quadratic time.
        if runtime::runs_out(text.len() - from) {
            return None;
        }
        let found = self.first.search(&Input::new(text).range(from..))?.range();
        if !self.is_ambiguous || found.end == text.len() {
            return Some(found);
        }
        let longest = self.longest.get_or_init(|| build(&self.parsed, MatchKind::All));
        let input = Input::new(text).range(found.start..).anchored(Anchored::Yes);
        Some(found.start..longest.as_ref()?.search_half(&input)?.offset())
    }

    /// The groups of a match that [`find`](Self::find) gave.
    pub fn captures(&self, text: &[u8], found: Range<usize>) -> Captures {
        let input = Input::new(text).range(found.clone()).anchored(Anchored::Yes);
        let mut captures = self.first.create_captures();
        self.first.search_captures(&input, &mut captures);
        if let Some(Some(longest)) = self.longest.get()
            && captures.get_match().is_none_or(|first| first.end() != found.end)
        {
            longest.search_captures(&input, &mut captures);
        }
        captures
    }
}
