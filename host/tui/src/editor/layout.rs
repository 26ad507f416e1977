//! Where each character of the draft is on the screen.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::line::{self, Break, GUTTER, Line, visible};
use crate::theme::{ACCENT, DIM, PLAIN};

pub struct Layout<'a> {
    text: &'a str,
    /// In bytes, without line feeds.
    rows: Vec<Range<usize>>,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str, width: usize) -> Self {
        let (mut rows, mut start) = (Vec::new(), 0);
        for line in text.split('\n') {
            let (mut offsets, cells): (Vec<_>, Vec<_>) =
                line.grapheme_indices(true).map(|(at, cell)| (start + at, visible(cell))).unzip();
            offsets.push(start + line.len());
            let cells: Vec<_> = cells.iter().map(String::as_str).collect();
            // The cursor needs a column after the last.
            let wrapped = line::rows(&cells, width - GUTTER - 1, 0, Break::AtWords);
            rows.extend(wrapped.into_iter().map(|row| offsets[row.start]..offsets[row.end]));
            start += line.len() + 1;
        }
        Self { text, rows }
    }

    pub fn window(&self, cursor: usize, height: usize) -> (Vec<Line>, (usize, usize)) {
        let (row, column) = self.locate(cursor);
        let first = row.saturating_sub(height / 2).min(self.rows.len().saturating_sub(height));
        let rows = self.rows.iter().enumerate().skip(first).take(height).map(|(number, range)| {
            let mark = match number {
                0 => Line::new("› ", ACCENT.bold()),
                _ if number == first => Line::new("↑ ", DIM),
                _ if number + 1 == first + height && number + 1 < self.rows.len() => {
                    Line::new("↓ ", DIM)
                }
                _ => Line::blank(GUTTER),
            };
            mark.with(&self.text[range.clone()], PLAIN)
        });
        (rows.collect(), (row - first, GUTTER + column))
    }

    /// The same column, `step` rows away, if there is such a row.
    pub fn moved(&self, cursor: usize, step: isize) -> Option<usize> {
        let (row, column) = self.locate(cursor);
        let row = row.checked_add_signed(step)?;
        let Range { start, end } = *self.rows.get(row)?;
        let places = self.text[start..end].grapheme_indices(true).map(|(at, _)| start + at);
        places.chain([end]).rfind(|&at| self.locate(at) <= (row, column))
    }

    fn locate(&self, cursor: usize) -> (usize, usize) {
        let row = self.rows.partition_point(|row| row.start <= cursor) - 1;
        (row, visible(&self.text[self.rows[row].start..cursor]).width())
    }
}
