//! CSV and TSV that are safe to open in a spreadsheet.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use super::Field;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const BLOCK_BYTES: u64 = 1 << 20;

pub(super) struct Delimited {
    out: csv::Writer<File>,
    spare: String,
    is_ascii: bool,
    guarded: u64,
}

impl Delimited {
    pub(super) fn new(file: File, separator: u8, columns: &[String]) -> Result<Self> {
        let out = csv::WriterBuilder::new().delimiter(separator).from_writer(file);
        let mut writer = Self { out, spare: String::new(), is_ascii: true, guarded: 0 };
        writer.push(&columns.iter().map(|name| Field::Text(name.into())).collect::<Vec<_>>())?;
        Ok(writer)
    }

    pub(super) fn push(&mut self, row: &[Field<'_>]) -> Result<()> {
        for field in row {
            self.spare.clear();
            match field {
                Field::Null => {}
                Field::Boolean(value) => write!(self.spare, "{value}")?,
                Field::Integer(value) => write!(self.spare, "{value}")?,
                Field::Real(value) => write!(self.spare, "{value:?}")?,
                Field::Text(text) => {
                    if is_formula(text) {
                        self.spare.push('\'');
                        self.guarded += 1;
                    }
                    self.spare.push_str(text);
                    self.is_ascii &= text.is_ascii();
                }
            }
            self.out.write_field(&self.spare)?;
        }
        Ok(self.out.write_record(None::<&[u8]>)?)
    }

    /// Returns how many texts were guarded.
    pub(super) fn finish(mut self) -> Result<u64> {
        self.out.flush()?;
        // Excel needs the mark to read UTF-8, and scripts are better off without where it can go.
        if !self.is_ascii {
            prepend(self.out.get_ref(), BYTE_ORDER_MARK)?;
        }
        Ok(self.guarded)
    }
}

/// A negative number that came as text, as PostgreSQL's long ones do, is none.
fn is_formula(text: &str) -> bool {
    let is_digits = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let start = text.trim_start();
    let is_harmless = start.strip_prefix('-').is_some_and(is_digits);
    !is_harmless && start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

fn prepend(file: &File, start: &[u8]) -> io::Result<()> {
    let mut end = file.metadata()?.len();
    let mut block = Vec::new();
    while end > 0 {
        let from = end.saturating_sub(BLOCK_BYTES);
        block.resize((end - from) as usize, 0);
        file.read_exact_at(&mut block, from)?;
        file.write_all_at(&block, from + start.len() as u64)?;
        end = from;
    }
    file.write_all_at(start, 0)
}
