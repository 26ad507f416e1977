//! What a slash command shows.

use mortise::driver::{Item, Output, Table};

use super::Transcript;
use crate::line::{Break, GUTTER, Line};
use crate::markdown::Markdown;
use crate::theme::{ACCENT, BOLD, PLAIN};

impl Transcript {
    pub fn add_output(&mut self, output: Output) {
        match output {
            Output::Note(text) => self.note(&text),
            Output::Table(table) => self.add(table_rows(&table, self.width)),
            Output::Markdown(text) => {
                let mut markdown = Markdown::default();
                let mut rows = markdown.push(&text, self.width - GUTTER);
                rows.extend(markdown.finish(self.width - GUTTER));
                self.add(rows.iter().map(Line::indented));
            }
        }
    }
}

/// Names in one column, and what there is to say of them in another.
fn table_rows(Table { title, items }: &Table, width: usize) -> Vec<Line> {
    let name = |item: &Item| Line::new(&item.label, ACCENT).indented();
    let widest = items.iter().map(|item| name(item).width()).max().unwrap_or(0);
    let hang = Line::blank((widest + 2).min(width / 2));
    let rows = items.iter().map(|item| {
        let gap = Line::blank(hang.width().saturating_sub(name(item).width()).max(2));
        name(item).then(&gap).with(&item.detail, PLAIN)
    });
    let lines = [Line::new(title, BOLD).indented()].into_iter().chain(rows);
    lines.flat_map(|line| line.wrapped(width, &hang, Break::AtWords)).collect()
}
