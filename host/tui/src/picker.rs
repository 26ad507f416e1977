//! A command's or a plugin's question: a list to choose from, or some text to type.

use std::time::Instant;

use mortise::driver::{Choice, DialogId, Response};
use terminput::KeyCode::{Backspace, Char, Enter, Esc};

use crate::keyboard::Key::{self, Ctrl, Paste, Plain};
use crate::line::{Break, Line};
use crate::menu::{Entry, Menu};
use crate::question::STILL_TIME;
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

pub struct Picker {
    pub id: DialogId,
    title: String,
    takes_text: bool,
    query: String,
    menu: Menu,
    /// A plugin or a server asks, and not Mortise.
    is_foreign: bool,
    /// It opened over a draft. Until the user pauses, their keys are still meant for that.
    typing_since: Option<Instant>,
}

impl Picker {
    pub fn new(id: DialogId, Choice { title, items, selected, takes_text }: Choice) -> Self {
        let menu = Menu::new(items.into_iter().map(Entry::from).collect(), selected);
        Self {
            id,
            title,
            takes_text,
            query: String::new(),
            menu,
            is_foreign: false,
            typing_since: None,
        }
    }

    pub fn foreign(id: DialogId, choice: Choice, is_over_draft: bool) -> Self {
        Self {
            is_foreign: true,
            typing_since: is_over_draft.then(Instant::now),
            ..Self::new(id, choice)
        }
    }

    /// Whether a key that arrived at `time` is meant for this.
    pub fn takes_key(&mut self, time: Instant) -> bool {
        self.typing_since = self
            .typing_since
            .filter(|&since| time < since + STILL_TIME)
            .map(|since| since.max(time));
        self.typing_since.is_none()
    }

    pub fn press(&mut self, key: Key) -> Option<Response> {
        match key {
            Plain(Enter) => {
                let chosen = self.menu.selected().map(|(place, _)| Response::Item(place));
                return chosen.or(self.takes_text.then(|| Response::Text(self.query.clone())));
            }
            Plain(Esc) | Ctrl(Char('c' | 'd')) => return Some(Response::Cancel),
            Plain(Char(c)) => self.query.push(c),
            Paste(text) => self.query += text.trim(),
            Plain(Backspace) | Ctrl(Char('h')) => _ = self.query.pop(),
            Ctrl(Char('u' | 'w')) => self.query.clear(),
            key => {
                self.menu.press(&key);
                return None;
            }
        }
        self.menu.filter(&self.query, true);
        None
    }

    /// What stands in the editor's place. A plugin's question can take several rows.
    pub fn prompt(&self, width: usize, height: usize) -> Vec<Line> {
        let query = format!(" {}", self.query);
        let line = Line::new("? ", ACCENT).with(&self.title, BOLD).with(&query, PLAIN);
        let mut rows = line.wrapped(width, &Line::blank(2), Break::AtWords);
        // The first row says who asks, and the last has the cursor.
        let excess = rows.len().saturating_sub(height.max(2));
        rows.drain(1..1 + excess);
        rows
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let hint = if self.takes_text && self.menu.selected().is_none() {
            "Enter takes what you type · Esc cancels"
        } else {
            "Type to filter · Enter chooses · Esc cancels"
        };
        let lead = if self.is_foreign { "No answer grants anything · " } else { "" };
        let hint = Line::new(lead, DIM).with(hint, DIM).indented().clipped(width);
        self.menu.rows(width).into_iter().chain([hint]).collect()
    }
}
