//! What a sheet's formulas say of its cells. None is evaluated.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek};
use std::ops::Range;

use calamine::{DataRef, Xlsx, XlsxError, XlsxFormulaMetadata};

#[derive(Default)]
pub(super) struct Formulas {
    columns: HashMap<u32, Column>,
    /// The rows that sum a column of theirs, and hold no number but formulas' results.
    sums: HashSet<u32>,
    /// The workbook asks to be calculated when opened, as one does whose writer could not.
    is_uncalculated: bool,
}

#[derive(Default)]
struct Column {
    /// Runs of rows whose formulas have no value or zero, in order.
    blanks: Vec<Range<u32>>,
    has_result: bool,
}

impl Formulas {
    pub(super) fn of(
        workbook: &mut Xlsx<impl Read + Seek>,
        sheet: &str,
        is_uncalculated: bool,
    ) -> Result<Self, XlsxError> {
        let mut found = Self { is_uncalculated, ..Self::default() };
        let mut cells = workbook.worksheet_cells_reader(sheet)?;
        let mut shared_sums = HashSet::new();
        let mut row_with_number = None;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            let (row, at) = cell.pos;
            let is_sum = match &cell.formula {
                None => {
                    if matches!(cell.value, DataRef::Int(_) | DataRef::Float(_)) {
                        row_with_number = Some(row);
                        found.sums.remove(&row);
                    }
                    continue;
                }
                Some(XlsxFormulaMetadata::Normal { formula }) => sums_column(formula, at),
                Some(XlsxFormulaMetadata::Shared { formula, shared_index, .. }) => {
                    sums_column(formula, at) && shared_sums.insert(*shared_index)
                }
                Some(other) => other.shared_index().is_some_and(|it| shared_sums.contains(&it)),
            };
            if is_sum && row_with_number != Some(row) {
                found.sums.insert(row);
            }
            let column = found.columns.entry(at).or_default();
            match column.blanks.last_mut() {
                _ if cell.value != DataRef::Empty && !is_zero(&cell.value) => {
                    column.has_result = true
                }
                Some(run) if run.end == row => run.end = row.saturating_add(1),
                _ => column.blanks.push(row..row.saturating_add(1)),
            }
        }
        Ok(found)
    }

    pub(super) fn is_sum(&self, row: u32) -> bool {
        self.sums.contains(&row)
    }

    /// Some writers save no value with a formula, and others a zero with each.
    pub(super) fn lacks_value(&self, (row, at): (u32, u32), value: &DataRef<'_>) -> bool {
        let Some(Column { blanks, has_result }) = self.columns.get(&at) else { return false };
        let run = blanks.get(blanks.partition_point(|run| run.end <= row));
        run.is_some_and(|run| run.contains(&row))
            && (*value == DataRef::Empty || (self.is_uncalculated && !has_result))
    }
}

fn is_zero(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::DateTime(moment) => moment.as_f64() == 0.0,
        _ => matches!(value, DataRef::Int(0) | DataRef::Float(0.0)),
    }
}

/// As `SUM(B2:B9)` does in column B, and `SUBTOTAL(109,Orders[qty])` in any.
fn sums_column(formula: &str, column: u32) -> bool {
    let formula = formula.replace(['$', ' '], "").to_ascii_uppercase();
    let starts = ["SUM(", "SUBTOTAL(9,", "SUBTOTAL(109,"];
    let range = starts.iter().find_map(|start| formula.strip_prefix(start)?.strip_suffix(')'));
    let is_own = |cell: &str| {
        let letters = cell.trim_end_matches(|c: char| c.is_ascii_digit());
        u16::try_from(column).is_ok_and(|it| {
            it < 16_384 && rust_xlsxwriter::utility::column_number_to_name(it) == letters
        })
    };
    range.is_some_and(|range| match range.split_once(':') {
        Some((from, to)) => is_own(from) && is_own(to),
        None => formula.starts_with("SUBTOTAL") && range.ends_with(']'),
    })
}
