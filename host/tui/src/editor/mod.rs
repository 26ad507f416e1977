//! The prompt that the user is writing.

pub mod external;
mod layout;
mod pastes;

use std::collections::HashSet;
use std::ops::Range;

use terminput::KeyCode::{Backspace, Char, Delete, Down, End, Enter, Home, Left, Right, Up};
use unicode_segmentation::UnicodeSegmentation;

use self::layout::Layout;
use self::pastes::Pastes;
use crate::keyboard::Key::{self, Alt, Ctrl, Paste, Plain, Shift};
use crate::line::Line;

const UNDO_STEPS: usize = 100;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// In bytes.
    cursor: usize,
    pastes: Pastes,
    /// What was last cut.
    cut: String,
    undo: Vec<(String, usize)>,
    history: Vec<String>,
    /// The place in the history that is on show, and the draft that it displaced.
    recalled: Option<(usize, String)>,
    /// All of the draft was given back, and no key or edit has come since.
    is_untouched: bool,
}

impl Editor {
    pub fn press(&mut self, key: Key, width: usize) {
        // Whoever types /redo just after /undo does not mean to add it to the prompt.
        if std::mem::take(&mut self.is_untouched) && matches!(key, Plain(Char('/'))) {
            self.take();
        }
        let here = self.cursor;
        match key {
            Plain(Char(c)) => self.type_in(c),
            Shift(Enter) | Ctrl(Char('j')) => self.type_in('\n'),
            Paste(text) => {
                let text = self.pastes.fold(&text);
                self.replace(here..here, &text);
            }
            Plain(Left) | Ctrl(Char('b')) => self.cursor = self.previous(),
            Plain(Right) | Ctrl(Char('f')) => self.cursor = self.next(),
            Ctrl(Left) | Alt(Left | Char('b')) => self.cursor = self.word_start(),
            Ctrl(Right) | Alt(Right | Char('f')) => self.cursor = self.word_end(),
            Plain(Home) | Ctrl(Char('a')) => self.cursor = self.line_start(),
            Plain(End) | Ctrl(Char('e')) => self.cursor = self.line_end(),
            Plain(Up) | Ctrl(Char('p')) => self.move_vertically(-1, width),
            Plain(Down) | Ctrl(Char('n')) => self.move_vertically(1, width),
            Plain(Backspace) | Ctrl(Char('h')) => self.replace(self.previous()..here, ""),
            Plain(Delete) | Ctrl(Char('d')) => self.replace(here..self.next(), ""),
            Ctrl(Char('w') | Backspace) | Alt(Backspace) => self.cut_out(self.word_start()..here),
            Alt(Char('d') | Delete) => self.cut_out(here..self.word_end()),
            Ctrl(Char('u')) => self.cut_out(self.line_start()..here),
            Ctrl(Char('k')) => self.cut_out(here..self.line_end().max(self.next())),
            Ctrl(Char('y')) => self.replace(here..here, &self.cut.clone()),
            // Most terminals send Ctrl+_ as Ctrl+7.
            Ctrl(Char('_' | '-' | '7')) => {
                if let Some(before) = self.undo.pop() {
                    (self.text, self.cursor) = before;
                }
            }
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    /// Replaces the `length` bytes before the cursor.
    pub fn complete(&mut self, length: usize, text: &str) {
        self.replace(self.cursor - length..self.cursor, text);
    }

    /// With its pastes unfolded.
    pub fn in_full(&self) -> String {
        self.pastes.unfold(&self.text)
    }

    /// Replaces the draft, as one step to undo.
    pub fn set(&mut self, text: &str) {
        let text = self.pastes.fold_if_huge(text);
        self.replace(0..self.text.len(), &text);
        self.recalled = None;
    }

    /// Empties the editor into its history, and gives the text with its pastes in full.
    pub fn take(&mut self) -> String {
        let text = self.pastes.unfold(&std::mem::take(&mut self.text));
        (self.cursor, self.recalled) = (0, None);
        self.undo.clear();
        self.remember(&text);
        text
    }

    /// Puts text that was not sent in front of the draft.
    pub fn give_back(&mut self, text: &str) {
        let was_empty = self.is_empty();
        let gap = if was_empty { "" } else { "\n\n" };
        let text = self.pastes.fold(text) + gap;
        self.replace(0..0, &text);
        self.cursor = self.text.len();
        self.is_untouched = was_empty;
    }

    pub fn remember(&mut self, text: &str) {
        if !text.trim().is_empty() && self.history.last().is_none_or(|last| last != text) {
            self.history.push(text.into());
        }
    }

    /// Puts earlier sessions' prompts behind this one's. Both are oldest first. Says how many were new.
    pub fn remember_earlier(&mut self, mut earlier: Vec<String>) -> usize {
        let known: HashSet<_> = self.history.iter().collect();
        earlier.retain(|text| !known.contains(text));
        let count = earlier.len();
        self.history.splice(..0, earlier);
        count
    }

    /// Oldest first.
    pub fn history(&self) -> &[String] {
        &self.history
    }

    /// At most `height` rows, and the cursor's row and column among them.
    pub fn rows(&self, width: usize, height: usize) -> (Vec<Line>, (usize, usize)) {
        Layout::of(&self.text, width).window(self.cursor, height)
    }

    fn type_in(&mut self, c: char) {
        // A word is one step to undo.
        if c.is_whitespace() || self.undo.is_empty() {
            return self.replace(self.cursor..self.cursor, c.encode_utf8(&mut [0; 4]));
        }
        self.text.insert(self.cursor, c);
        self.cursor += c.len_utf8();
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        self.is_untouched = false;
        if self.undo.len() == UNDO_STEPS {
            self.undo.remove(0);
        }
        self.undo.push((self.text.clone(), self.cursor));
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    fn cut_out(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.cut = self.text[range.clone()].into();
            self.replace(range, "");
        }
    }

    /// Past the first or last row, this goes through the history.
    fn move_vertically(&mut self, step: isize, width: usize) {
        if let Some(cursor) = Layout::of(&self.text, width).moved(self.cursor, step) {
            return self.cursor = cursor;
        }
        let place = self.recalled.as_ref().map_or(self.history.len(), |(place, _)| *place);
        let Some(place) = place.checked_add_signed(step).filter(|&it| it <= self.history.len())
        else {
            return;
        };
        let draft = self.recalled.take().map_or_else(|| self.text.clone(), |(_, draft)| draft);
        (self.text, self.recalled) = match self.history.get(place) {
            Some(entry) => (self.pastes.fold(entry), Some((place, draft))),
            None => (draft, None),
        };
        self.cursor = self.text.len();
    }

    fn previous(&self) -> usize {
        let before = self.before_cursor();
        let last = self.pastes.label_ending(before).or(before.graphemes(true).next_back());
        self.cursor - last.map_or(0, str::len)
    }

    fn next(&self) -> usize {
        let after = &self.text[self.cursor..];
        let first = self.pastes.label_starting(after).or(after.graphemes(true).next());
        self.cursor + first.map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        let before = self.before_cursor().trim_end();
        match self.pastes.label_ending(before) {
            Some(label) => before.len() - label.len(),
            None => before.unicode_word_indices().next_back().map_or(0, |(at, _)| at),
        }
    }

    fn word_end(&self) -> usize {
        let after = &self.text[self.cursor..];
        let word = after.unicode_word_indices().next().map(|(at, word)| at + word.len());
        self.cursor
            + self.pastes.label_starting(after).map(str::len).or(word).unwrap_or(after.len())
    }

    fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self) -> usize {
        self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }
}
