//! Integer expressions, evaluated as they are read.

use bstr::ByteSlice;

use crate::shell::variables::Key;
use crate::shell::{Flow, Shell, Stop};
use crate::syntax::{check_variable, name_length};
use crate::{Bytes, runtime};

/// Operators, brackets and variables within one another.
const MAX_DEPTH: usize = 64;

/// With their precedence, and each before any that it starts with.
const BINARY: &[(&str, u8)] = &[
    ("||", 1),
    ("&&", 2),
    ("|", 3),
    ("^", 4),
    ("&", 5),
    ("==", 6),
    ("!=", 6),
    ("<<", 8),
    (">>", 8),
    ("<=", 7),
    (">=", 7),
    ("<", 7),
    (">", 7),
    ("+", 9),
    ("-", 9),
    ("**", 11),
    ("*", 10),
    ("/", 10),
    ("%", 10),
];
const ASSIGNING: &[&str] = &["=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "^=", "|="];

impl Shell {
    pub fn calculate(&mut self, text: &[u8]) -> Flow<i64> {
        calculate(self, text, 0)
    }

    /// Prints what is wrong with a bad expression, and goes on.
    pub async fn try_calculate(&mut self, text: &[u8]) -> Flow<Option<i64>> {
        match self.calculate(text) {
            Err(Stop::Abandon(message)) => self.fail(1, message).await.map(|_| None),
            value => value.map(Some),
        }
    }
}

fn calculate(shell: &mut Shell, text: &[u8], depth: usize) -> Flow<i64> {
    // A variable's value is an expression too, so a few variables can make endless work.
    if text.trim_ascii().is_empty() || runtime::runs_out(text.len()) {
        return Ok(0);
    }
    let mut reader = Reader { shell, text, rest: text, is_live: true, depth };
    let value = reader.sequence()?;
    if reader.rest.trim_ascii().is_empty() {
        Ok(value)
    } else {
        reader.fail("syntax error in expression")
    }
}

struct Reader<'a> {
    shell: &'a mut Shell,
    text: &'a [u8],
    rest: &'a [u8],
    /// False in a branch that is read but not taken.
    is_live: bool,
    depth: usize,
}

/// A name, and the text of its subscript.
type Reference<'a> = (&'a str, Option<&'a [u8]>);

/// The same, with the subscript evaluated, which must happen only once.
type Place<'a> = (&'a str, Option<Key>);

impl<'a> Reader<'a> {
    fn fail<T>(&self, problem: &str) -> Flow<T> {
        Err(Stop::Abandon(format!("{}: {problem}", self.text.trim_ascii().as_bstr())))
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(token.as_bytes()).map(|rest| self.rest = rest).is_some()
    }

    fn nested(&mut self, is_live: bool, rule: impl FnOnce(&mut Self) -> Flow<i64>) -> Flow<i64> {
        if self.depth >= MAX_DEPTH {
            return self.fail(
                "expression recursion level exceeded: at most 64 here, and more with bash -c '...'",
            );
        }
        let outer = self.is_live;
        (self.is_live, self.depth) = (outer && is_live, self.depth + 1);
        let value = rule(self);
        (self.is_live, self.depth) = (outer, self.depth - 1);
        value
    }

    fn sequence(&mut self) -> Flow<i64> {
        let mut value = self.assignment()?;
        while self.eat(",") {
            value = self.assignment()?;
        }
        Ok(value)
    }

    fn assignment(&mut self) -> Flow<i64> {
        let start = self.rest;
        if let Some(reference) = self.reference()
            && !self.eat("==")
            && let Some(operator) = ASSIGNING.iter().find(|operator| self.eat(operator))
        {
            let place = self.place(reference)?;
            let old = if *operator == "=" { None } else { Some(self.read(&place)?) };
            let right = self.nested(true, Self::assignment)?;
            let value = old
                .map_or(Ok(right), |old| self.apply(operator.trim_end_matches('='), old, right))?;
            return self.write(place, value);
        }
        self.rest = start;
        self.choice()
    }

    fn choice(&mut self) -> Flow<i64> {
        let condition = self.binary(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.nested(condition != 0, Self::sequence)?;
        if !self.eat(":") {
            return self.fail("`:' expected for conditional expression");
        }
        let no = self.nested(condition == 0, Self::choice)?;
        Ok(if condition != 0 { yes } else { no })
    }

    fn binary(&mut self, above: u8) -> Flow<i64> {
        let mut left = self.unary()?;
        loop {
            let rest = self.rest.trim_ascii_start();
            let next = BINARY.iter().find(|(operator, _)| rest.starts_with(operator.as_bytes()));
            let Some(&(operator, precedence)) = next.filter(|(_, precedence)| *precedence > above)
            else {
                return Ok(left);
            };
            self.eat(operator);
            let is_decided = (operator == "||" && left != 0) || (operator == "&&" && left == 0);
            let right =
                self.nested(!is_decided, |it| it.binary(precedence - u8::from(operator == "**")))?;
            left = self.apply(operator, left, right)?;
        }
    }

    fn apply(&self, operator: &str, left: i64, right: i64) -> Flow<i64> {
        Ok(match operator {
            _ if !self.is_live => 0,
            "/" | "%" if right == 0 => return self.fail("division by 0"),
            "**" if right < 0 => return self.fail("exponent less than 0"),
            "||" => (left != 0 || right != 0).into(),
            "&&" => (left != 0 && right != 0).into(),
            "|" => left | right,
            "^" => left ^ right,
            "&" => left & right,
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<=" => (left <= right).into(),
            ">=" => (left >= right).into(),
            "<" => (left < right).into(),
            ">" => (left > right).into(),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => left.wrapping_shr(right as u32),
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" => left.wrapping_div(right),
            "%" => left.wrapping_rem(right),
            _ => (0..63).rev().fold(1_i64, |power, bit| {
                power.wrapping_mul(power).wrapping_mul(if right >> bit & 1 == 1 { left } else { 1 })
            }),
        })
    }

    /// `++` or `--`.
    fn step(&mut self) -> Option<i64> {
        [("++", 1), ("--", -1)].into_iter().find(|(token, _)| self.eat(token)).map(|(_, step)| step)
    }

    fn unary(&mut self) -> Flow<i64> {
        let start = self.rest;
        if let Some(step) = self.step()
            && let Some(reference) = self.reference()
        {
            let place = self.place(reference)?;
            let value = self.read(&place)?.wrapping_add(step);
            return self.write(place, value);
        }
        self.rest = start;
        if let Some(sign) = ["-", "+", "!", "~"].into_iter().find(|sign| self.eat(sign)) {
            let value = self.nested(true, Self::unary)?;
            return Ok(match sign {
                "-" => value.wrapping_neg(),
                "+" => value,
                "!" => (value == 0).into(),
                _ => !value,
            });
        }
        if self.eat("(") {
            let value = self.nested(true, Self::sequence)?;
            return if self.eat(")") { Ok(value) } else { self.fail("missing `)'") };
        }
        let Some(reference) = self.reference() else { return self.number() };
        let place = self.place(reference)?;
        let value = self.read(&place)?;
        if let Some(step) = self.step() {
            self.write(place, value.wrapping_add(step))?;
        }
        Ok(value)
    }

    fn number(&mut self) -> Flow<i64> {
        let length = self
            .rest
            .iter()
            .take_while(|c| c.is_ascii_alphanumeric() || b"#_@".contains(c))
            .count();
        let token = self.rest.split_off(..length).unwrap_or_default();
        let (base, digits) = match token {
            [] => return self.fail("syntax error: operand expected"),
            [b'0', b'x' | b'X', digits @ ..] => (16, digits),
            [b'0', digits @ ..] => (8, digits),
            _ if let Some((base, digits @ [_, ..])) = token.split_once_str("#") => {
                (base.to_str_lossy().parse().unwrap_or(0), digits)
            }
            _ => (10, token),
        };
        if !(2..=64).contains(&base) {
            return self.fail("invalid arithmetic base");
        }
        digits.iter().try_fold(0_i64, |value, digit| {
            let digit = if base <= 36 { digit.to_ascii_lowercase() } else { *digit };
            match b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"[..base]
                .find_byte(digit)
            {
                Some(digit) => Ok(value.wrapping_mul(base as i64).wrapping_add(digit as i64)),
                None => self.fail("value too great for base"),
            }
        })
    }

    fn reference(&mut self) -> Option<Reference<'a>> {
        self.rest = self.rest.trim_ascii_start();
        let name = self
            .rest
            .split_off(..name_length(self.rest))?
            .to_str()
            .ok()
            .filter(|name| !name.is_empty())?;
        let mut depth = 0;
        let close = self.rest.iter().position(|&byte| {
            depth += i32::from(byte == b'[') - i32::from(byte == b']');
            depth <= 0
        });
        let subscript =
            close.filter(|&close| close > 0).and_then(|close| self.rest.split_off(..=close));
        Some((name, subscript.map(|text| &text[1..text.len() - 1])))
    }

    fn place(&mut self, (name, subscript): Reference<'a>) -> Flow<Place<'a>> {
        let Some(text) = subscript.filter(|_| self.is_live) else { return Ok((name, None)) };
        let text: Bytes = if self.shell.variables.get(name).is_some_and(|it| it.is_associative()) {
            text.strip_prefix(b"'").and_then(|it| it.strip_suffix(b"'")).unwrap_or(text).into()
        } else {
            self.nested(true, |it| calculate(it.shell, text, it.depth))?.to_string().into()
        };
        Ok((name, Some(self.shell.key(name, text)?)))
    }

    fn read(&mut self, (name, key): &Place) -> Flow<i64> {
        if !self.is_live {
            return Ok(0);
        }
        check_variable(name)?;
        match self.shell.lookup(name, key.as_ref()) {
            Some(text) => self.nested(true, |it| calculate(it.shell, &text, it.depth)),
            None if self.shell.options.nounset && key.is_none() => {
                Err(Stop::Fatal(format!("{name}: unbound variable")))
            }
            None => Ok(0),
        }
    }

    fn write(&mut self, (name, key): Place, value: i64) -> Flow<i64> {
        if self.is_live {
            self.shell.set_element(name, key, value.to_string().into(), false)?;
        }
        Ok(value)
    }
}
