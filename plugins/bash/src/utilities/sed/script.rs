//! Reading a `sed` script.

use bstr::ByteSlice;

use super::substitute::Substitution;
use crate::Bytes;
use crate::escapes::{control, digits};
use crate::pattern::characters;
use crate::regex::{Flags, Regex, Syntax};
use crate::shell::is_system;

pub enum Address {
    Line(u64),
    Last,
    Matching(Box<Regex>),
    /// `first~step`.
    Every(u64, u64),
    /// `,+count`.
    Following(u64),
}

pub struct Command {
    pub from: Option<Address>,
    pub to: Option<Address>,
    pub is_negated: bool,
    pub action: Action,
}

pub enum Action {
    /// One of the commands that take no argument.
    Plain(u8),
    /// `{`, and the command after its `}`.
    Block(usize),
    /// `b`, `t` or `T`, and where to.
    Branch(u8, usize),
    /// `a`, `i` or `c`, and its text; or `r`, and its file.
    Text(u8, Bytes),
    /// `q` or `Q`, and the status.
    Quit(u8, u8),
    Substitute(Box<Substitution>),
    Translate(Vec<(Bytes, Bytes)>),
}

struct Parser<'a> {
    rest: &'a [u8],
    syntax: Syntax,
    /// What an empty pattern stands for. GNU means the last one used, which is sure only if there
    /// is no other.
    patterns: Vec<(Bytes, bool)>,
    has_empty_pattern: bool,
}

/// `None` for an error, or for what only GNU's sed has.
pub fn parse(source: &[u8], syntax: Syntax) -> Option<Vec<Command>> {
    let mut parser =
        Parser { rest: source, syntax, patterns: Vec::new(), has_empty_pattern: false };
    let (mut commands, mut blocks, mut labels, mut branches) =
        (Vec::<Command>::new(), Vec::new(), Vec::new(), Vec::new());
    loop {
        parser.skip(" \t\n;");
        if parser.rest.is_empty() {
            break;
        }
        let from = parser.address()?;
        let to = if from.is_some() && parser.eat(b',') { Some(parser.address()??) } else { None };
        match (&from, &to) {
            (Some(Address::Line(0)), Some(Address::Matching(_))) => {}
            (Some(Address::Line(0) | Address::Following(_)), _) | (_, Some(Address::Every(..))) => {
                return None;
            }
            _ => {}
        }
        let is_negated = parser.eat(b'!');
        parser.skip(" \t");
        let letter = *parser.rest.split_off_first()?;
        if b"#:}".contains(&letter) {
            from.is_none().then_some(())?;
            match letter {
                b'#' => drop(parser.until("\n")),
                b':' => labels.push((
                    Some(parser.label()).filter(|label| !label.is_empty())?,
                    commands.len(),
                )),
                _ => {
                    let (open, end): (usize, _) = (blocks.pop()?, commands.len());
                    commands[open].action = Action::Block(end);
                    parser.end()?;
                }
            }
            continue;
        }
        match letter {
            b'{' => blocks.push(commands.len()),
            b'b' | b't' | b'T' => branches.push((parser.label(), letter, commands.len())),
            b'q' | b'Q' if to.is_some() => return None,
            _ => {}
        }
        commands.push(Command { from, to, is_negated, action: parser.action(letter)? });
    }
    labels.push((b"", commands.len()));
    for (label, letter, at) in branches {
        commands[at].action =
            Action::Branch(letter, labels.iter().rfind(|(name, _)| *name == label)?.1);
    }
    (blocks.is_empty() && (!parser.has_empty_pattern || parser.patterns.len() == 1))
        .then_some(commands)
}

/// Takes what follows a backslash, if it stands for a byte.
pub fn escaped_byte(rest: &mut &[u8]) -> Option<Option<u8>> {
    let (&letter, mut after) = rest.split_first()?;
    let byte = match letter {
        b'x' => digits(&mut after, 16, 2)? as u8,
        b'c' | b'd' | b'o' => return None,
        _ if letter != b'b'
            && let Some(byte) = control(letter) =>
        {
            byte
        }
        _ => return Some(None),
    };
    *rest = after;
    Some(Some(byte))
}

impl<'a> Parser<'a> {
    fn skip(&mut self, bytes: &str) {
        self.rest = &self.rest[self.rest.find_not_byteset(bytes).unwrap_or(self.rest.len())..];
    }

    fn until(&mut self, bytes: &str) -> &'a [u8] {
        self.rest
            .split_off(..self.rest.find_byteset(bytes).unwrap_or(self.rest.len()))
            .unwrap_or_default()
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.skip(" \t");
        self.rest.strip_prefix(&[byte]).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<u64> {
        self.skip(" \t");
        digits(&mut self.rest, 10, 9).map(u64::from)
    }

    fn label(&mut self) -> &'a [u8] {
        self.skip(" \t");
        self.until(" \t\n;}")
    }

    fn end(&mut self) -> Option<()> {
        self.skip(" \t");
        self.rest.first().is_none_or(|next| b"\n;}#".contains(next)).then_some(())
    }

    /// The outer `None` is an error.
    fn address(&mut self) -> Option<Option<Address>> {
        Some(Some(if let Some(line) = self.number() {
            if self.eat(b'~') {
                Address::Every(line, self.number().filter(|&step| step > 0)?)
            } else {
                Address::Line(line)
            }
        } else if self.eat(b'$') {
            Address::Last
        } else if self.eat(b'+') {
            Address::Following(self.number()?)
        } else if self.rest.starts_with(b"/") || self.eat(b'\\') {
            let delimiter = self.delimiter()?;
            let pattern = self.delimited(delimiter, true)?;
            let ignores_case = self.eat(b'I');
            Address::Matching(self.regex(&pattern, ignores_case)?.into())
        } else {
            return Some(None);
        }))
    }

    fn delimiter(&mut self) -> Option<u8> {
        self.rest
            .split_off_first()
            .copied()
            .filter(|&byte| byte.is_ascii_punctuation() && byte != b'\\')
    }

    fn delimited(&mut self, delimiter: u8, is_pattern: bool) -> Option<Bytes> {
        let mut text = Bytes::new();
        loop {
            match *self.rest.split_off_first().filter(|&&byte| byte != b'\n')? {
                byte if byte == delimiter => return Some(text),
                // GNU reads on past a delimiter within brackets.
                b'[' if is_pattern => {
                    let start = self.rest;
                    self.rest = self.rest.strip_prefix(b"^").unwrap_or(self.rest);
                    self.rest = self.rest.strip_prefix(b"]").unwrap_or(self.rest);
                    while *self.rest.first()? != b']' {
                        self.rest = &self.rest[if self.rest.starts_with(b"[:") {
                            self.rest.find(":]")? + 2
                        } else {
                            1
                        }..];
                    }
                    let set = &start[..start.len() - self.rest.len()];
                    (!set.contains_str([b'\\', delimiter]))
                        .then(|| text.extend(b"[".iter().chain(set)))?;
                }
                b'\\' => match *self.rest.split_off_first()? {
                    byte if byte == delimiter && is_pattern && b"|+?.*^$[](){}".contains(&byte) => {
                        return None;
                    }
                    byte if (byte == delimiter && byte != b'&') || byte == b'\n' => text.push(byte),
                    byte => text.extend([b'\\', byte]),
                },
                byte => text.push(byte),
            }
        }
    }

    fn regex(&mut self, mut source: &[u8], mut ignores_case: bool) -> Option<Regex> {
        let mut pattern = Bytes::new();
        while let Some(&byte) = source.split_off_first() {
            match if byte == b'\\' { escaped_byte(&mut source)? } else { Some(byte) } {
                Some(made)
                    if byte == b'\\' && made.is_ascii_punctuation() && !b"'\"".contains(&made) =>
                {
                    return None;
                }
                Some(byte) => pattern.push(byte),
                None => pattern.extend([byte, *source.split_off_first()?]),
            }
        }
        if pattern.is_empty() {
            self.has_empty_pattern = true;
            (pattern, ignores_case) = self.patterns.last().filter(|_| !ignores_case)?.clone();
        } else {
            self.patterns.push((pattern.clone(), ignores_case));
        }
        Regex::new(&pattern, self.syntax, Flags { ignores_case, ..Flags::default() })
    }

    /// Up to an unescaped line break.
    fn text(&mut self) -> Option<Bytes> {
        if self.eat(b'\\') {
            self.rest = self
                .rest
                .strip_prefix(b"\n")
                .or((!self.rest.starts_with(b"\\")).then_some(self.rest))?;
        } else if self.rest.starts_with(b"\n") {
            return None;
        }
        self.rest.first()?;
        let mut text = Bytes::new();
        while let Some(&byte) = self.rest.split_off_first().filter(|&&byte| byte != b'\n') {
            let escaped = if byte == b'\\' { escaped_byte(&mut self.rest)? } else { Some(byte) };
            text.push(escaped.or_else(|| self.rest.split_off_first().copied())?);
        }
        Some(text)
    }

    fn action(&mut self, letter: u8) -> Option<Action> {
        let action = match letter {
            b'{' | b'b' | b't' | b'T' => return Some(Action::Block(0)),
            b'a' | b'i' | b'c' => return Some(Action::Text(letter, self.text()?)),
            b'r' => {
                self.skip(" \t");
                let name = self.until("\n");
                let needs_jail = is_system(name) && name != b"/dev/stdin";
                (!name.is_empty() && !needs_jail).then(|| Action::Text(letter, name.into()))?
            }
            b'q' | b'Q' => Action::Quit(letter, self.number().unwrap_or(0) as u8),
            b's' => self.substitution()?,
            b'y' => {
                let delimiter = self.delimiter()?;
                let mut side = || {
                    let text =
                        self.delimited(delimiter, false)?.replace(r"\n", "\n").replace(r"\t", "\t");
                    (!text.contains(&b'\\'))
                        .then(|| characters(&text).map(Bytes::from).collect::<Vec<_>>())
                };
                let (from, to) = (side()?, side()?);
                (from.len() == to.len())
                    .then(|| Action::Translate(from.into_iter().zip(to).collect()))?
            }
            _ => b"=dDgGhHlnNpPxz".contains(&letter).then_some(Action::Plain(letter))?,
        };
        self.end().map(|()| action)
    }

    fn substitution(&mut self) -> Option<Action> {
        let delimiter = self.delimiter()?;
        let (pattern, replacement) =
            (self.delimited(delimiter, true)?, self.delimited(delimiter, false)?);
        let (mut nth, mut flags) = (None, Bytes::new());
        while self.end().is_none() {
            match self.number() {
                Some(number) => (number > 0 && nth.replace(number).is_none()).then_some(())?,
                None => flags.push(
                    *self
                        .rest
                        .split_off_first()
                        .filter(|flag| b"gpiI".contains(flag) && !flags.contains(flag))?,
                ),
            }
        }
        let regex = self.regex(&pattern, flags.find_byteset("iI").is_some())?;
        let substitution = Substitution::new(regex, &replacement, nth.unwrap_or(1), &flags)?;
        Some(Action::Substitute(substitution.into()))
    }
}
