//! Words: quotes, and the expansions that start with `$`, `` ` `` or `~`.

use std::rc::Rc;

use bstr::ByteSlice;

use super::cursor::{Parsed, Parser, ends_word, lacks};
use super::{Expansion, List, Part, Word, braces, check_variable, name_length};
use crate::Bytes;
use crate::escapes::{Dialect, unescape};

/// What each step through a word takes from the budget beyond its text, and each new part.
const STEP_BYTES: usize = 3;
const PART_BYTES: usize = 48;

/// Where the text stands, which decides what ends it and what quotes mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Plain,
    /// After `=~`.
    Regex,
    /// Within a `${...}` that is itself in double quotes, a backslash escapes anything.
    Double {
        escapes_all: bool,
    },
    Document,
    Subscript,
    /// Up to any of these bytes, outside parentheses.
    Arithmetic(&'static [u8]),
    /// Within `${...}`, up to any of these bytes.
    Operand {
        quoted: bool,
        ends: &'static [u8],
    },
}

impl Context {
    fn is_quoted(self) -> bool {
        matches!(
            self,
            Self::Double { .. }
                | Self::Document
                | Self::Arithmetic(_)
                | Self::Operand { quoted: true, .. }
        )
    }

    fn ends_at(self, byte: u8, depth: usize) -> bool {
        match self {
            Self::Plain => ends_word(byte),
            Self::Regex => depth == 0 && ends_word(byte) && !b"(|".contains(&byte),
            Self::Double { .. } => byte == b'"',
            Self::Document => false,
            Self::Subscript => depth == 0 && byte == b']',
            Self::Arithmetic(ends) => depth == 0 && ends.contains(&byte),
            Self::Operand { ends, .. } => ends.contains(&byte),
        }
    }

    fn escapes(self, byte: u8) -> bool {
        match byte {
            b'$' | b'`' | b'\\' => true,
            b'"' => self != Self::Document,
            b'}' if matches!(self, Self::Operand { .. }) => true,
            _ => !self.is_quoted() || self == Self::Double { escapes_all: true },
        }
    }
}

fn push(word: &mut Word, quoted: bool, bytes: &[u8]) {
    match (word.last_mut(), quoted) {
        (Some(Part::Quoted(text)), true) | (Some(Part::Bare(text)), false) => text.extend(bytes),
        (_, true) => word.push(Part::Quoted(bytes.into())),
        (_, false) => word.push(Part::Bare(bytes.into())),
    }
}

/// Marks each `~` that stands for the home directory. In a value, one may also follow a colon.
pub fn with_homes(word: Word, is_value: bool) -> Parsed<Word> {
    if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(&b'~'))) {
        return Ok(word);
    }
    let value_start = match &word[0] {
        _ if is_value => Some(0),
        Part::Bare(text) => Some(name_length(text))
            .filter(|&end| end > 0 && text.get(end) == Some(&b'='))
            .map(|end| end + 1),
        _ => None,
    };
    let (count, mut marked) = (word.len(), Word::new());
    for (index, part) in word.into_iter().enumerate() {
        let Part::Bare(text) = part else {
            marked.push(part);
            continue;
        };
        for (at, &byte) in text.iter().enumerate() {
            let may_start = (index == 0 && at == value_start.unwrap_or(0))
                || (value_start.is_some() && text[..at].ends_with(b":"));
            match text.get(at + 1) {
                _ if byte != b'~' || !may_start => push(&mut marked, false, &[byte]),
                None if index + 1 < count => push(&mut marked, false, &[byte]),
                None | Some(b'/' | b':') => marked.push(Part::Home),
                _ => return lacks("`~name`"),
            }
        }
    }
    Ok(marked)
}

impl Parser<'_> {
    /// One word, in a place where braces do not expand.
    pub fn word(&mut self) -> Parsed<Word> {
        if self.next_token().is_empty() {
            return self.unexpected();
        }
        with_homes(self.parts(Context::Plain)?, false)
    }

    /// One word, or the several that its braces give. They expand on the text, before all else.
    pub fn words(&mut self, words: &mut Vec<Word>) -> Parsed<()> {
        self.blanks();
        let start = self.rest;
        let word = self.word()?;
        if !word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(&b'{'))) {
            words.push(word);
            return Ok(());
        }
        let (source, budget) = (self.since(start), self.budget);
        let (mut parser, mut pieces) = (self.inner(source), Vec::new());
        while !parser.rest.is_empty() {
            let start = parser.rest;
            parser.part(Context::Plain, &mut Word::new())?;
            pieces.push(parser.since(start));
        }
        for text in braces::expand(&pieces, budget)?.iter().filter(|text| !text.is_empty()) {
            let word = self.inner(text).parts(Context::Plain)?;
            words.push(if text.starts_with(b"~") { with_homes(word, false)? } else { word });
        }
        Ok(())
    }

    pub fn parts(&mut self, context: Context) -> Parsed<Word> {
        let (mut word, mut depth) = (Word::new(), 0);
        let (open, close) = if context == Context::Subscript { (b'[', b']') } else { (b'(', b')') };
        while let Some(byte) = self.peek().filter(|&byte| !context.ends_at(byte, depth)) {
            depth = (depth + usize::from(byte == open)).saturating_sub(usize::from(byte == close));
            let (start, parts) = (self.rest, word.len());
            self.part(context, &mut word)?;
            self.budget
                .spend(self.since(start).len() + STEP_BYTES + (word.len() - parts) * PART_BYTES)?;
        }
        Ok(word)
    }

    /// Takes one byte of plain text, or one whole quote or expansion.
    fn part(&mut self, context: Context, word: &mut Word) -> Parsed<()> {
        let quoted = context.is_quoted();
        let has_quotes = !matches!(context, Context::Double { .. } | Context::Document);
        let byte = self.take(1)[0];
        let expansion = match (byte, self.peek()) {
            (b'`', _) => Expansion::Command(self.backquoted(context)?),
            (b'$', Some(b'(')) if self.eat("((") => {
                Expansion::Arithmetic(self.nested(|it| it.arithmetic("))"))?)
            }
            (b'$', Some(b'(')) if self.eat("(") => Expansion::Command(self.substitution()?),
            (b'$', Some(b'{')) if self.eat("{") => {
                Expansion::Parameter(self.nested(|it| it.braced(quoted))?)
            }
            (b'$', Some(b'[')) => return lacks("`$[`"),
            (b'$', _) if self.is_name_continued() => return lacks("a line break within `$name`"),
            (b'$', _) if let Some(parameter) = self.unbraced()? => Expansion::Parameter(parameter),
            (b'$', Some(b'"')) if has_quotes => return Ok(()),
            (b'$', Some(b'\'')) if has_quotes => return self.escaped_quote(word),
            (b'"', _) if has_quotes => {
                let escapes_all = matches!(context, Context::Operand { quoted: true, .. });
                let inner = self.nested(|it| it.parts(Context::Double { escapes_all }))?;
                if inner.is_empty() {
                    push(word, true, b"");
                }
                self.expect("\"")?;
                let has_text = inner.iter().any(|part| matches!(part, Part::Quoted(_)));
                if has_text || inner.len() < 2 || !inner.iter().any(Part::is_quoted_list) {
                    word.extend(inner);
                } else {
                    word.push(Part::Expansion {
                        quoted: true,
                        of: Expansion::QuotedList(inner).into(),
                    });
                }
                return Ok(());
            }
            (b'\'', _) if !quoted => {
                let length = self.rest.find_byte(b'\'').unwrap_or(self.rest.len());
                push(word, true, self.take(length));
                return self.expect("'");
            }
            (b'\\', Some(b'\n')) => return self.expect("\n"),
            (b'\\', Some(next)) if context.escapes(next) => {
                push(word, true, self.take(bstr::decode_utf8(self.rest).1));
                return Ok(());
            }
            _ => {
                push(word, quoted || byte == b'\\', &[byte]);
                return Ok(());
            }
        };
        word.push(Part::Expansion { quoted, of: Rc::new(expansion) });
        Ok(())
    }

    /// Whether what follows a `$` goes on in the next line, which bash joins to it first.
    fn is_name_continued(&self) -> bool {
        let length = name_length(self.rest);
        let next = self.rest[length..].strip_prefix(b"\\\n").and_then(|rest| rest.first());
        next.is_some_and(|&next| {
            length == 0 || next.is_ascii_alphanumeric() || b"_\\".contains(&next)
        })
    }

    /// `$'...'`.
    fn escaped_quote(&mut self, word: &mut Word) -> Parsed<()> {
        self.take(1);
        let start = self.rest;
        while self.peek().is_some_and(|byte| byte != b'\'') {
            self.take(if matches!(self.rest, [b'\\', _, ..]) { 2 } else { 1 });
        }
        let mut text = Bytes::new();
        unescape(self.since(start), Dialect::Quote, &mut text);
        push(word, true, text.split_str("\0").next().unwrap_or_default());
        self.expect("'")
    }

    /// What follows `$(`.
    pub fn substitution(&mut self) -> Parsed<List> {
        let outer = std::mem::take(&mut self.documents);
        let list = self.list()?;
        if !std::mem::replace(&mut self.documents, outer).is_empty() {
            return self.unexpected();
        }
        self.expect(")").map(|()| list)
    }

    fn backquoted(&mut self, context: Context) -> Parsed<List> {
        let mut text = Bytes::new();
        while !self.eat("`") {
            match self.rest {
                [] => return self.unexpected(),
                [b'\\', b'$' | b'`' | b'\\', ..] => text.push(self.take(2)[1]),
                [b'\\', b'"', ..] if matches!(context, Context::Double { .. }) => {
                    text.push(self.take(2)[1])
                }
                _ => text.extend(self.take(1)),
            }
        }
        Ok(self.inner(&text).script()?.into_iter().flatten().collect())
    }

    pub fn arithmetic(&mut self, closer: &str) -> Parsed<Word> {
        let word = self.expression(b");")?;
        self.expect(closer).map(|()| word)
    }

    pub fn expression(&mut self, ends: &'static [u8]) -> Parsed<Word> {
        let start = self.rest;
        let word = self.parts(Context::Arithmetic(ends))?;
        let text = self.since(start).to_str_lossy();
        let names = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        names.into_iter().try_for_each(check_variable).map(|()| word)
    }
}
