//! Shell patterns: `*`, `?` and `[...]`, with `\` as the escape.

use bstr::ByteSlice;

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
        if let Some((name, after)) = rest.strip_prefix(b"[:").and_then(|it| it.split_once_str(":]"))
        {
            members.push(Member::Class(class(name).unwrap_or(|_| false)));
            rest = after;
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
        while let [next, after @ ..] = rest {
            let special = match next {
                b'*' => Some((Token::Star, after)),
                b'?' => Some((Token::Any, after)),
                b'[' => set(after),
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
        let count = self.tokens.len();
        let token = |index: usize| &self.tokens[if at_end { count - 1 - index } else { index }];
        // `reached[i]`: the first `i` tokens can match what has been read.
        let mut reached = vec![false; count + 1];
        reached[0] = true;
        let (mut length, mut found) = (0, None);
        loop {
            for index in 0..count {
                reached[index + 1] |= reached[index] && matches!(token(index), Token::Star);
            }
            if reached[count] {
                found = Some(length);
            }
            let next =
                if at_end { last(&text[..text.len() - length]) } else { first(&text[length..]) };
            let goes_on = (longest || found.is_none()) && reached.contains(&true);
            let Some((c, size)) = next.filter(|_| goes_on) else { return found };
            length += size;
            reached[count] = false;
            for index in (0..count).rev() {
                if reached[index] && !matches!(token(index), Token::Star) {
                    reached[index + 1] |= self.accepts(token(index), c);
                    reached[index] = false;
                }
            }
        }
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
                let holds = |member: &Member| match member {
                    Member::Range(low, high) => (fold(*low)..=fold(*high)).contains(&fold(c)),
                    Member::Class(class) => char::from_u32(c).is_some_and(class),
                };
                members.iter().any(holds) != *negated
            }
        }
    }
}
