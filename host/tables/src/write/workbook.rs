//! XLSX, a row at a time. Text goes into text cells, which a spreadsheet never evaluates, or if it
//! is a date, into date cells.

use std::fs::File;
use std::io::BufWriter;

use anyhow::{Result, ensure};
use rust_xlsxwriter::{ExcelDateTime, Format};

use super::Field;
use crate::moment::{Moment, is_standard};
use crate::number::EXACT_DIGITS;

/// Excel's limits, with a row for the names.
const MAX_ROWS: u64 = (1 << 20) - 1;
const MAX_CHARACTERS: usize = 32_767;

/// In characters: enough for a date with its time.
const MIN_COLUMN_WIDTH: usize = 19;

pub(super) struct Workbook {
    book: rust_xlsxwriter::Workbook,
    day: Format,
    day_and_time: Format,
}

impl Workbook {
    pub(super) fn new(file: File, columns: &[String]) -> Result<Self> {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        workbook.save_to_writer_start(BufWriter::new(file))?;
        let sheet = workbook.add_worksheet_with_streaming()?;
        sheet.set_freeze_panes(1, 0)?;
        for (column, name) in (0..).zip(columns) {
            let width = name.chars().count().clamp(MIN_COLUMN_WIDTH, 3 * MIN_COLUMN_WIDTH);
            sheet.set_column_width(column, width as f64)?;
        }
        let bold = Format::new().set_bold();
        for (column, name) in (0..).zip(columns) {
            sheet.write_string_with_format(0, column, name, &bold)?;
        }
        Ok(Self {
            book: workbook,
            day: Format::new().set_num_format("yyyy-mm-dd"),
            day_and_time: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        })
    }

    pub(super) fn push(&mut self, number: u64, row: &[Field<'_>]) -> Result<()> {
        ensure!(
            number <= MAX_ROWS,
            "a sheet holds {MAX_ROWS} rows, and there are more; save as CSV"
        );
        let line = number as u32;
        let sheet = self.book.worksheet_from_index(0)?;
        for (column, field) in (0..).zip(row) {
            match field {
                Field::Null => continue,
                Field::Boolean(value) => sheet.write_boolean(line, column, *value),
                Field::Integer(value) if value.unsigned_abs() < 10_u64.pow(EXACT_DIGITS as u32) => {
                    sheet.write_number(line, column, *value as f64)
                }
                Field::Integer(value) => sheet.write_string(line, column, value.to_string()),
                Field::Real(value) if value.is_finite() => sheet.write_number(line, column, *value),
                Field::Real(value) => sheet.write_string(line, column, value.to_string()),
                Field::Text(text) => {
                    ensure!(
                        text.len() <= MAX_CHARACTERS
                            || text.encode_utf16().count() <= MAX_CHARACTERS,
                        "row {number} has a text over the {MAX_CHARACTERS} characters that a cell holds; cut it with substr, or save as CSV"
                    );
                    let format = if text.contains(':') { &self.day_and_time } else { &self.day };
                    match date(text) {
                        Some(date) => sheet.write_datetime_with_format(line, column, date, format),
                        None => sheet.write_string(line, column, &**text),
                    }
                }
            }?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        Ok(self.book.save_to_writer_finish()?)
    }
}

/// A cell has no room for a time zone, and spreadsheets disagree about the days before March 1900.
fn date(text: &str) -> Option<ExcelDateTime> {
    let is_fit = is_standard(text) && text >= "1900-03" && Moment::parse(text).is_some();
    is_fit.then(|| ExcelDateTime::parse_from_str(text).ok())?
}
