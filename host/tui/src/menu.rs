//! A list to choose from, narrowed by typing.

use mortise::driver::Item;
use terminput::KeyCode::{Char, Down, PageDown, PageUp, Up};

use crate::keyboard::Key::{self, Ctrl, Plain};
use crate::line::Line;
use crate::theme::{ACCENT, DIM, PLAIN};

const ROWS: usize = 8;

pub struct Entry {
    label: String,
    detail: String,
    /// The label in lower case.
    key: String,
}

impl From<Item> for Entry {
    fn from(Item { label, detail }: Item) -> Self {
        Self { key: label.to_lowercase(), label, detail }
    }
}

impl Entry {
    /// Lower is better.
    fn rank(&self, query: &str, is_loose: bool) -> Option<u8> {
        let name = self.key.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let mut letters = self.key.chars();
        match () {
            () if self.key == query => Some(0),
            () if self.key.starts_with(query) || name.starts_with(query) => Some(1),
            () if self.key.contains(query) => Some(2),
            () => (is_loose && query.chars().all(|c| letters.any(|it| it == c))).then_some(3),
        }
    }
}

pub struct Menu {
    items: Vec<Entry>,
    /// Those that match, best first.
    shown: Vec<usize>,
    place: usize,
}

impl Menu {
    pub fn new(items: Vec<Entry>, selected: usize) -> Self {
        Self { shown: (0..items.len()).collect(), items, place: selected }
    }

    /// If it `is_loose`, the query's letters need only come in order.
    pub fn filter(&mut self, query: &str, is_loose: bool) {
        let query = query.to_lowercase();
        let rank = |(at, item): (usize, &Entry)| Some((item.rank(&query, is_loose)?, at));
        let mut ranked: Vec<_> = self.items.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        (self.shown, self.place) = (ranked.into_iter().map(|(_, at)| at).collect(), 0);
    }

    /// Whether the key was one that moves the selection.
    pub fn press(&mut self, key: &Key) -> bool {
        let count = self.shown.len().max(1);
        self.place = match key {
            Plain(Up) | Ctrl(Char('p')) => (self.place + count - 1) % count,
            Plain(Down) | Ctrl(Char('n')) => (self.place + 1) % count,
            Plain(PageUp) => self.place.saturating_sub(ROWS),
            Plain(PageDown) => (self.place + ROWS).min(count - 1),
            _ => return false,
        };
        true
    }

    /// The item's place in the whole list, and its label.
    pub fn selected(&self) -> Option<(usize, &str)> {
        self.shown.get(self.place).map(|&at| (at, self.items[at].label.as_str()))
    }

    pub fn rows(&self, width: usize) -> Vec<Line> {
        let first = self.place.saturating_sub(ROWS / 2).min(self.shown.len().saturating_sub(ROWS));
        let window = self.shown.iter().enumerate().skip(first).take(ROWS);
        let labels = window.map(|(place, &at)| {
            let Entry { label, detail, .. } = &self.items[at];
            let (mark, style) = if place == self.place { ("→ ", ACCENT) } else { ("  ", PLAIN) };
            let room = if detail.is_empty() { width } else { width * 3 / 4 };
            (Line::new(mark, style).with(label, style).clipped(room), detail)
        });
        let labels: Vec<_> = labels.collect();
        let column = labels.iter().map(|(label, _)| label.width() + 2).max().unwrap_or(0);
        let rows = labels.into_iter().map(|(label, detail)| {
            let gap = Line::blank(column - label.width());
            label.then(&gap).with(detail, DIM).trimmed().clipped(width)
        });
        let count = format!("  {} of {}", self.place + 1, self.shown.len());
        rows.chain((self.shown.len() > ROWS).then(|| Line::new(&count, DIM))).collect()
    }
}
