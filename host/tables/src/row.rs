//! One row of an export, whatever its format.

use std::fmt;
use std::ops::Range;

use anyhow::{Result, ensure};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::unit::Unit;

/// SQLite's own limit.
pub(crate) const MAX_COLUMNS: usize = 2000;
pub(crate) const MAX_ROW_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Empty,
    Integer(i64),
    Real(f64),
    Text(&'a str),
    /// A formula that was saved without its value.
    Unsaved,
}

/// What a sheet shows of a cell, beside its value.
#[derive(Clone)]
pub(crate) enum Hint {
    Currency(Unit),
    /// It is empty, and merged with this number above it.
    Merged(String),
}

#[derive(Clone, PartialEq)]
enum Slot {
    Empty,
    Integer(i64),
    Real(f64),
    Text(Range<usize>),
    Unsaved,
}

/// A reader fills the same one again and again.
#[derive(Clone, Default)]
pub(crate) struct Row {
    /// The line that it starts on, or its number in a sheet, from 1.
    pub(crate) line: u64,
    /// How many fields its line has, empty ones included. Only delimited text has such a count.
    pub(crate) fields: Option<usize>,
    /// Each with its column.
    pub(crate) hints: Vec<(usize, Hint)>,
    /// Its formulas show it to be a total.
    pub(crate) sums_its_column: bool,
    text: String,
    /// Up to the last that is not empty.
    slots: Vec<Slot>,
    filled_count: usize,
}

impl Row {
    pub(crate) fn start(&mut self, line: u64) {
        self.line = line;
        self.text.clear();
        self.slots.clear();
        self.filled_count = 0;
        self.hints.clear();
        self.sums_its_column = false;
    }

    /// Unlike `clone_from`, this keeps the room that it has.
    pub(crate) fn copy(&mut self, other: &Self) {
        self.line = other.line;
        self.fields = other.fields;
        self.hints.clone_from(&other.hints);
        self.sums_its_column = other.sums_its_column;
        self.text.clone_from(&other.text);
        self.slots.clone_from(&other.slots);
        self.filled_count = other.filled_count;
    }

    /// Text loses the space around it, and gets its accents composed, as they are typed.
    pub(crate) fn set(&mut self, column: usize, cell: Cell<'_>) -> Result<()> {
        let slot = match cell {
            Cell::Empty => return Ok(()),
            Cell::Unsaved => Slot::Unsaved,
            Cell::Integer(value) => Slot::Integer(value),
            Cell::Real(value) => Slot::Real(value),
            Cell::Text(text) => {
                let start = self.text.len();
                match trimmed(text) {
                    "" => return Ok(()),
                    text if text.is_ascii() || is_nfc(text) => self.text.push_str(text),
                    text => self.text.extend(text.nfc()),
                }
                Slot::Text(start..self.text.len())
            }
        };
        ensure!(column < MAX_COLUMNS, too_wide());
        ensure!(self.bytes() <= MAX_ROW_BYTES, too_long(self.line));
        self.filled_count += 1;
        if column < self.slots.len() {
            self.slots[column] = slot;
        } else {
            self.slots.resize(column, Slot::Empty);
            self.slots.push(slot);
        }
        Ok(())
    }

    /// Adds a cell as it is, even an empty one. So one long row can carry many.
    pub(crate) fn append(&mut self, cell: Cell<'_>) {
        self.slots.push(match cell {
            Cell::Empty | Cell::Unsaved => Slot::Empty,
            Cell::Integer(value) => Slot::Integer(value),
            Cell::Real(value) => Slot::Real(value),
            Cell::Text(text) => {
                self.text.push_str(text);
                Slot::Text(self.text.len() - text.len()..self.text.len())
            }
        });
    }

    pub(crate) fn filled_count(&self) -> usize {
        self.filled_count
    }

    pub(crate) fn cell(&self, column: usize) -> Cell<'_> {
        match self.slots.get(column) {
            None | Some(Slot::Empty) => Cell::Empty,
            Some(Slot::Unsaved) => Cell::Unsaved,
            Some(Slot::Integer(value)) => Cell::Integer(*value),
            Some(Slot::Real(value)) => Cell::Real(*value),
            Some(Slot::Text(range)) => Cell::Text(&self.text[range.clone()]),
        }
    }

    /// The cells that are not empty, each with its column.
    pub(crate) fn filled(&self) -> impl Iterator<Item = (usize, Cell<'_>)> {
        self.filled_columns().map(|column| (column, self.cell(column)))
    }

    pub(crate) fn filled_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.width()).filter(|&column| !matches!(self.slots[column], Slot::Empty))
    }

    /// Up to the last cell that is not empty.
    pub(crate) fn width(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    pub(crate) fn has_cells_of(&self, other: &Self) -> bool {
        self.text == other.text && self.slots == other.slots
    }

    /// Its start, for a note.
    pub(crate) fn gist(&self) -> String {
        let cells: Vec<_> = self.filled().take(6).map(|(_, cell)| format!("{cell:.40}")).collect();
        format!("`{:.80}`", cells.join(" | "))
    }
}

fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || c == '\0'),
    }
}

pub(crate) fn too_wide() -> String {
    format!("it has over {MAX_COLUMNS} columns; export fewer")
}

pub(crate) fn too_long(line: u64) -> String {
    format!(
        "the row at line {line} is over the limit of {} MiB; look there for a quote that is not closed",
        MAX_ROW_BYTES >> 20
    )
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => Ok(()),
            Self::Unsaved => f.pad("=…"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value}"),
            Self::Text(text) => f.pad(text),
        }
    }
}
