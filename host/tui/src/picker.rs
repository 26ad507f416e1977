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

    /// What the transcript keeps of a plugin's question. Typed text is left out, as it may be private.
    pub fn record(&self, response: &Response) -> Option<String> {
        let answer = match (response, self.menu.selected()) {
            (Response::Item(_), Some((_, label))) => label,
            (Response::Cancel, _) => "Cancelled.",
            _ => "Answered.",
        };
        self.is_foreign.then(|| format!("{}\n{answer}", self.title))
    }

    /// What stands in the editor's place. A plugin's question can take several rows.
    pub fn prompt(&self, width: usize, height: usize) -> Vec<Line> {
        let query = format!(" {}", self.query);
        let mut lines: Vec<_> = self.title.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines.pop().unwrap_or_default();
        let mut rows = Vec::new();
        for (text, after) in lines.into_iter().map(|line| (line, "")).chain([(last, &*query)]) {
            let mark = if rows.is_empty() { "? " } else { "  " };
            let line = Line::new(mark, ACCENT).with(text, BOLD).with(after, PLAIN);
            rows.extend(line.wrapped(width, &Line::blank(2), Break::AtWords));
        }
        // The first row says who asks, and the last has the cursor.
        let excess = rows.len().saturating_sub(height.max(2));
        rows.drain(1..1 + excess);
        rows
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let hint = match self.menu.selected() {
            None if self.takes_text => "Enter takes what you type · Esc cancels",
            None => "Nothing matches · Ctrl+U shows all · Esc cancels",
            Some(_) => "Type to filter · Enter chooses · Esc cancels",
        };
        let lead = if self.is_foreign { "No answer grants anything · " } else { "" };
        let hint = Line::new(lead, DIM).with(hint, DIM).indented().clipped(width);
        self.menu.rows(width).into_iter().chain([hint]).collect()
    }
}
