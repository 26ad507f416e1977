//! `$name` and `${...}`.

use super::cursor::{Parsed, Parser, lacks};
use super::words::{Context, with_homes};
use super::{Operation, Parameter, Subscript, Word, check_variable, name_length};

impl Parser<'_> {
    /// A parameter's name, with up to `most_digits` if it is a number.
    fn parameter(&mut self, most_digits: usize) -> Parsed<Option<Parameter>> {
        let length = match self.peek() {
            Some(b'0'..=b'9') => {
                self.rest.iter().take(most_digits).take_while(|c| c.is_ascii_digit()).count()
            }
            Some(b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-') => 1,
            _ => name_length(self.rest),
        };
        let name = self.take_text(length);
        check_variable(&name)?;
        let subscript = match &*name {
            "" => return Ok(None),
            "@" | "*" => Subscript::All { joined: name == "*" },
            _ => Subscript::None,
        };
        Ok(Some(Parameter { name, subscript, operation: Operation::Value }))
    }

    pub fn unbraced(&mut self) -> Parsed<Option<Parameter>> {
        self.parameter(1)
    }

    /// What follows `${`.
    pub fn braced(&mut self, quoted: bool) -> Parsed<Parameter> {
        let prefix = match self.rest {
            [b'#' | b'!', next, ..] if *next != b'}' => Some(self.take(1)[0]),
            _ => None,
        };
        let is_variable = name_length(self.rest) > 0;
        let Some(mut parameter) = self.parameter(9)? else { return self.unexpected() };
        if is_variable && self.eat("[") {
            parameter.subscript = match self.rest {
                [b'@' | b'*', b']', ..] => Subscript::All { joined: self.take(1) == b"*" },
                [b']', ..] => return self.unexpected(),
                _ => Subscript::One(self.subscript()?),
            };
            self.expect("]")?;
        }
        parameter.operation = match (prefix, &parameter.subscript) {
            (Some(b'#'), _) => Operation::Length,
            (Some(_), Subscript::All { .. }) if is_variable => Operation::Keys,
            (Some(_), Subscript::None) => Operation::Indirect,
            (Some(_), _) => return lacks("this use of `${!`"),
            (None, _) => self.operation(quoted)?,
        };
        self.expect("}").map(|()| parameter)
    }

    fn subscript(&mut self) -> Parsed<Word> {
        if self.rest.starts_with(b"RANDOM") {
            return lacks("$RANDOM");
        }
        self.parts(Context::Subscript)
    }

    fn operand(&mut self, quoted: bool, ends: &'static [u8]) -> Parsed<Word> {
        with_homes(self.parts(Context::Operand { quoted, ends })?, false)
    }

    fn operation(&mut self, quoted: bool) -> Parsed<Operation> {
        let or_empty = matches!(self.rest, [b':', b'-' | b'=' | b'?' | b'+', ..]) && self.eat(":");
        let Some(sign) = self.peek().filter(|sign| b"-=?+#%/:^,@".contains(sign)) else {
            return Ok(Operation::Value);
        };
        self.take(1);
        let is_doubled = b"#%/^,".contains(&sign) && self.peek() == Some(sign);
        self.take(usize::from(is_doubled));
        Ok(match sign {
            b'#' | b'%' => Operation::Trim {
                at_end: sign == b'%',
                longest: is_doubled,
                pattern: self.operand(false, b"}")?,
            },
            b'/' => {
                let place = match self.peek() {
                    Some(b'/') if is_doubled => return self.unexpected(),
                    _ if is_doubled => Some(b'/'),
                    Some(b'#' | b'%') => Some(self.take(1)[0]),
                    _ => None,
                };
                let pattern = self.operand(false, b"/}")?;
                let with = if self.eat("/") { self.operand(false, b"}")? } else { Word::new() };
                Operation::Replace { place, pattern, with }
            }
            b':' if self.peek() == Some(b'}') => return self.unexpected(),
            b':' => {
                let offset = self.expression(b":}?")?;
                let length = if self.eat(":") { Some(self.expression(b"}")?) } else { None };
                Operation::Slice { offset, length }
            }
            b'^' | b',' => Operation::Case { upper: sign == b'^', all: is_doubled },
            b'@' => self.expect("Q").map(|()| Operation::Quote)?,
            action => Operation::IfUnset { action, or_empty, word: self.operand(quoted, b"}")? },
        })
    }
}
