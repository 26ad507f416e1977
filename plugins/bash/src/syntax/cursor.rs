//! The parser's place in the source, and the steps that every rule takes.

use std::cell::OnceCell;
use std::rc::Rc;

use bstr::ByteSlice;

use super::words::Context;
use super::{Budget, Lacks, Part, Survey, Word};
use crate::Bytes;

pub type Parsed<T> = Result<T, Lacks>;

/// Keeps the parser and the executor within the stack.
const MAX_NESTING: usize = 64;
/// What a command, an expansion or a quote takes from the budget.
const NODE_BYTES: usize = 256;

pub struct Parser<'a> {
    pub rest: &'a [u8],
    pub survey: &'a mut Survey,
    pub budget: &'a Budget,
    /// Here-documents whose text starts on the next line.
    pub documents: Vec<Document>,
    /// What was left when lines were last counted, and the line there.
    counted: (&'a [u8], usize),
    depth: usize,
}

pub struct Document {
    pub delimiter: Bytes,
    pub is_quoted: bool,
    pub strips_tabs: bool,
    pub body: Rc<OnceCell<Word>>,
}

pub fn ends_word(byte: u8) -> bool {
    b" \t\n;&|<>()".contains(&byte)
}

pub fn lacks<T>(what: &str) -> Parsed<T> {
    Err(Lacks(what.into()))
}

impl<'a> Parser<'a> {
    pub fn new(rest: &'a [u8], survey: &'a mut Survey, budget: &'a Budget) -> Self {
        Self { rest, survey, budget, documents: Vec::new(), counted: (rest, 1), depth: 0 }
    }

    /// A parser for text that was made from the source.
    pub fn inner<'b>(&'b mut self, rest: &'b [u8]) -> Parser<'b> {
        let counted = (rest, self.line());
        Parser { counted, depth: self.depth, ..Parser::new(rest, self.survey, self.budget) }
    }

    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return lacks("nesting this deep");
        }
        self.budget.spend(NODE_BYTES)?;
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    pub fn line(&mut self) -> usize {
        let (then, line) = self.counted;
        let passed = &then[..then.len().saturating_sub(self.rest.len())];
        self.counted = (&then[passed.len()..], line + memchr::memchr_iter(b'\n', passed).count());
        self.counted.1
    }

    pub fn unexpected<T>(&mut self) -> Parsed<T> {
        let line = self.line();
        Err(Lacks(match self.rest.lines().next() {
            Some(text) => format!(
                "the syntax at `{:.30}` on line {line}, which may be an error",
                text.to_str_lossy()
            ),
            None => {
                "a quote, bracket or block that is never closed, which is a syntax error".into()
            }
        }))
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    pub fn take(&mut self, count: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        taken
    }

    pub fn take_text(&mut self, count: usize) -> String {
        self.take(count).to_str_lossy().into_owned()
    }

    /// The source from where `start` was left to here.
    pub fn since(&self, start: &'a [u8]) -> &'a [u8] {
        &start[..start.len() - self.rest.len()]
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.unexpected() }
    }

    /// Skips blanks and a comment.
    pub fn blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some(b'#') {
            self.take(self.rest.find_byte(b'\n').unwrap_or(self.rest.len()));
        }
    }

    /// The next word as it is written, if it is a plain one.
    pub fn next_token(&mut self) -> &'a [u8] {
        self.blanks();
        &self.rest[..self.rest.iter().position(|&c| ends_word(c)).unwrap_or(self.rest.len())]
    }

    pub fn keyword(&mut self, word: &str) -> bool {
        self.next_token() == word.as_bytes() && self.eat(word)
    }

    pub fn expect_keyword(&mut self, word: &str) -> Parsed<()> {
        if self.keyword(word) { Ok(()) } else { self.unexpected() }
    }

    /// Skips blanks and line breaks, and says whether there was a line break.
    pub fn line_breaks(&mut self) -> Parsed<bool> {
        let mut any = false;
        self.blanks();
        while self.eat("\n") {
            any = true;
            for document in std::mem::take(&mut self.documents) {
                self.document(document)?;
            }
            self.blanks();
        }
        Ok(any)
    }

    fn document(
        &mut self,
        Document { delimiter, is_quoted, strips_tabs, body }: Document,
    ) -> Parsed<()> {
        let mut text = Bytes::new();
        loop {
            while strips_tabs && self.eat("\t") {}
            let mut line = Bytes::new();
            loop {
                if self.rest.is_empty() {
                    return lacks("a here-document that is never closed");
                }
                let part = self.take(self.rest.find_byte(b'\n').unwrap_or(self.rest.len()));
                self.budget.spend(part.len())?;
                line.extend(part);
                self.eat("\n");
                if is_quoted || part.iter().rev().take_while(|&&c| c == b'\\').count() % 2 == 0 {
                    break;
                }
                line.pop();
            }
            if line == delimiter {
                break;
            }
            text.extend(line);
            text.push(b'\n');
        }
        _ = body.set(match is_quoted {
            true => vec![Part::Quoted(text)],
            false => self.inner(&text).parts(Context::Document)?,
        });
        Ok(())
    }
}
