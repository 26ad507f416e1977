//! Cells that are merged down several rows, whose value a sheet holds only in the first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use calamine::Dimensions;

use crate::column::numeral;
use crate::number::Numeral;
use crate::row::{Cell, Hint, Row};

pub(super) struct Merges {
    /// The next one is last.
    ahead: Vec<Dimensions>,
    /// By column, the last line and the value.
    open: BTreeMap<usize, (u64, String)>,
}

impl Merges {
    pub(super) fn new(merges: &[Dimensions]) -> Self {
        let mut ahead: Vec<_> = merges.iter().filter(|it| it.end.0 > it.start.0).copied().collect();
        ahead.sort_by_key(|merge| Reverse(merge.start));
        Self { ahead, open: BTreeMap::new() }
    }

    /// Takes the rows in order. An amount is not repeated, since a sum would count it again.
    pub(super) fn fill(&mut self, row: &mut Row) -> Result<()> {
        if row.width() == 0 {
            return Ok(());
        }
        self.open.retain(|_, (last, _)| *last >= row.line);
        for (&column, (_, value)) in &self.open {
            match numeral(Cell::Text(value)) {
                _ if row.cell(column) != Cell::Empty => {}
                Some(Numeral::Amount(_)) => row.hints.push((column, Hint::Merged(value.clone()))),
                _ => row.set(column, Cell::Text(value))?,
            }
        }
        while let Some(merge) = self.ahead.pop_if(|merge| u64::from(merge.start.0) < row.line) {
            let column = merge.start.1 as usize;
            let cell = row.cell(column);
            if u64::from(merge.start.0) + 1 == row.line && cell != Cell::Empty {
                self.open.insert(column, (u64::from(merge.end.0) + 1, cell.to_string()));
            }
        }
        Ok(())
    }
}
