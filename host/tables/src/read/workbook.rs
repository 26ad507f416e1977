//! XLSX, a cell at a time.

use std::fs::File;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, anyhow, ensure};
use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, Style, Xlsx};
use memchr::memmem;
use zip::ZipArchive;

use super::formulas::Formulas;
use super::merges::Merges;
use super::{Sheet, Visit};
use crate::format::NOT_XLSX;
use crate::number::EXACT_DIGITS;
use crate::row::{Cell, Hint, Row};
use crate::unit::Unit;

const MAX_EXPANDED_BYTES: u64 = 1 << 30;
/// These parts are held in memory, where a style takes many times its XML.
const MAX_STRINGS_BYTES: u64 = 256 << 20;
const MAX_STYLES_BYTES: u64 = 16 << 20;

const DAMAGED: &str = "it is not a whole XLSX workbook; export it again, as XLSX or CSV";

pub(crate) struct Workbook<'a> {
    xlsx: Xlsx<BufReader<&'a File>>,
    traits: Traits,
}

/// What a search of the XML shows, so that a workbook of plain cells is parsed only once.
#[derive(Default)]
struct Traits {
    may_have_formulas: bool,
    may_have_merges: bool,
    is_uncalculated: bool,
}

impl<'a> Workbook<'a> {
    pub(crate) fn new(file: &'a File) -> Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        check_parts(&mut archive)?;
        let traits = Traits::of(&mut archive).map_err(damaged)?;
        Ok(Self { xlsx: Xlsx::new(BufReader::new(file)).map_err(damaged)?, traits })
    }

    pub(crate) fn sheet_names(&self) -> Vec<String> {
        let sheets = self.xlsx.sheets_metadata().iter();
        sheets.filter(|it| it.typ == SheetType::WorkSheet).map(|it| it.name.clone()).collect()
    }

    pub(crate) fn sheet<'b>(&'b mut self, name: &'b str) -> Result<impl Sheet + use<'a, 'b>> {
        let Self { xlsx, traits } = self;
        let mut sheet = Worksheet { xlsx, name, formulas: Formulas::default(), merges: Vec::new() };
        if traits.may_have_formulas {
            sheet.formulas =
                Formulas::of(sheet.xlsx, name, traits.is_uncalculated).map_err(damaged)?;
        }
        if traits.may_have_merges {
            sheet.merges = sheet.xlsx.merge_cells_by_sheet_name(name).map_err(damaged)?;
        }
        Ok(sheet)
    }
}

impl Traits {
    fn of(archive: &mut ZipArchive<BufReader<&File>>) -> io::Result<Self> {
        /// Longer than anything that is looked for.
        const OVERLAP: usize = 32;
        let mut traits = Self::default();
        for index in 0..archive.len() {
            let mut part = archive.by_index(index)?;
            let name = part.name_raw().to_ascii_lowercase();
            if !name.ends_with(b".xml") || name.ends_with(b"sharedstrings.xml") {
                continue;
            }
            let mut xml = Vec::new();
            while part.by_ref().take(1 << 16).read_to_end(&mut xml)? > 0 {
                let has = |texts: &[&str]| {
                    texts.iter().any(|it| memmem::find(&xml, it.as_bytes()).is_some())
                };
                traits.may_have_formulas |= has(&["<f>", "<f ", ":f>", ":f "]);
                traits.may_have_merges |= has(&["mergeCell "]);
                traits.is_uncalculated |= has(&["fullCalcOnLoad=\"1", "fullCalcOnLoad=\"true"]);
                xml.drain(..xml.len().saturating_sub(OVERLAP));
            }
        }
        Ok(traits)
    }
}

fn damaged(cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{DAMAGED} ({:.200})", cause.to_string())
}

/// Goes by the sizes that the archive declares, since `zip` reads no further than those.
fn check_parts(archive: &mut ZipArchive<BufReader<&File>>) -> Result<()> {
    let over = |what: &str, limit: u64| {
        format!("{what} to over the limit of {} MiB; export it as CSV", limit >> 20)
    };
    let mut total = 0_u64;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).context(DAMAGED)?;
        total = total.saturating_add(part.size());
        ensure!(total <= MAX_EXPANDED_BYTES, over("it expands", MAX_EXPANDED_BYTES));
        let name = part.name_raw().to_ascii_lowercase();
        // Of ODS, XLSB and Numbers.
        let others = ["content.xml", "xl/workbook.bin", "index/document.iwa"];
        ensure!(!others.iter().any(|other| other.as_bytes() == name), NOT_XLSX);
        if name.ends_with(b"sharedstrings.xml") {
            ensure!(part.size() <= MAX_STRINGS_BYTES, over("its text expands", MAX_STRINGS_BYTES));
        } else if name.ends_with(b"styles.xml") {
            ensure!(part.size() <= MAX_STYLES_BYTES, over("its styles expand", MAX_STYLES_BYTES));
        }
    }
    Ok(())
}

struct Worksheet<'a, 'b> {
    xlsx: &'b mut Xlsx<BufReader<&'a File>>,
    name: &'b str,
    formulas: Formulas,
    merges: Vec<Dimensions>,
}

impl Sheet for Worksheet<'_, '_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let mut cells = self.xlsx.worksheet_cells_reader(self.name).map_err(damaged)?;
        let looks: Vec<_> = cells.styles().iter().map(|it| (padding(it), currency(it))).collect();
        let mut merges = Merges::new(&self.merges);
        let mut row = Row::default();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let place = cell.get_position();
            let (line, column) = (u64::from(place.0) + 1, place.1 as usize);
            if line != row.line {
                ensure!(line > row.line, damaged("its rows are out of order"));
                merges.fill(&mut row)?;
                if visit(&row)?.is_break() {
                    return Ok(());
                }
                row.start(line);
                row.sums_its_column = self.formulas.is_sum(place.0);
            }
            if self.formulas.lacks_value(place, cell.get_value()) {
                row.set(column, Cell::Unsaved)?;
                continue;
            }
            let (padding, currency) = looks.get(style).copied().unwrap_or_default();
            set(&mut row, column, cell.get_value(), padding)?;
            if let (Some(unit), Cell::Integer(_) | Cell::Real(_)) = (currency, row.cell(column)) {
                row.hints.push((column, Hint::Currency(unit)));
            }
        }
        merges.fill(&mut row)?;
        visit(&row).map(drop)
    }

    fn description(&self) -> String {
        format!("the sheet `{}`", self.name)
    }
}

fn currency(style: &Style) -> Option<Unit> {
    Unit::of_format(&style.number_format.as_ref()?.format_code)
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
