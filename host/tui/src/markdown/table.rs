//! Tables, which wait for their last row because that may widen a column.

use anstyle::Effects;
use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd};

use super::prose::{self, Inline};
use crate::line::{Break, Line};
use crate::text::harmless;
use crate::theme::DIM;

/// A longer table is drawn in sections, each under the heading.
const SECTION_LINES: usize = 100;
/// The column names and the dashes beneath them.
const HEADING_LINES: usize = 2;
const DIVIDER: &str = " │ ";
const DIVIDER_WIDTH: usize = 3;
const MIN_COLUMN: usize = 3;

#[derive(Clone, Default)]
pub struct Table {
    lines: Vec<String>,
}

impl Table {
    /// Gives a section if one is full.
    pub fn push(&mut self, line: &str, width: usize) -> Vec<Line> {
        let mut section = Vec::new();
        if self.lines.len() == SECTION_LINES {
            let grid = self.grid(width);
            let kept = if grid.is_some() { HEADING_LINES } else { 0 };
            section = grid.unwrap_or_else(|| self.as_prose(width));
            self.lines.truncate(kept);
        }
        self.lines.push(harmless(line.trim()).into_owned());
        section
    }

    pub fn finish(self, width: usize) -> Vec<Line> {
        self.grid(width).unwrap_or_else(|| self.as_prose(width))
    }

    fn as_prose(&self, width: usize) -> Vec<Line> {
        let wrap = |line: &String| {
            prose::line(line, width).0.wrapped(width, &Line::default(), Break::AtWords)
        };
        self.lines.iter().flat_map(wrap).collect()
    }

    /// `None` if it is not a table after all, or has too many columns to fit.
    fn grid(&self, width: usize) -> Option<Vec<Line>> {
        let (alignments, cells) = self.parse()?;
        let widest = |column: usize| cells.iter().map(|row| row[column].width()).max().unwrap_or(0);
        let mut widths: Vec<_> = (0..alignments.len()).map(widest).collect();
        let room = width.checked_sub(DIVIDER_WIDTH * (widths.len() - 1))?;
        let fits = |limit: &usize| widths.iter().map(|it| it.min(limit)).sum::<usize>() <= room;
        let limit = (MIN_COLUMN..=room).take_while(fits).last()?;
        widths.iter_mut().for_each(|width| *width = limit.min(*width));

        let rule: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
        let mut rows = Vec::new();
        for (number, cells) in cells.into_iter().enumerate() {
            rows.extend(side_by_side(cells, &widths, &alignments));
            if number == 0 {
                rows.push(Line::new(&rule.join("─┼─"), DIM));
            }
        }
        Some(rows)
    }

    fn parse(&self) -> Option<(Vec<Alignment>, Vec<Vec<Line>>)> {
        let source = self.lines.join("\n");
        let mut events =
            Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
        let Event::Start(Tag::Table(alignments)) = events.next()? else { return None };
        let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), Inline::default());
        for event in events {
            match event {
                Event::End(TagEnd::Table) => break,
                Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                    row.resize(alignments.len(), Line::default());
                    rows.push(std::mem::take(&mut row));
                }
                Event::End(TagEnd::TableCell) => {
                    let effects = if rows.is_empty() { Effects::BOLD } else { Effects::new() };
                    row.push(std::mem::take(&mut cell).line.with_effects(effects));
                }
                other => cell.add(other),
            }
        }
        // Otherwise the parser stopped early or dropped surplus cells, and text would be lost.
        let cells = |line: &String| line.replace("\\|", "").trim_matches('|').split('|').count();
        let has_surplus = self.lines.iter().any(|line| cells(line) > alignments.len());
        (rows.len() + 1 == self.lines.len() && !has_surplus).then_some((alignments, rows))
    }
}

fn side_by_side(cells: Vec<Line>, widths: &[usize], alignments: &[Alignment]) -> Vec<Line> {
    let wrap = |(cell, &width): (Line, &usize)| {
        let rows = cell.wrapped(width, &Line::default(), Break::AtWords);
        rows.into_iter().map(Line::trimmed).collect()
    };
    let cells: Vec<Vec<Line>> = cells.into_iter().zip(widths).map(wrap).collect();
    let mut rows = vec![Line::default(); cells.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in cells.iter().enumerate() {
        for (number, row) in rows.iter_mut().enumerate() {
            let text = cell.get(number).cloned().unwrap_or_default();
            let spare = widths[column].saturating_sub(text.width());
            let before = match alignments[column] {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            row.push(if column > 0 { DIVIDER } else { "" }, DIM);
            let padded = Line::blank(before).then(&text).then(&Line::blank(spare - before));
            *row = std::mem::take(row).then(&padded);
        }
    }
    rows.into_iter().map(Line::trimmed).collect()
}
