//! XLSX, a cell at a time.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, anyhow, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Style, Xlsx};
use zip::ZipArchive;

use super::{Sheet, Visit};
use crate::number::EXACT_DIGITS;
use crate::row::{Cell, Row};

const MAX_EXPANDED_BYTES: u64 = 1 << 30;
/// These parts are held in memory, where a style takes many times its XML.
const MAX_STRINGS_BYTES: u64 = 256 << 20;
const MAX_STYLES_BYTES: u64 = 16 << 20;

const DAMAGED: &str = "it is not a whole XLSX workbook; export it again, as XLSX or CSV";

pub(crate) struct Workbook<'a>(Xlsx<BufReader<&'a File>>);

impl<'a> Workbook<'a> {
    pub(crate) fn new(file: &'a File) -> Result<Self> {
        check_expansion(file)?;
        Ok(Self(Xlsx::new(BufReader::new(file)).map_err(damaged)?))
    }

    pub(crate) fn sheet_names(&self) -> Vec<String> {
        let sheets = self.0.sheets_metadata().iter();
        sheets.filter(|it| it.typ == SheetType::WorkSheet).map(|it| it.name.clone()).collect()
    }

    pub(crate) fn sheet<'b>(&'b mut self, name: &'b str) -> impl Sheet + use<'a, 'b> {
        Worksheet { workbook: self, name }
    }
}

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{DAMAGED} ({:.200})", cause.to_string())
}

/// Goes by the sizes that the archive declares, since `zip` reads no further than those.
fn check_expansion(file: &File) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let over = |what: &str, limit: u64| {
        format!("{what} to over the limit of {} MiB; export it as CSV", limit >> 20)
    };
    let mut total = 0_u64;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).context(DAMAGED)?;
        total = total.saturating_add(part.size());
        ensure!(total <= MAX_EXPANDED_BYTES, over("it expands", MAX_EXPANDED_BYTES));
        let name = part.name_raw().to_ascii_lowercase();
        if name.ends_with(b"sharedstrings.xml") {
            ensure!(part.size() <= MAX_STRINGS_BYTES, over("its text expands", MAX_STRINGS_BYTES));
        } else if name.ends_with(b"styles.xml") {
            ensure!(part.size() <= MAX_STYLES_BYTES, over("its styles expand", MAX_STYLES_BYTES));
        }
    }
    Ok(())
}

struct Worksheet<'a, 'b> {
    workbook: &'b mut Workbook<'a>,
    name: &'b str,
}

impl Sheet for Worksheet<'_, '_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let mut cells = self.workbook.0.worksheet_cells_reader(self.name).map_err(damaged)?;
        let paddings: Vec<_> = cells.styles().iter().map(padding).collect();
        let mut row = Row::default();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (line, column) = cell.get_position();
            let line = u64::from(line) + 1;
            if line != row.line {
                ensure!(line > row.line, damaged("its rows are out of order"));
                if visit(&row)?.is_break() {
                    return Ok(());
                }
                row.start(line);
            }
            let padding = paddings.get(style).copied().flatten();
            set(&mut row, column as usize, cell.get_value(), padding)?;
        }
        visit(&row).map(drop)
    }

    fn description(&self) -> String {
        format!("the sheet `{}`", self.name)
    }
}

/// How many digits a format such as `00000` shows, which is how a sheet keeps a code's zeros.
fn padding(style: &Style) -> Option<usize> {
    let code = &style.number_format.as_ref()?.format_code;
    (code.len() > 1 && code.bytes().all(|byte| byte == b'0')).then_some(code.len().min(64))
}

fn set(row: &mut Row, column: usize, value: &DataRef<'_>, padding: Option<usize>) -> Result<()> {
    let is_whole =
        |value: f64| value.fract() == 0.0 && value.abs() < 10_f64.powi(EXACT_DIGITS as i32);
    let whole = |value: i64, row: &mut Row| match padding {
        Some(width) => row.set(column, Cell::Text(&format!("{value:0width$}"))),
        None => row.set(column, Cell::Integer(value)),
    };
    match value {
        DataRef::Empty => Ok(()),
        DataRef::Int(value) => whole(*value, row),
        DataRef::Float(value) if is_whole(*value) => whole(*value as i64, row),
        DataRef::Float(value) if value.is_finite() => row.set(column, Cell::Real(*value)),
        DataRef::Float(_) => row.set(column, Cell::Text("#NUM!")),
        DataRef::Bool(value) => row.set(column, Cell::Text(if *value { "TRUE" } else { "FALSE" })),
        DataRef::SharedString(text) => row.set(column, Cell::Text(text)),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            row.set(column, Cell::Text(text))
        }
        DataRef::DateTime(moment) => row.set(column, Cell::Text(&spell(moment))),
        DataRef::Error(error) => row.set(column, Cell::Text(&error.to_string())),
    }
}

fn spell(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    // A time of day alone is a fraction of day 0.
    if moment.is_duration() || days < 1.0 {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let day = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => day,
        (.., 0) => format!("{day} {hour:02}:{minute:02}:{second:02}"),
        _ => format!("{day} {hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
