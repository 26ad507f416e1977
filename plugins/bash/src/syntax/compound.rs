//! Groups, branches, loops, functions and `[[ ]]`.

use std::rc::Rc;

use bstr::ByteSlice;

use super::cursor::{Parsed, Parser, ends_word, lacks};
use super::words::Context;
use super::{Condition, Kind, List, Part, Word, as_name, check_variable};
use crate::builtins::test::{is_binary, unary};

impl Parser<'_> {
    /// `None` if a simple command starts here.
    pub fn compound(&mut self) -> Parsed<Option<Kind>> {
        let token = self.next_token();
        let rule: fn(&mut Self) -> Parsed<Kind> = match token {
            b"" if self.eat("((") => |it| Ok(Kind::Arithmetic(it.arithmetic("))")?)),
            b"" if self.eat("(") => |it| {
                let body = it.list()?;
                if body.is_empty() || !it.eat(")") {
                    it.unexpected()
                } else {
                    Ok(Kind::Subshell(body))
                }
            },
            b"{" => |it| Ok(Kind::Group(it.body("}")?)),
            b"if" => Self::branches,
            b"while" => |it| it.repetition(false),
            b"until" => |it| it.repetition(true),
            b"for" => Self::iteration,
            b"case" => Self::cases,
            b"[[" => |it| {
                let condition = it.either()?;
                it.expect_keyword("]]").map(|()| Kind::Test(condition))
            },
            b"function" => Self::function,
            b"coproc" | b"select" | b"time" | b"!" | b"in" | b"]]" => {
                return lacks(&format!("`{}`", token.as_bstr()));
            }
            _ if !token.contains(&b'=')
                && !token.contains(&b'$')
                && self.rest[token.len()..].iter().find(|&&c| c != b' ') == Some(&b'(') =>
            {
                return self.function().map(Some);
            }
            _ => return Ok(None),
        };
        self.take(token.len());
        rule(self).map(Some)
    }

    /// At least one command, and then `closer`.
    fn body(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        if list.is_empty() || !self.keyword(closer) { self.unexpected() } else { Ok(list) }
    }

    fn function(&mut self) -> Parsed<Kind> {
        let token = self.next_token();
        if token.is_empty()
            || !token.iter().all(|c| c.is_ascii_alphanumeric() || b"_-:.".contains(c))
        {
            return self.unexpected();
        }
        let name = self.take_text(token.len());
        if name == "command_not_found_handle" {
            return lacks(&name);
        }
        self.blanks();
        if self.eat("(") {
            self.blanks();
            self.expect(")")?;
        }
        self.line_breaks()?;
        let body = self.nested(Self::command)?;
        if matches!(body.kind, Kind::Simple(_) | Kind::Function(..)) {
            return self.unexpected();
        }
        self.survey.functions.push(name.clone().into());
        Ok(Kind::Function(name, Rc::new(body)))
    }

    fn branches(&mut self) -> Parsed<Kind> {
        let mut branches = Vec::new();
        loop {
            let (condition, body) = (self.body("then")?, self.list()?);
            if body.is_empty() {
                return self.unexpected();
            }
            branches.push((condition, body));
            if self.keyword("else") {
                return Ok(Kind::If { branches, otherwise: self.body("fi")? });
            }
            if !self.keyword("elif") {
                self.expect_keyword("fi")?;
                return Ok(Kind::If { branches, otherwise: List::new() });
            }
        }
    }

    fn repetition(&mut self, until: bool) -> Parsed<Kind> {
        Ok(Kind::While { until, condition: self.body("do")?, body: self.body("done")? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.semicolon()?;
        self.line_breaks()?;
        self.expect_keyword("do")?;
        self.body("done")
    }

    fn iteration(&mut self) -> Parsed<Kind> {
        let token = self.next_token();
        if self.eat("((") {
            let (start, condition) = (self.arithmetic(";")?, self.arithmetic(";")?);
            let step = self.arithmetic("))")?;
            return Ok(Kind::Count { start, condition, step, body: self.loop_body()? });
        }
        if as_name(token).is_none() {
            return self.unexpected();
        }
        let name = self.take_text(token.len());
        if name != "_" {
            check_variable(&name)?;
        }
        self.line_breaks()?;
        let mut words = self.keyword("in").then(Vec::new);
        while let Some(words) = &mut words
            && !self.next_token().is_empty()
        {
            self.words(words)?;
        }
        words.iter().flatten().for_each(|word| self.note_path(word));
        Ok(Kind::For { name, words, body: self.loop_body()? })
    }

    fn cases(&mut self) -> Parsed<Kind> {
        let subject = self.word()?;
        self.survey.has_list_as_subject |= subject.iter().any(Part::is_quoted_list);
        self.line_breaks()?;
        self.expect_keyword("in")?;
        let mut arms = Vec::new();
        loop {
            self.line_breaks()?;
            if self.keyword("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.word()?];
            while self.next_token().is_empty() && self.eat("|") {
                patterns.push(self.word()?);
            }
            self.expect(")")?;
            arms.push((patterns, self.list()?));
            if self.rest.starts_with(b";&") || self.rest.starts_with(b";;&") {
                return lacks("falling through a `case`");
            }
            if !self.eat(";;") && self.next_token() != b"esac" {
                return self.unexpected();
            }
        }
    }

    fn either(&mut self) -> Parsed<Condition> {
        let left = self.both()?;
        if !self.eat("||") {
            return Ok(left);
        }
        Ok(Condition::Or(left.into(), self.nested(Self::either)?.into()))
    }

    fn both(&mut self) -> Parsed<Condition> {
        let left = self.condition()?;
        self.line_breaks()?;
        if !self.eat("&&") {
            return Ok(left);
        }
        Ok(Condition::And(left.into(), self.nested(Self::both)?.into()))
    }

    fn compared(&mut self) -> Parsed<Word> {
        if self.next_token() == b"]]" {
            return self.unexpected();
        }
        self.word()
    }

    fn condition(&mut self) -> Parsed<Condition> {
        self.line_breaks()?;
        if self.keyword("!") {
            return Ok(Condition::Not(self.nested(Self::condition)?.into()));
        }
        if self.eat("(") {
            let inner = self.nested(Self::either)?;
            return self.expect(")").map(|()| inner);
        }
        if let Some(letter) = unary(self.next_token()) {
            self.take(2);
            let operand = self.compared()?;
            self.note_path(&operand);
            return Ok(Condition::Unary(letter, operand));
        }
        let left = self.compared()?;
        let operator = match (self.next_token(), self.rest) {
            (b"", [b'<' | b'>', ..]) => self.take_text(1),
            (token, _) if is_binary(token) || token == b"=~" => self.take_text(token.len()),
            _ => return Ok(Condition::Unary(b'n', left)),
        };
        self.blanks();
        let right = if operator == "=~" && self.peek().is_some_and(|c| c == b'(' || !ends_word(c)) {
            self.parts(Context::Regex)?
        } else {
            self.compared()?
        };
        Ok(Condition::Binary(left, operator, right))
    }
}
