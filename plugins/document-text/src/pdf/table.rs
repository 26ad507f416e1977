//! Finds the columns of tables, so that an empty cell keeps its place.
//!
//! A PDF draws nothing for such a cell. A column is the stretch that cells below one another cover,
//! however they are aligned, and a table ends at a row that crosses its columns.

use std::ops::Range;

use super::phrase::{Phrase, distance};

// Distances are in ems.
const TABLE_GAP: f64 = 4.0;
const ALIGNED: f64 = 0.3;
/// Bounds the tabs that one letter can cost.
const MAX_COLUMNS: usize = 100;
/// Enough to outlast a page's footer and the next one's header.
const TABLES_KEPT: usize = 8;

/// Its cells from the left. It has at least one.
pub type Row = Vec<Phrase>;

/// The columns of the latest tables, since one can go on after a subheading or on the next page.
#[derive(Default)]
pub struct Tables(Vec<Columns>);

impl Tables {
    /// The lines of the table that `rows` start with, or else of the first row alone.
    pub fn lines(&mut self, rows: &[Row]) -> Vec<String> {
        let Some((mut columns, rows)) = Columns::of_table(rows) else {
            let cells: Vec<_> = rows[0].iter().map(|cell| cell.text.trim_end()).collect();
            return vec![cells.join("\t")];
        };
        columns.join_headings(rows);
        let continued = (self.0.iter().rev())
            .find_map(|earlier| Some((columns.places_in(earlier, rows[0][0].size)?, earlier)));
        let is_new = continued.is_none();
        let (places, width) = match continued {
            Some((places, earlier)) => (places, earlier.0.len()),
            None => ((0..columns.0.len()).collect(), columns.0.len()),
        };
        let line = |row: &Row| {
            let mut cells = vec![""; width];
            row.iter().for_each(|cell| cells[places[columns.place(cell)]] = cell.text.trim_end());
            cells.join("\t")
        };
        let lines = rows.iter().map(line).collect();
        if is_new && width > 2 {
            self.0.push(columns);
            self.0.drain(..self.0.len().saturating_sub(TABLES_KEPT));
        }
        lines
    }
}

/// From the left, and apart from one another.
#[derive(Default)]
struct Columns(Vec<Range<f64>>);

impl Columns {
    /// With the rows that they hold.
    fn of_table(rows: &[Row]) -> Option<(Self, &[Row])> {
        let mut columns = Self::default();
        if rows[0].len() < 2 || !columns.take(&rows[0]) {
            return None;
        }
        let below = (1..rows.len()).take_while(|&at| {
            let (above, row) = (&rows[..at], &rows[at]);
            distance(&above[at - 1][0], &row[0]) < TABLE_GAP
                && (columns.take(row) || (columns.bridge(row, above) && columns.take(row)))
        });
        let count = 1 + below.count();
        Some((columns, &rows[..count]))
    }

    /// Widens and adds columns for `row`, if it belongs to their table.
    fn take(&mut self, row: &Row) -> bool {
        let under: Vec<_> = row.iter().map(|cell| self.under(&(cell.start..cell.end))).collect();
        // A line alone may be a cell's second, or a caption, so it shapes no column.
        if let [only] = &under[..] {
            return only.len() <= 1;
        }
        let added = under.iter().filter(|it| Range::is_empty(it)).count();
        let is_aligned = |column: &Range<f64>| {
            row.iter().any(|cell| is_aligned(column, &(cell.start..cell.end), cell.size))
        };
        let fits = self.0.len() + added <= MAX_COLUMNS
            && row.iter().all(|cell| cell.start < cell.end)
            && row.array_windows().all(|[a, b]| a.end < b.start)
            && under.iter().all(|it| it.len() <= 1)
            && under.array_windows().all(|[a, b]| a.end <= b.start)
            // Otherwise these are a table's headings, below the lines of a form.
            && (row.len() <= self.0.len() + 1 || self.0.iter().all(is_aligned));
        if fits {
            for (cell, under) in row.iter().zip(under).rev() {
                match &mut self.0[under.clone()] {
                    [column] => *column = column.start.min(cell.start)..column.end.max(cell.end),
                    _ => self.0.insert(under.start, cell.start..cell.end),
                }
            }
        }
        fits
    }

    /// Joins a heading to the narrow values beside it, if a wider one in `row` reaches both.
    fn bridge(&mut self, row: &Row, above: &[Row]) -> bool {
        let mut reached = row.iter().map(|cell| self.under(&(cell.start..cell.end)));
        let Some(pair) = reached.find(|it| it.len() == 2 && row.len() > 1) else { return false };
        let in_pair = |cell: &Phrase| Some(self.place(cell)).filter(|place| pair.contains(place));
        let headed: Vec<_> = above[0].iter().filter_map(in_pair).collect();
        let mut values = above[1..].iter().flatten().filter_map(in_pair);
        let is_one_column = headed.len() == 1 && values.all(|place| place != headed[0]);
        if is_one_column {
            self.0[pair.start].end = self.0.remove(pair.start + 1).end;
        }
        is_one_column
    }

    /// A heading on the left of a wide column does not reach the numbers on its right.
    fn join_headings(&mut self, rows: &[Row]) {
        let Some(headings) = rows.iter().rev().max_by_key(|row| row.len()) else { return };
        let mut left = 0;
        while left + 1 < self.0.len() {
            let pair = left..left + 2;
            let in_pair = |cell: &&Phrase| pair.contains(&self.place(cell));
            let is_heading = |cell: &Phrase| {
                let beside = |other: &&Phrase| self.place(other) == self.place(cell);
                // Debits and credits never share a row either. A year heads a column; a sum does not.
                !cell.text.contains(char::is_numeric)
                    || (!cell.text.contains(['.', ','])
                        && rows.iter().flatten().filter(beside).count() == 1)
            };
            if rows.iter().all(|row| row.iter().filter(in_pair).count() < 2)
                && headings.iter().find(in_pair).is_some_and(is_heading)
            {
                self.0[left].end = self.0.remove(left + 1).end;
            }
            left += 1;
        }
    }

    /// Which of an `earlier` table's columns these are, if they go on with it.
    fn places_in(&self, earlier: &Self, em: f64) -> Option<Vec<usize>> {
        let places = self.0.iter().map(|column| earlier.under(column).next());
        let places: Vec<_> = places.collect::<Option<_>>()?;
        let goes_on = places.is_sorted_by(|a, b| a < b)
            && is_aligned(self.0.last()?, &earlier.0[*places.last()?], em);
        goes_on.then_some(places)
    }

    /// The columns that `stretch` overlaps. If there are none, the range starts at the next one.
    fn under(&self, stretch: &Range<f64>) -> Range<usize> {
        let first = self.0.partition_point(|column| column.end <= stretch.start);
        first..first + self.0[first..].partition_point(|column| column.start < stretch.end)
    }

    /// A cell that is between two columns counts to the left one.
    fn place(&self, cell: &Phrase) -> usize {
        let under = self.under(&(cell.start..cell.end));
        if under.is_empty() { under.start.saturating_sub(1) } else { under.start }
    }
}

/// On the left, on the right or in the middle.
fn is_aligned(a: &Range<f64>, b: &Range<f64>, em: f64) -> bool {
    let (left, right) = (a.start - b.start, a.end - b.end);
    [left, right, left.midpoint(right)].iter().any(|offset| offset.abs() < ALIGNED * em)
}
