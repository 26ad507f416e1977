//! Reading JSON as jq does: a stream of values, with numbers kept as they were written.

use std::collections::HashSet;
use std::io::Read;
use std::rc::Rc;

use crate::number;
use crate::value::{Hasher, Map, Value};

const MAX_DEPTH: usize = 256;
/// Rows repeat their keys, so the first ones are shared.
const MAX_SHARED_KEYS: usize = 4096;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

type Parsed<T> = Result<T, String>;

pub struct Parser<R> {
    source: R,
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    has_started: bool,
    /// How many have ended.
    pub lines: usize,
    token: Vec<u8>,
    keys: HashSet<Rc<str>, Hasher>,
}

pub fn all(text: &str) -> Parsed<Vec<Value>> {
    Parser::new(text.as_bytes(), text.len()).all()
}

pub fn one(text: &str) -> Parsed<Value> {
    let mut values = all(text)?;
    match values.pop() {
        Some(value) if values.is_empty() => Ok(value),
        Some(_) => Err("Unexpected extra JSON values".into()),
        None => Err("Expected JSON value".into()),
    }
}

impl<R: Read> Parser<R> {
    /// An error from `source` counts as its end.
    pub fn new(source: R, buffer_bytes: usize) -> Self {
        Self {
            source,
            buffer: vec![0; buffer_bytes],
            at: 0,
            end: 0,
            has_started: false,
            lines: 0,
            token: Vec::new(),
            keys: HashSet::default(),
        }
    }

    pub fn next(&mut self) -> Parsed<Option<Value>> {
        if !std::mem::replace(&mut self.has_started, true)
            && self.peek().is_some()
            && self.buffer[..self.end].starts_with(BYTE_ORDER_MARK)
        {
            self.at = BYTE_ORDER_MARK.len();
        }
        let value = self.skip_space().map(|_| self.value(0)).transpose();
        value.map_err(|why| format!("{why} at line {}", self.lines + 1))
    }

    pub fn all(&mut self) -> Parsed<Vec<Value>> {
        std::iter::from_fn(|| self.next().transpose()).collect()
    }

    /// The next line of text, without its line break.
    pub fn line(&mut self) -> Option<Value> {
        self.peek()?;
        self.token.clear();
        if self.gather(|byte| byte == b'\n').is_some() {
            self.at += 1;
            self.lines += 1;
        }
        Some(self.text())
    }

    pub fn rest(&mut self) -> Value {
        self.token.clear();
        self.gather(|_| false);
        self.text()
    }

    fn text(&self) -> Value {
        Value::from(&*String::from_utf8_lossy(&self.token))
    }

    #[inline]
    fn peek(&mut self) -> Option<u8> {
        if self.at == self.end {
            self.at = 0;
            self.end = self.source.read(&mut self.buffer).unwrap_or(0);
        }
        self.buffer[..self.end].get(self.at).copied()
    }

    fn take(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// Adds to `token` up to the first byte that `stops`, which is returned and left.
    fn gather(&mut self, stops: impl Fn(u8) -> bool) -> Option<u8> {
        loop {
            self.peek()?;
            let rest = &self.buffer[self.at..self.end];
            let length = rest.iter().position(|&byte| stops(byte)).unwrap_or(rest.len());
            self.token.extend_from_slice(&rest[..length]);
            self.at += length;
            if let Some(&byte) = rest.get(length) {
                return Some(byte);
            }
        }
    }

    fn skip_space(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b'\n' => self.lines += 1,
                b' ' | b'\t' | b'\r' => {}
                byte => return Some(byte),
            }
            self.at += 1;
        }
    }

    /// The next byte that is not space, within a value.
    fn upcoming(&mut self) -> Parsed<u8> {
        self.skip_space().ok_or_else(|| "Unfinished JSON term at EOF".into())
    }

    fn accept(&mut self, wanted: u8) -> Parsed<bool> {
        let is_there = self.upcoming()? == wanted;
        self.at += usize::from(is_there);
        Ok(is_there)
    }

    fn require(&mut self, wanted: u8, why: &str) -> Parsed<()> {
        if self.accept(wanted)? { Ok(()) } else { Err(why.into()) }
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        let first = self.upcoming()?;
        if !matches!(first, b'"' | b'[' | b'{') {
            return self.scalar(depth);
        }
        self.at += 1;
        match first {
            b'"' => self.string().map(|()| self.text()),
            _ if depth >= MAX_DEPTH => Err("Exceeds depth limit for parsing".into()),
            b'[' => self.array(depth + 1),
            _ => self.object(depth + 1),
        }
    }

    fn array(&mut self, depth: usize) -> Parsed<Value> {
        let mut items = Vec::new();
        while !self.accept(b']')? {
            if !items.is_empty() {
                self.require(b',', "Expected separator between values")?;
            }
            items.push(self.value(depth)?);
        }
        items.shrink_to_fit();
        Ok(items.into())
    }

    fn object(&mut self, depth: usize) -> Parsed<Value> {
        let mut pairs = Vec::new();
        while !self.accept(b'}')? {
            if !pairs.is_empty() {
                self.require(b',', "Expected separator between values")?;
            }
            self.require(b'"', "Object keys must be strings")?;
            self.string()?;
            let key = self.key();
            self.require(b':', "Objects must consist of key:value pairs")?;
            pairs.push((key, self.value(depth)?));
        }
        Ok(Map::from_iter(pairs).into())
    }

    fn key(&mut self) -> Rc<str> {
        let text = String::from_utf8_lossy(&self.token);
        if let Some(known) = self.keys.get(&*text) {
            return Rc::clone(known);
        }
        let key = Rc::from(&*text);
        if self.keys.len() < MAX_SHARED_KEYS {
            self.keys.insert(Rc::clone(&key));
        }
        key
    }

    fn scalar(&mut self, depth: usize) -> Parsed<Value> {
        self.token.clear();
        let next = self.gather(|byte| b" \t\r\n\"[]{},:".contains(&byte));
        match &self.token[..] {
            _ if depth == 0 && matches!(next, Some(b']' | b'}' | b',' | b':')) => {
                Err("Expected a value".into())
            }
            b"null" => Ok(Value::Null),
            b"true" => Ok(true.into()),
            b"false" => Ok(false.into()),
            b"" => Err("Expected a value".into()),
            token => (str::from_utf8(token).ok().and_then(number::parse))
                .ok_or_else(|| "Invalid literal".into()),
        }
    }

    /// Reads into `token`, from after the opening quote.
    fn string(&mut self) -> Parsed<()> {
        self.token.clear();
        loop {
            self.gather(|byte| matches!(byte, b'"' | b'\\' | ..0x20));
            match self.take() {
                Some(b'"') => return Ok(()),
                Some(b'\\') => self.escape()?,
                Some(_) => return Err("Invalid string: control characters must be escaped".into()),
                None => return Err("Unfinished string at EOF".into()),
            }
        }
    }

    fn escape(&mut self) -> Parsed<()> {
        let c = match self.take() {
            Some(byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\x08',
            Some(b'f') => '\x0C',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'u') => self.code_point().ok_or("Invalid \\uXXXX escape")?,
            _ => return Err("Invalid escape".into()),
        };
        self.token.extend(c.encode_utf8(&mut [0; 4]).bytes());
        Ok(())
    }

    fn code_point(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        if !(0xD800..0xDC00).contains(&first) {
            return Some(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        (self.take()? == b'\\' && self.take()? == b'u').then_some(())?;
        char::decode_utf16([first, self.code_unit()?]).next()?.ok()
    }

    fn code_unit(&mut self) -> Option<u16> {
        (0..4)
            .try_fold(0, |unit, _| Some(unit << 4 | char::from(self.take()?).to_digit(16)? as u16))
    }
}
