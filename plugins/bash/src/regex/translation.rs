//! From POSIX's syntax to the regex crate's.

use std::fmt::Write;

use bstr::ByteSlice;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

/// Classes and repeats of repeats, each of which takes far more to compile than to write.
const MAX_COSTLY: usize = 1000;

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
    pub(super) is_ambiguous: bool,
    /// It has `\b` or its like.
    pub(super) names_edges: bool,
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
                if flags.ignores_case && c.is_alphabetic() {
                    out.push('[');
                    members(c, c, flags, out);
                    out.push(']');
                } else {
                    literal(c, out);
                }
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
                'b' | 'B' | '<' | '>' => self.names_edges = true,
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

/// A range within a class, with its other cases if case is ignored.
///
/// To the C library, two characters are one letter if they have the same upper case. Unicode's
/// folding also joins a few signs to letters, and leaves out the dotless i.
fn members(low: char, high: char, flags: Flags, out: &mut String) {
    /// Capital theta symbol, capital sharp s, and the Ohm, Kelvin and Angstrom signs.
    const SIGNS: [char; 5] = ['\u{3f4}', '\u{1e9e}', '\u{2126}', '\u{212a}', '\u{212b}'];
    const LETTER_I: [char; 3] = ['i', 'I', '\u{131}'];
    fn class(all: &[char]) -> ClassUnicode {
        ClassUnicode::new(all.iter().map(|&c| ClassUnicodeRange::new(c, c)))
    }

    let mut all = ClassUnicode::new([ClassUnicodeRange::new(low, high)]);
    if flags.ignores_case && !SIGNS.contains(&low) {
        all.case_fold_simple();
        all.difference(&class(&SIGNS));
        if LETTER_I.iter().any(|c| (low..=high).contains(c)) {
            all.union(&class(&LETTER_I));
        }
    }
    for range in all.iter() {
        literal(range.start(), out);
        if range.end() != range.start() {
            out.push('-');
            literal(range.end(), out);
        }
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
                let mut high = low;
                if rest.starts_with('-') && !rest.starts_with("-]") {
                    next(rest);
                    high =
                        next(rest).filter(|&high| high.is_ascii() && high != '[' && high >= low)?;
                }
                members(low, high, flags, out);
            }
        }
    }
}
