//! What a slash command shows.

use mortise::driver::{Item, Output, Table};

use super::Transcript;
use crate::line::{Break, GUTTER, Line};
use crate::markdown::Markdown;
use crate::theme::{ACCENT, BOLD, PLAIN};

const MAX_DIFF_LINES: usize = 2000;

impl Transcript {
    pub fn add_output(&mut self, output: Output) {
        match output {
            Output::Note(text) => self.note(&text),
            Output::Table(table) => self.add(table_rows(&table, self.width)),
            Output::Diff(diff) => self.add_output(Output::Markdown(fenced(&diff))),
            Output::Markdown(text) => {
                let mut markdown = Markdown::default();
                let mut rows = markdown.push(&text, self.width - GUTTER);
                rows.extend(markdown.finish(self.width - GUTTER));
                self.add(rows.iter().map(Line::indented));
            }
        }
    }
}

/// No line of a diff starts with a tilde, but one that is indented by a space could end the block.
fn fenced(diff: &str) -> String {
    let mut lines = diff.lines();
    let shown: Vec<_> = lines.by_ref().take(MAX_DIFF_LINES).collect();
    let longest = shown.iter().map(|line| line.matches('~').count()).max().unwrap_or(0);
    let fence = "~".repeat(longest.max(2) + 1);
    let rest = match lines.count() {
        0 => String::new(),
        count => format!("\n{count} more lines; `mortise diff` shows them all."),
    };
    format!("{fence}diff\n{}\n{fence}\n{rest}", shown.join("\n"))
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
