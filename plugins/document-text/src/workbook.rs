//! A spreadsheet as rows of tab-separated cells, sheet by sheet.

use std::io::{Cursor, Read, Write};

use anyhow::{Context, Error, Result, anyhow, ensure};
use calamine::{
    Data, ExcelDateTime, Ods, OdsError, Reader, SheetType, SheetVisible, Sheets, Xls, XlsError,
    Xlsb, Xlsx, XlsxError,
};
use zip::ZipArchive;

/// Excel's million rows come to about this much XML.
const MAX_EXPANDED_BYTES: u64 = 512 << 20;
/// Excel's own limit.
const MAX_COLUMNS: u32 = 16_384;

const DAMAGED: &str = "it is a damaged spreadsheet or archive. Save or download it again";
const ENCRYPTED: &str = "it is encrypted, and needs a password. Save a copy that has none.";

type Workbook<'a> = Sheets<Cursor<&'a [u8]>>;

pub fn print(bytes: &[u8], out: &mut impl Write) -> Result<()> {
    let mut workbook = if bytes.starts_with(b"PK") { open_zip(bytes) } else { open_xls(bytes) }?;
    let sheets = workbook.sheets_metadata().to_vec();
    if sheets.len() > 1 {
        let names: Vec<_> = sheets.iter().map(|sheet| escaped(&sheet.name)).collect();
        writeln!(out, "[Sheets: {}]\n", names.join(", "))?;
    }
    for (number, sheet) in (1..).zip(&sheets) {
        let gap = if number > 1 { "\n" } else { "" };
        let hidden = if sheet.visible == SheetVisible::Visible { "" } else { " (hidden)" };
        let name = escaped(&sheet.name);
        writeln!(out, "{gap}[Sheet {number} of {}: {name}{hidden}]", sheets.len())?;
        let mut rows = Rows { out, last: None };
        if sheet.typ == SheetType::WorkSheet {
            print_cells(&mut workbook, &sheet.name, &mut rows)
                .with_context(|| format!("its sheet {name} cannot be read"))?;
        }
        let end = if rows.last.is_some() { "" } else { "[It has no cells.]" };
        writeln!(out, "{end}")?;
    }
    Ok(())
}

fn open_zip(bytes: &[u8]) -> Result<Workbook<'_>> {
    let source = Cursor::new(bytes);
    let mut archive = ZipArchive::new(source.clone()).context(DAMAGED)?;
    let mut media_type = Vec::new();
    if let Ok(entry) = archive.by_name("mimetype") {
        entry.take(100).read_to_end(&mut media_type).context(DAMAGED)?;
    }
    let is_ods = media_type.starts_with(b"application/vnd.oasis.opendocument.spreadsheet");
    ensure!(
        is_ods || archive.file_names_raw().any(|name| name.starts_with(b"xl")),
        "it is a binary file: a ZIP archive that is not a spreadsheet. Unpack it with unzip, or save a document as a PDF."
    );
    check_expansion(&mut archive)?;
    Ok(if is_ods {
        Sheets::Ods(Ods::new(source).map_err(|error| match error {
            OdsError::Password => anyhow!(ENCRYPTED),
            _ => Error::msg(error.to_string()).context(DAMAGED),
        })?)
    } else if archive.index_for_name("xl/workbook.bin").is_some() {
        Sheets::Xlsb(Xlsb::new(source).context(DAMAGED)?)
    } else {
        Sheets::Xlsx(Xlsx::new(source).context(DAMAGED)?)
    })
}

/// An encrypted workbook of any version of Excel comes in the old version's container.
fn open_xls(bytes: &[u8]) -> Result<Workbook<'_>> {
    let source = Cursor::new(bytes);
    Xls::new(source.clone()).map(Sheets::Xls).map_err(|error| match (error, Xlsx::new(source)) {
        (XlsError::Password, _) | (_, Err(XlsxError::Password)) => anyhow!(ENCRYPTED),
        _ => anyhow!(
            "it is a binary file: an Office document that is not a spreadsheet, or a damaged one. Save it as a PDF or XLSX."
        ),
    })
}

/// calamine unpacks without a limit. An entry that runs past its stated size fails as it is read.
fn check_expansion(archive: &mut ZipArchive<Cursor<&[u8]>>) -> Result<()> {
    let mut total = 0_u64;
    for index in 0..archive.len() {
        total = total.saturating_add(archive.by_index_raw(index).context(DAMAGED)?.size());
    }
    ensure!(
        total <= MAX_EXPANDED_BYTES,
        "it expands past the limit of {} MiB. Split it, or save it as CSV.",
        MAX_EXPANDED_BYTES >> 20
    );
    Ok(())
}

fn print_cells(workbook: &mut Workbook, name: &str, rows: &mut Rows<impl Write>) -> Result<()> {
    // Only this format can be read a cell at a time.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut cells = workbook.worksheet_cells_reader(name)?;
        while let Some(cell) = cells.next_cell_with_formula()? {
            let text = match (Data::from(cell.value), cell.formula) {
                // A program that writes a workbook leaves its formulas for Excel to work out.
                (Data::Empty, Some(formula)) => format!("={}", escaped(&formula)),
                (value, _) => shown(&value),
            };
            rows.add(cell.pos, &text)?;
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(name)?;
    let (top, left) = range.start().unwrap_or_default();
    (range.used_cells()).try_for_each(|(row, column, value)| {
        rows.add((top + row as u32, left + column as u32), &shown(value))
    })
}

/// Prints cells that come in order. A run of empty rows becomes one empty line.
struct Rows<'a, W> {
    out: &'a mut W,
    /// The row and column of the latest cell.
    last: Option<(u32, u32)>,
}

impl<W: Write> Rows<'_, W> {
    fn add(&mut self, (row, column): (u32, u32), text: &str) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        ensure!(column < MAX_COLUMNS, "it has a cell past column XFD, so it is damaged.");
        let (breaks, tabs) = match self.last.replace((row, column)) {
            Some((above, before)) if above == row && before < column => ("", column - before),
            Some((above, _)) if row.abs_diff(above) > 1 => ("\n\n", column),
            Some(_) => ("\n", column),
            None => ("", column),
        };
        Ok(write!(self.out, "{breaks}{}{text}", "\t".repeat(tabs as usize))?)
    }
}

fn shown(value: &Data) -> String {
    match value {
        Data::String(text) => escaped(text),
        // A spreadsheet keeps 15 digits, so that 0.1 + 0.2 is 0.3.
        Data::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        Data::Bool(value) => if *value { "TRUE" } else { "FALSE" }.into(),
        Data::DateTime(moment) => shown_moment(moment),
        Data::DateTimeIso(moment) => escaped(&moment.replace('T', " ")),
        other => escaped(&other.to_string()),
    }
}

fn shown_moment(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    match (hour, minute, second) {
        (0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}"),
    }
}

/// Keeps a cell in its row and column.
fn escaped(text: &str) -> String {
    text.replace("\r\n", "\n").replace(['\n', '\r'], "\\n").replace('\t', "\\t")
}
