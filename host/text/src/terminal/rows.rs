//! The text on the screen, and the cursor in it. Each character takes one column.

/// How far back the cursor can go, which bounds both the memory and the work of one move.
const REACH_BYTES: usize = 16 << 10;
/// Programs find the edge of a screen by moving far to the right.
const MAX_GAP: usize = 200;

#[derive(Default)]
pub(super) struct Rows {
    text: Vec<u8>,
    /// In bytes, like `floor`.
    cursor: usize,
    /// How many columns the cursor is beyond the end of its row.
    gap: usize,
    /// What is before this can no longer change.
    floor: usize,
    /// The start of a row, and a column.
    saved: Option<(usize, usize)>,
}

pub(super) fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

fn columns(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| starts_character(byte)).count()
}

impl Rows {
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor == self.text.len() && self.gap == 0
    }

    /// `text` may have line breaks only at the [end](Self::is_at_end) of the screen.
    pub fn write(&mut self, text: &[u8]) {
        if self.is_at_end() {
            self.text.extend(text);
            self.cursor = self.text.len();
        } else {
            let gap = vec![b' '; std::mem::take(&mut self.gap)];
            let covered = self.cursor..self.advanced(self.cursor, columns(text)).0;
            self.text.splice(covered, [&gap, text].concat());
            self.cursor += gap.len() + text.len();
        }
        let reach = self.cursor.saturating_sub(REACH_BYTES);
        if reach > self.floor {
            self.floor = reach + super::cut_character_length(&self.text[reach..self.cursor]);
        }
    }

    pub fn line_feed(&mut self) {
        self.cursor = self.row_end();
        self.gap = 0;
        if self.is_at_end() { self.write(b"\n") } else { self.cursor += 1 }
    }

    pub fn column(&self) -> usize {
        columns(&self.text[self.row_start()..self.cursor]) + self.gap
    }

    pub fn go_to_column(&mut self, column: usize) {
        let (cursor, gap) = self.advanced(self.row_start(), column);
        self.cursor = cursor;
        self.gap = gap.min(MAX_GAP);
    }

    pub fn go_up(&mut self, rows: usize) {
        let column = self.column();
        for _ in 0..rows {
            match self.row_start() {
                start if start > self.floor => self.cursor = start - 1,
                _ => break,
            }
        }
        self.go_to_column(column);
    }

    pub fn go_down(&mut self, rows: usize) {
        let column = self.column();
        for _ in 0..rows {
            match self.row_end() {
                end if end < self.text.len() => self.cursor = end + 1,
                _ => break,
            }
        }
        self.go_to_column(column);
    }

    /// To an empty row beneath all that is shown.
    pub fn start_afresh(&mut self) {
        self.cursor = self.text.len();
        self.gap = 0;
        if self.column() > 0 {
            self.line_feed();
        }
    }

    pub fn save_cursor(&mut self) {
        self.saved = Some((self.row_start(), self.column()));
    }

    pub fn restore_cursor(&mut self) {
        if let Some((row, column)) = self.saved {
            self.cursor = row.clamp(self.floor, self.text.len());
            self.go_to_column(column);
        }
    }

    pub fn erase_right(&mut self) {
        self.text.drain(self.cursor..self.row_end());
    }

    pub fn erase_left(&mut self) {
        if self.cursor == self.row_end() {
            return self.erase_row();
        }
        let column = self.column();
        self.go_to_column(0);
        self.write(&vec![b' '; column]);
    }

    pub fn erase_row(&mut self) {
        let column = self.column();
        self.go_to_column(0);
        self.erase_right();
        self.go_to_column(column);
    }

    pub fn erase_below(&mut self) {
        self.text.truncate(self.cursor);
    }

    /// Puts `note` in place of all from `start` on, where the cursor cannot reach it.
    pub fn pin(&mut self, start: usize, note: &str) {
        self.text.truncate(start);
        self.text.extend(note.as_bytes());
        self.cursor = self.text.len();
        self.floor = self.cursor;
        self.gap = 0;
    }

    pub fn take_settled(&mut self) -> Vec<u8> {
        if self.floor < REACH_BYTES {
            return Vec::new();
        }
        let length = std::mem::take(&mut self.floor);
        self.cursor -= length;
        self.saved = self.saved.and_then(|(row, column)| Some((row.checked_sub(length)?, column)));
        let rest = self.text.split_off(length);
        std::mem::replace(&mut self.text, rest)
    }

    fn row_start(&self) -> usize {
        let before = &self.text[self.floor..self.cursor];
        self.floor + before.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1)
    }

    fn row_end(&self) -> usize {
        let after = &self.text[self.cursor..];
        self.cursor + after.iter().position(|&byte| byte == b'\n').unwrap_or(after.len())
    }

    /// The place that many `columns` after `at` in its row, and by how many the row falls short.
    fn advanced(&self, mut at: usize, mut columns: usize) -> (usize, usize) {
        while columns > 0 && self.text.get(at).is_some_and(|&byte| byte != b'\n') {
            at += 1 + super::cut_character_length(&self.text[at + 1..]);
            columns -= 1;
        }
        (at, columns)
    }
}
