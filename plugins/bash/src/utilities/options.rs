//! Arguments as GNU's `getopt_long` reads them. Anything that is not listed is declined.

use std::str::FromStr;

use bstr::ByteSlice;

use crate::Bytes;

pub struct Options {
    /// Each under the first of its names.
    pub given: Vec<(&'static str, Bytes)>,
    pub operands: Vec<Bytes>,
}

impl Options {
    /// `known` is like `q|quiet n|lines= i|in-place?`. `=` takes a value, and `?` may have one
    /// attached. A leading `+` ends the options at the first operand.
    pub fn parse(mut rest: &[Bytes], known: &'static str) -> Option<Self> {
        let find = |name: &[u8], is_long: bool| {
            known.split([' ', '+']).find_map(|entry| {
                let mut names = entry.trim_end_matches(['=', '?']).split('|');
                let first = names.clone().next()?;
                let is_meant = names.any(|it| it.as_bytes() == name && (it.len() > 1) == is_long);
                (is_meant && !first.is_empty())
                    .then(|| (first, entry.ends_with('='), entry.ends_with('?')))
            })
        };
        let (mut given, mut operands) = (Vec::new(), Vec::new());
        while let Some(word) = rest.split_off_first() {
            match &word[..] {
                b"--" => break,
                [b'-', b'-', long @ ..] => {
                    let (name, value) = long
                        .split_once_str("=")
                        .map_or((long, None), |(name, value)| (name, Some(value)));
                    given.push(match (find(name, true)?, value) {
                        ((_, false, false), Some(_)) => return None,
                        ((name, true, _), None) => (name, rest.split_off_first()?.clone()),
                        ((name, ..), value) => (name, value.unwrap_or_default().into()),
                    });
                }
                [b'-', letters @ ..] if !letters.is_empty() => {
                    let mut letters = letters;
                    while let Some(letter) = letters.split_off(..1) {
                        given.push(match find(letter, false)? {
                            (name, true, _) if letters.is_empty() => {
                                (name, rest.split_off_first()?.clone())
                            }
                            (name, false, false) => (name, Bytes::new()),
                            (name, ..) => (name, std::mem::take(&mut letters).into()),
                        });
                    }
                }
                _ => {
                    operands.push(word.clone());
                    if known.starts_with('+') {
                        break;
                    }
                }
            }
        }
        operands.extend_from_slice(rest);
        Some(Self { given, operands })
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.given.iter().filter(move |(given, _)| *given == name).map(|(_, value)| &value[..])
    }

    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.values(name).last()
    }

    pub fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// Of options that override each other, the one that counts.
    pub fn last_of(&self, names: &[&str]) -> Option<&'static str> {
        self.given.iter().map(|&(name, _)| name).rfind(|name| names.contains(name))
    }

    /// `None` if it is given and is no number.
    pub fn number<T: FromStr>(&self, name: &str, default: T) -> Option<T> {
        self.value(name).map_or(Some(default), number)
    }

    /// Declines a call with no operand.
    pub fn with_operands(self) -> Option<Self> {
        (!self.operands.is_empty()).then_some(self)
    }

    /// No operand means standard input.
    pub fn or_stdin(mut self) -> Self {
        self.operands.extend(self.operands.is_empty().then(|| b"-".into()));
        self
    }
}

/// Plain digits only.
pub fn number<T: FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok().filter(|_| text.iter().all(u8::is_ascii_digit))?.parse().ok()
}
