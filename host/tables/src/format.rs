//! What kind of file something is: by its first bytes, and by its name where they cannot tell.

use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::Export;

const HEAD_BYTES: u64 = 4096;
const SQLITE_EXTENSIONS: &[&str] = &["db", "db3", "sqlite", "sqlite3"];
const EXPORT_EXTENSIONS: &[&str] = &["csv", "tsv", "tab", "txt", "xlsx", "xlsm", "jsonl", "ndjson"];
/// Their readers hold every cell in memory, and a small file can stand for gigabytes of them.
pub(crate) const OTHER_WORKBOOKS: &[&str] = &["xls", "xlsb", "ods", "numbers"];
pub(crate) const NOT_XLSX: &str =
    "of workbooks, only XLSX is read as tables; save it as XLSX or CSV";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Delimited,
    JsonLines,
    Workbook,
}

impl Format {
    pub(crate) fn of(export: &Export) -> Result<Self> {
        let head = head(export)?;
        ensure!(!head.is_empty(), "it is empty; export it again");
        match head[..] {
            [b'P', b'K', 3, 4, ..] => return Ok(Self::Workbook),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!("it is an old .xls workbook, or has a password; save it as XLSX with none")
            }
            [0x1f, 0x8b, ..] => bail!("it is compressed with gzip; unpack it first"),
            _ => {}
        }
        let text = mortise_text::decode(&head).text;
        let controls = text.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=25)).count();
        let first_line = text.lines().next().unwrap_or_default();
        ensure!(
            controls <= text.len() / 50 && !first_line.contains('\0') && !text.starts_with("%PDF-"),
            "it is not a SQLite, CSV, TSV, XLSX or JSON Lines file"
        );
        let text = text.trim_start();
        let is_markup = |start: &&str| {
            text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start))
        };
        ensure!(
            !["<!doctype", "<html", "<?xml", "<table"].iter().any(is_markup),
            "it is a web page or XML; export it as CSV or XLSX"
        );
        let is_object = text.strip_prefix('{').is_some_and(|it| it.trim_start().starts_with('"'));
        let is_json = is_object || has_extension(&export.name, &["json", "jsonl", "ndjson"]);
        Ok(if is_json { Self::JsonLines } else { Self::Delimited })
    }
}

/// An empty file is a database too, unless it is named as an export.
pub fn is_sqlite(export: &Export) -> io::Result<bool> {
    let head = head(export)?;
    Ok(head.starts_with(b"SQLite format 3\0")
        || has_extension(&export.name, SQLITE_EXTENSIONS)
        || (head.is_empty() && !has_extension(&export.name, EXPORT_EXTENSIONS)))
}

/// Whether a file of this name counts in a directory. Excel's lock files start with `~$`.
pub fn is_export_name(name: &str) -> bool {
    (has_extension(name, EXPORT_EXTENSIONS) || has_extension(name, OTHER_WORKBOOKS))
        && !name.starts_with('.')
        && !name.starts_with("~$")
}

pub(crate) fn has_extension(name: &str, extensions: &[&str]) -> bool {
    let found = Path::new(name).extension().unwrap_or_default();
    extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension))
}

fn head(export: &Export) -> io::Result<Vec<u8>> {
    let mut file = &export.file;
    let mut head = Vec::new();
    file.rewind()?;
    file.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}
