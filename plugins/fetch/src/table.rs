//! Follows `rowspan` and `colspan`, so that each cell of a table is written in its own column.

use scraper::node::Element;

/// HTML's own limit on `colspan`.
const MAX_COLSPAN: usize = 1000;

#[derive(Default)]
pub struct Table {
    row: usize,
    /// How many of this row's columns have been written.
    written: usize,
    /// The column after the latest cell's span.
    next: usize,
    /// For each column, the first row that no cell from above covers.
    free_from: Vec<usize>,
}

impl Table {
    /// No cell reaches out of its `thead`, `tbody` or `tfoot`.
    pub fn start_section(&mut self) {
        self.free_from.clear();
    }

    pub fn start_row(&mut self) {
        self.row += 1;
        self.written = 0;
        self.next = 0;
    }

    /// Returns how many columns before `cell` are covered by other cells.
    pub fn place(&mut self, cell: &Element) -> usize {
        let is_covered = |column| self.free_from.get(column).is_some_and(|&row| row > self.row);
        let column = (self.next..).find(|&column| !is_covered(column)).unwrap_or(self.next);
        self.next = column + span(cell, "colspan").clamp(1, MAX_COLSPAN);
        let free_from = match span(cell, "rowspan") {
            0 => usize::MAX,
            rows => self.row.saturating_add(rows),
        };
        self.free_from.resize(self.free_from.len().max(self.next), 0);
        self.free_from[column..self.next].iter_mut().for_each(|row| *row = free_from.max(*row));
        column - std::mem::replace(&mut self.written, column + 1)
    }
}

/// As in a browser, what follows the digits is ignored.
fn span(cell: &Element, name: &str) -> usize {
    let digits =
        |value: &str| value.trim().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    cell.attr(name).and_then(digits).unwrap_or(1)
}
