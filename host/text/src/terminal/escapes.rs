//! Control characters and ECMA-48's escape sequences. Those that move the cursor or erase are
//! carried out, and the rest are dropped.

use super::rows::Rows;

const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
const ESCAPE: u8 = 0x1b;
const DELETE: u8 = 0x7f;

#[derive(Clone, Copy, Default)]
pub(super) enum Parser {
    /// In a row that has had only text.
    #[default]
    Plain,
    /// After such a row's carriage return. If a line feed follows, both stay: they are a file's own,
    /// and a model that compares or patches it has to see them.
    Return,
    Text,
    Escape,
    /// Such as `ESC ( B`, which chooses a character set.
    Intermediate,
    /// After `ESC [`. Only the first number matters here.
    Control {
        number: u16,
        is_number_over: bool,
        is_private: bool,
    },
    /// A title, a link's address or a picture.
    String,
}

impl Parser {
    pub fn feed(&mut self, mut bytes: &[u8], rows: &mut Rows) {
        while let Some(&byte) = bytes.first() {
            let is_at_end = rows.is_at_end();
            let acts = |&byte: &u8| match byte {
                b'\n' => !is_at_end || matches!(self, Self::Text),
                _ => matches!(
                    byte,
                    BELL | BACKSPACE | b'\r' | SHIFT_OUT | SHIFT_IN | ESCAPE | DELETE
                ),
            };
            if matches!(self, Self::Plain | Self::Text) && !acts(&byte) {
                let (text, rest) =
                    bytes.split_at(bytes.iter().position(acts).unwrap_or(bytes.len()));
                rows.write(text);
                bytes = rest;
            } else if matches!(self, Self::Return) && byte != b'\n' {
                rows.go_to_column(0);
                *self = Self::Text;
            } else {
                *self = self.after(byte, rows);
                bytes = &bytes[1..];
            }
        }
    }

    fn after(self, byte: u8, rows: &mut Rows) -> Self {
        match (self, byte) {
            (_, ESCAPE) => return Self::Escape,
            (Self::Plain, b'\r') if rows.is_at_end() => return Self::Return,
            (Self::Return, _) => {
                rows.write(b"\r\n");
                return Self::Plain;
            }
            // A sequence that is never closed must not swallow the rest of the output.
            (_, b'\n') => {
                rows.line_feed();
                return Self::Plain;
            }
            (Self::String, BELL) => {}
            (Self::String, _) => return self,
            (_, b'\r') => rows.go_to_column(0),
            (_, BACKSPACE) => rows.go_to_column(rows.column().saturating_sub(1)),
            (Self::Escape, b'[') => {
                return Self::Control { number: 0, is_number_over: false, is_private: false };
            }
            (Self::Escape, b']' | b'P' | b'X' | b'^' | b'_') => return Self::String,
            (Self::Escape | Self::Intermediate, b' '..=b'/') => return Self::Intermediate,
            (Self::Escape, b'7') => rows.save_cursor(),
            (Self::Escape, b'8') => rows.restore_cursor(),
            (Self::Escape, b'M') => rows.go_up(1),
            (Self::Escape, b'c') => rows.start_afresh(),
            (Self::Control { mut number, mut is_number_over, mut is_private }, b' '..=b'?') => {
                match byte {
                    b'0'..=b'9' if is_number_over => {}
                    b'0'..=b'9' => {
                        number = number.saturating_mul(10).saturating_add((byte - b'0').into())
                    }
                    b':' | b';' => is_number_over = true,
                    _ => is_private = true,
                }
                return Self::Control { number, is_number_over, is_private };
            }
            (Self::Control { number, is_private: false, .. }, _) => control(byte, number, rows),
            (_, 0x80..) => rows.write(&[byte]),
            _ => {}
        }
        Self::Text
    }
}

fn control(letter: u8, number: u16, rows: &mut Rows) {
    let count = usize::from(number.max(1));
    match (letter, number) {
        (b'A' | b'F', _) => rows.go_up(count),
        (b'B' | b'E', _) => rows.go_down(count),
        (b'C', _) => rows.go_to_column(rows.column() + count),
        (b'D', _) => rows.go_to_column(rows.column().saturating_sub(count)),
        (b'G', _) => rows.go_to_column(count - 1),
        (b'K', 0) => rows.erase_right(),
        (b'K', 1) => rows.erase_left(),
        (b'K', _) => rows.erase_row(),
        (b'J', 0) => rows.erase_below(),
        // A person had time to read what a watcher clears away, so that stays.
        (b'J' | b'H' | b'f', _) => rows.start_afresh(),
        (b's', _) => rows.save_cursor(),
        (b'u', _) => rows.restore_cursor(),
        _ => {}
    }
    if matches!(letter, b'E' | b'F') {
        rows.go_to_column(0);
    }
}
