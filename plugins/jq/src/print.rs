//! Writing JSON.

use crate::value::{Value, sorted};
use crate::{console, number};

/// jq writes a note in place of anything deeper.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Indent {
    /// All on one line.
    #[default]
    None,
    Spaces(usize),
    Tab,
}

#[derive(Default)]
pub struct Style {
    pub indent: Indent,
    pub sorts_keys: bool,
    pub is_ascii: bool,
    /// The text is standard output's, and is passed on as it grows.
    pub is_streamed: bool,
}

impl Style {
    pub fn write(&self, out: &mut String, value: &Value) {
        self.value(out, value, 0);
    }

    fn value(&self, out: &mut String, value: &Value, depth: usize) {
        match value {
            _ if depth > MAX_DEPTH => out.push_str("<skipped: too deep>"),
            Value::Null => out.push_str("null"),
            Value::Bool(truth) => out.push_str(if *truth { "true" } else { "false" }),
            Value::Number(double) => number::write_double(out, *double),
            Value::Literal(literal) => literal.write(out),
            Value::String(text) => self.string(out, text),
            Value::Array(items) => {
                self.members(out, ['[', ']'], items.iter().map(|item| (None, item)), depth);
            }
            Value::Object(map) if self.sorts_keys => {
                let pairs = sorted(map).into_iter().map(|(key, item)| (Some(&**key), item));
                self.members(out, ['{', '}'], pairs, depth);
            }
            Value::Object(map) => {
                let pairs = map.iter().map(|(key, item)| (Some(&**key), item));
                self.members(out, ['{', '}'], pairs, depth);
            }
        }
    }

    fn members<'a>(
        &self,
        out: &mut String,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
        depth: usize,
    ) {
        out.push(open);
        let mut has_any = false;
        for (key, item) in members {
            if std::mem::replace(&mut has_any, true) {
                out.push(',');
            }
            self.new_line(out, depth + 1);
            if let Some(key) = key {
                self.string(out, key);
                out.push_str(if self.indent == Indent::None { ":" } else { ": " });
            }
            self.value(out, item, depth + 1);
            if self.is_streamed {
                console::drain_if_full(out);
            }
        }
        if has_any {
            self.new_line(out, depth);
        }
        out.push(close);
    }

    fn new_line(&self, out: &mut String, depth: usize) {
        let (filler, count) = match self.indent {
            Indent::None => return,
            Indent::Spaces(count) => (' ', count * depth),
            Indent::Tab => ('\t', depth),
        };
        out.push('\n');
        out.extend(std::iter::repeat_n(filler, count));
    }

    fn string(&self, out: &mut String, mut rest: &str) {
        let is_special = |byte: u8| {
            matches!(byte, b'"' | b'\\' | ..0x20 | 0x7F) || (self.is_ascii && !byte.is_ascii())
        };
        out.push('"');
        while let Some(at) = rest.bytes().position(is_special) {
            out.push_str(&rest[..at]);
            let mut after = rest[at..].chars();
            match after.next().unwrap_or_default() {
                c @ ('"' | '\\') => out.extend(['\\', c]),
                '\x08' => out.push_str("\\b"),
                '\x0C' => out.push_str("\\f"),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                c => {
                    out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")))
                }
            }
            rest = after.as_str();
        }
        out.push_str(rest);
        out.push('"');
    }
}
