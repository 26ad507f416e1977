//! Shell patterns: `*`, `?` and `[...]`, with `\` as the escape.

use std::ops::Range;

use bstr::ByteSlice;

use crate::runtime;

/// Well above `xdigit`. It keeps an unclosed `[:` from being read to the pattern's end.
const MAX_CLASS_BYTES: usize = 64;

pub struct Pattern {
    tokens: Vec<Token>,
    ignores_case: bool,
}

enum Token {
    Exactly(u32),
    Any,
    Star,
    Set { negated: bool, members: Vec<Member> },
}

enum Member {
    Range(u32, u32),
    Class(fn(char) -> bool),
}

/// The first character and its length. A byte that is not UTF-8 is one, beyond Unicode's range.
fn first(text: &[u8]) -> Option<(u32, usize)> {
    match bstr::decode_utf8(text) {
        (Some(c), length) => Some((c.into(), length)),
        _ => text.first().map(|&byte| (0x11_0000 + u32::from(byte), 1)),
    }
}

fn last(text: &[u8]) -> Option<(u32, usize)> {
    match bstr::decode_last_utf8(text) {
        (Some(c), length) => Some((c.into(), length)),
        _ => first(&text[text.len().checked_sub(1)?..]),
    }
}

/// All but the first `count` bytes, or the last.
pub fn beyond(text: &[u8], count: usize, at_end: bool) -> &[u8] {
    if at_end { &text[..text.len() - count] } else { &text[count..] }
}

fn character_at(text: &[u8], at: usize, at_end: bool) -> Option<(u32, usize)> {
    let rest = beyond(text, at, at_end);
    if at_end { last(rest) } else { first(rest) }
}

/// The text's characters, each as its bytes.
pub fn characters(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || text.split_off(..first(text)?.1))
}

pub fn class(name: &[u8]) -> Option<fn(char) -> bool> {
    Some(match name {
        b"alnum" => char::is_alphanumeric,
        b"alpha" => char::is_alphabetic,
        b"blank" => |c| c == ' ' || c == '\t',
        b"cntrl" => char::is_control,
        b"digit" => |c| c.is_ascii_digit(),
        b"graph" => |c| !c.is_control() && !is_space(c),
        b"lower" => char::is_lowercase,
        b"print" => |c| !c.is_control(),
        b"punct" => |c| !c.is_control() && !is_space(c) && !c.is_alphanumeric(),
        b"space" => is_space,
        b"upper" => char::is_uppercase,
        b"xdigit" => |c| c.is_ascii_hexdigit(),
        _ => return None,
    })
}

fn is_space(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// One character of the pattern, which may be escaped.
fn take(pattern: &mut &[u8]) -> Option<u32> {
    if let [b'\\', _, ..] = pattern {
        *pattern = &pattern[1..];
    }
    let (c, length) = first(pattern)?;
    *pattern = &pattern[length..];
    Some(c)
}

/// What follows a `[`, if it is closed.
fn set(mut rest: &[u8]) -> Option<(Token, &[u8])> {
    let negated = matches!(rest.first()?, b'!' | b'^');
    rest = &rest[usize::from(negated)..];
    let mut members = Vec::new();
    loop {
        if let ([b']', rest @ ..], false) = (rest, members.is_empty()) {
            return Some((Token::Set { negated, members }, rest));
        }
        if let [b'[', b':', after @ ..] = rest
            && let Some(end) = after[..after.len().min(MAX_CLASS_BYTES)].find(":]")
        {
            members.push(Member::Class(class(&after[..end]).unwrap_or(|_| false)));
            rest = &after[end + 2..];
            continue;
        }
        let low = take(&mut rest)?;
        let is_range = matches!(rest, [b'-', next, ..] if *next != b']');
        rest = &rest[usize::from(is_range)..];
        members.push(Member::Range(low, if is_range { take(&mut rest)? } else { low }));
    }
}

impl Pattern {
    pub fn new(mut rest: &[u8]) -> Self {
        let mut tokens = Vec::new();
        let after_last_set = rest.len() - rest.rfind_byte(b']').unwrap_or(0);
        while let [next, after @ ..] = rest {
            let special = match next {
                b'*' => Some((Token::Star, after)),
                b'?' => Some((Token::Any, after)),
                b'[' if rest.len() > after_last_set && !runtime::runs_out(after.len()) => {
                    set(after)
                }
                _ => None,
            };
            match special {
                Some((token, after)) => {
                    tokens.push(token);
                    rest = after;
                }
                None => tokens.extend(take(&mut rest).map(Token::Exactly)),
            }
        }
        Self { tokens, ignores_case: false }
    }

    pub fn ignoring_case(self, ignores_case: bool) -> Self {
        Self { ignores_case, ..self }
    }

    pub fn is_literal(&self) -> bool {
        self.tokens.iter().all(|token| matches!(token, Token::Exactly(_)))
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        self.matched(text, false, true) == Some(text.len())
    }

    /// The length of the longest or shortest match at the start of `text`, or at its end.
    pub fn matched(&self, text: &[u8], at_end: bool, longest: bool) -> Option<usize> {
        let mut runs = self.runs();
        let mut next = || if at_end { runs.next_back() } else { runs.next() };
        let mut length = self.fit(next()?, text, 0, at_end)?;
        // A run that is placed as early as it can be leaves the most room for the others, so no
        // place is ever tried again.
        let mut following = next();
        while let Some(run) = following {
            following = next();
            let takes_last = longest && following.is_none();
            length = if takes_last {
                text.len() - self.seek(run, beyond(text, length, at_end), 0, !at_end)?.start
            } else {
                self.seek(run, text, length, at_end)?.end
            };
        }
        Some(length)
    }

    /// The longest of the leftmost matches.
    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        // If the rest fails after the first run's first place, it fails after every later one.
        let start = self.seek(self.runs().next()?, text, 0, false)?.start;
        Some(start..start + self.matched(&text[start..], false, true)?)
    }

    /// What lies between the stars.
    fn runs(&self) -> impl DoubleEndedIterator<Item = &[Token]> {
        self.tokens.split(|token| matches!(token, Token::Star))
    }

    /// Where `run` ends if it matches at `at`. Both count from the text's end if `at_end`.
    fn fit(&self, run: &[Token], text: &[u8], mut at: usize, at_end: bool) -> Option<usize> {
        for index in 0..run.len() {
            let token = &run[if at_end { run.len() - 1 - index } else { index }];
            let (c, size) = character_at(text, at, at_end)?;
            self.accepts(token, c).then(|| at += size)?;
        }
        Some(at)
    }

    /// The first place from `at` where `run` fits.
    fn seek(
        &self,
        run: &[Token],
        text: &[u8],
        mut at: usize,
        at_end: bool,
    ) -> Option<Range<usize>> {
        // A token takes at least a byte.
        while run.len() <= text.len() - at && !runtime::runs_out(run.len()) {
            if let Some(end) = self.fit(run, text, at, at_end) {
                return Some(at..end);
            }
            at += character_at(text, at, at_end)?.1;
        }
        None
    }

    fn accepts(&self, token: &Token, c: u32) -> bool {
        let fold = |c: u32| {
            let c_folded = char::from_u32(c).filter(|_| self.ignores_case);
            c_folded.and_then(|c| c.to_lowercase().next()).map_or(c, u32::from)
        };
        match token {
            Token::Exactly(expected) => fold(*expected) == fold(c),
            Token::Any | Token::Star => true,
            Token::Set { negated, members } => {
                runtime::runs_out(members.len());
                let holds = |member: &Member| match member {
                    Member::Range(low, high) => (fold(*low)..=fold(*high)).contains(&fold(c)),
                    Member::Class(class) => char::from_u32(c).is_some_and(class),
                };
                members.iter().any(holds) != *negated
            }
        }
    }
}
