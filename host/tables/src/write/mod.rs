//! Writes rows as an export, in bounded memory.

mod delimited;
mod workbook;

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, bail, ensure};

use self::delimited::Delimited;
use self::workbook::Workbook;

const MAX_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Csv,
    Tsv,
    JsonLines,
    Xlsx,
}

#[derive(Clone, Debug)]
pub enum Field<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    pub rows: u64,
    /// The texts that got a `'` in front, so that no spreadsheet runs them.
    pub guarded: u64,
}

pub struct Writer {
    format: Format,
    rows: u64,
    bytes: u64,
}

enum Format {
    Delimited(Box<Delimited>),
    /// Each key is JSON, with its colon.
    JsonLines {
        out: BufWriter<File>,
        keys: Vec<String>,
    },
    Workbook(Box<Workbook>),
}

impl Writer {
    /// `file` is empty, and open for reading too.
    pub fn new(file: File, output: Output, columns: &[String]) -> Result<Self> {
        let format = match output {
            Output::Csv => Format::Delimited(Delimited::new(file, b',', columns)?.into()),
            Output::Tsv => Format::Delimited(Delimited::new(file, b'\t', columns)?.into()),
            Output::Xlsx => Format::Workbook(Workbook::new(file, columns)?.into()),
            Output::JsonLines => {
                let mut names = columns.iter().enumerate();
                if let Some((_, name)) = names.find(|(at, name)| columns[..*at].contains(name)) {
                    bail!(
                        "two columns are called {name}, and JSON would lose one; rename one with AS"
                    );
                }
                let key = |name: &String| format!("{}:", serde_json::Value::from(name.as_str()));
                Format::JsonLines {
                    out: BufWriter::new(file),
                    keys: columns.iter().map(key).collect(),
                }
            }
        };
        Ok(Self { format, rows: 0, bytes: 0 })
    }

    pub fn push(&mut self, row: &[Field<'_>]) -> Result<()> {
        let size = |field: &Field<'_>| match field {
            Field::Text(text) => text.len() + 1,
            _ => size_of::<f64>(),
        };
        self.bytes += row.iter().map(size).sum::<usize>() as u64;
        self.rows += 1;
        match &mut self.format {
            Format::Delimited(writer) => writer.push(row)?,
            Format::Workbook(writer) => writer.push(self.rows, row)?,
            Format::JsonLines { out, keys } => {
                self.bytes += keys.iter().map(String::len).sum::<usize>() as u64;
                push_object(out, keys, row)?;
            }
        }
        ensure!(
            self.bytes <= MAX_BYTES,
            "the result is over the limit of {} GiB; select less",
            MAX_BYTES >> 30
        );
        Ok(())
    }

    pub fn finish(self) -> Result<Written> {
        let guarded = match self.format {
            Format::Delimited(writer) => writer.finish()?,
            Format::Workbook(writer) => writer.finish().map(|()| 0)?,
            Format::JsonLines { mut out, .. } => out.flush().map(|()| 0)?,
        };
        Ok(Written { rows: self.rows, guarded })
    }
}

fn push_object(out: &mut impl Write, keys: &[String], row: &[Field<'_>]) -> Result<()> {
    out.write_all(b"{")?;
    for (at, (key, field)) in keys.iter().zip(row).enumerate() {
        write!(out, "{}{key}", if at > 0 { "," } else { "" })?;
        match field {
            Field::Null => out.write_all(b"null")?,
            Field::Boolean(value) => write!(out, "{value}")?,
            Field::Integer(value) => write!(out, "{value}")?,
            Field::Real(value) if value.is_finite() => serde_json::to_writer(&mut *out, value)?,
            Field::Real(value) => write!(out, "\"{value}\"")?,
            Field::Text(text) => serde_json::to_writer(&mut *out, text)?,
        }
    }
    Ok(out.write_all(b"}\n")?)
}
