//! Ctrl+R: earlier prompts, latest first, narrowed by typing.

use std::collections::HashSet;

use mortise::driver::Item;
use terminput::KeyCode::{Backspace, Char, Down, Enter, Esc, Tab};

use crate::keyboard::Key::{self, Ctrl, Paste, Plain};
use crate::line::Line;
use crate::menu::{Entry, Menu};
use crate::text::gist;
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

/// More than fits on any row.
const ROW_CHARACTERS: usize = 300;

pub struct Search {
    /// Each prompt, and the same in lower case.
    prompts: Vec<(String, String)>,
    query: String,
    /// The places of those that the menu lists.
    matches: Vec<usize>,
    menu: Menu,
}

pub enum Ending {
    Chosen(String),
    Cancelled,
}

impl Search {
    /// `prompts` come oldest first.
    pub fn new(prompts: Vec<String>) -> Self {
        let mut seen = HashSet::new();
        let latest = prompts.iter().rev().filter(|&text| seen.insert(text));
        let prompts = latest.map(|text| (text.clone(), text.to_lowercase())).collect();
        let menu = Menu::new(Vec::new(), 0);
        let mut search = Self { prompts, query: String::new(), matches: Vec::new(), menu };
        search.narrow();
        search
    }

    pub fn press(&mut self, key: Key) -> Option<Ending> {
        match key {
            Plain(Enter | Tab) => {
                let chosen =
                    self.menu.selected().map(|(place, _)| &self.prompts[self.matches[place]]);
                return Some(
                    chosen.map_or(Ending::Cancelled, |(text, _)| Ending::Chosen(text.clone())),
                );
            }
            Plain(Esc) | Ctrl(Char('c' | 'd' | 'g')) => return Some(Ending::Cancelled),
            Plain(Char(c)) => self.query.push(c),
            Paste(text) => self.query += &gist(&text, ROW_CHARACTERS),
            Plain(Backspace) | Ctrl(Char('h')) => _ = self.query.pop(),
            Ctrl(Char('u' | 'w')) => self.query.clear(),
            key => {
                self.menu.press(if key == Ctrl(Char('r')) { &Plain(Down) } else { &key });
                return None;
            }
        }
        self.narrow();
        None
    }

    /// What stands in the editor's place.
    pub fn prompt(&self, width: usize) -> Line {
        Line::new("? ", ACCENT)
            .with("Earlier prompts: ", BOLD)
            .with(&self.query, PLAIN)
            .clipped(width)
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let hint = match self.menu.selected() {
            Some(_) => "Type to filter · Enter puts it in the editor · Esc cancels",
            None => "None matches · Esc cancels",
        };
        let hint = Line::new(hint, DIM).indented().clipped(width);
        self.menu.rows(width).into_iter().chain([hint]).collect()
    }

    /// To the prompts that hold each word of the query, anywhere.
    fn narrow(&mut self) {
        let query = self.query.to_lowercase();
        let is_match =
            |&at: &usize| query.split_whitespace().all(|word| self.prompts[at].1.contains(word));
        self.matches = (0..self.prompts.len()).filter(is_match).collect();
        let entry =
            |&at: &usize| Entry::from(Item::new(gist(&self.prompts[at].0, ROW_CHARACTERS), ""));
        self.menu = Menu::new(self.matches.iter().map(entry).collect(), 0);
    }
}
