//! Backslash escapes, and the ways of quoting text so that a shell reads it back.

use bstr::{ByteSlice, ByteVec};

use crate::Bytes;
use crate::pattern::characters;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `$'...'`.
    Quote,
    /// The format of `printf`.
    Format,
    /// `echo -e`.
    Echo,
    /// An argument for `%b`.
    Argument,
}

const LETTERS: &[u8] = b"abfnrtv";
const CONTROLS: &[u8] = b"\x07\x08\x0c\n\r\t\x0b";

/// What `\n` and its like stand for.
pub fn control(letter: u8) -> Option<u8> {
    LETTERS.find_byte(letter).map(|index| CONTROLS[index])
}

/// `\n` and its like, or else three octal digits.
pub fn escape(byte: u8, out: &mut Bytes) {
    match CONTROLS.find_byte(byte) {
        Some(index) => out.extend([b'\\', LETTERS[index]]),
        None => out.push_str(format!("\\{byte:03o}")),
    }
}

/// Takes up to `most` digits.
pub fn digits(text: &mut &[u8], radix: u32, most: usize) -> Option<u32> {
    let count = text.iter().take(most).take_while(|&&c| char::from(c).is_digit(radix)).count();
    u32::from_str_radix(text.split_off(..count)?.to_str().ok()?, radix).ok()
}

/// Takes what follows a backslash. False for a `\c` that ends all output.
pub fn unescape_one(text: &mut &[u8], dialect: Dialect, out: &mut Bytes) -> bool {
    let whole = *text;
    let is_echoed = matches!(dialect, Dialect::Echo | Dialect::Argument);
    let Some(&letter) = text.split_off_first() else {
        out.push(b'\\');
        return true;
    };
    let byte = match letter {
        b'e' | b'E' => Some(0x1b),
        b'\\' => Some(letter),
        b'\'' | b'"' | b'?' if !is_echoed => Some(letter),
        b'c' if is_echoed => return false,
        b'c' if dialect == Dialect::Quote => text.split_off_first().map(|c| c & 0x1f),
        b'0' if is_echoed => Some(digits(text, 8, 3).unwrap_or(0) as u8),
        b'0'..=b'7' if dialect != Dialect::Echo => {
            *text = whole;
            digits(text, 8, 3).map(|value| value as u8)
        }
        b'x' => digits(text, 16, 2).map(|value| value as u8),
        b'u' | b'U' => match digits(text, 16, if letter == b'u' { 4 } else { 8 }) {
            Some(value) => {
                out.push_char(char::from_u32(value).unwrap_or(char::REPLACEMENT_CHARACTER));
                return true;
            }
            None => None,
        },
        _ => control(letter),
    };
    if byte.is_none() {
        *text = whole;
    }
    out.push(byte.unwrap_or(b'\\'));
    true
}

/// As [`unescape_one`], for a whole text.
pub fn unescape(mut text: &[u8], dialect: Dialect, out: &mut Bytes) -> bool {
    while let Some(&byte) = text.split_off_first() {
        if byte != b'\\' {
            out.push(byte);
        } else if !unescape_one(&mut text, dialect, out) {
            return false;
        }
    }
    true
}

fn is_printable(text: &[u8]) -> bool {
    text.to_str().is_ok_and(|text| !text.contains(char::is_control))
}

/// As `${name@Q}` does.
pub fn single_quoted(text: &[u8]) -> Bytes {
    if is_printable(text) {
        return [b"'", &text.replace("'", r"'\''")[..], b"'"].concat();
    }
    let mut out = b"$'".to_vec();
    for character in characters(text) {
        match character {
            b"\x1b" => out.push_str(r"\E"),
            b"'" | b"\\" => out.extend([b'\\', character[0]]),
            _ if is_printable(character) => out.extend(character),
            _ => character.iter().for_each(|&byte| escape(byte, &mut out)),
        }
    }
    out.push(b'\'');
    out
}

/// As `printf %q` does.
pub fn backslashed(text: &[u8]) -> Bytes {
    if text.is_empty() || !is_printable(text) {
        return single_quoted(text);
    }
    let mut out = Bytes::new();
    for (index, &byte) in text.iter().enumerate() {
        let is_special = match byte {
            b'#' => index == 0,
            b'~' => index == 0 || b":=".contains(&text[index - 1]),
            _ => b" !\"$&'()*,;<>?[\\]^`{|}".contains(&byte),
        };
        out.extend(is_special.then_some(b'\\'));
        out.push(byte);
    }
    out
}
