//! One reader for each format.

mod delimited;
mod formulas;
mod json_lines;
mod merges;
mod workbook;

use std::fs::File;
use std::io::{self, Seek};
use std::ops::ControlFlow;

use anyhow::Result;

pub(crate) use self::delimited::Delimited;
pub(crate) use self::json_lines::JsonLines;
pub(crate) use self::workbook::Workbook;
use crate::row::Row;

pub(crate) type Visit<'a> = &'a mut dyn FnMut(&Row) -> Result<ControlFlow<()>>;

/// Rows that can be read again and again: a file, or one sheet of a workbook.
pub(crate) trait Sheet {
    /// Gives each row from the first, on lines that only grow.
    fn scan(&mut self, visit: Visit<'_>) -> Result<()>;

    /// How it was read, once it has been to its end.
    fn description(&self) -> String;

    /// The columns' names so far, in a format where no row holds them.
    fn keys(&self) -> Option<&[String]> {
        None
    }

    /// Whether its format settles that `1.200` has decimals.
    fn has_decimal_points(&self) -> bool {
        false
    }

    /// Continues "The table …".
    fn warning(&self) -> Option<String> {
        None
    }

    /// After a failure, switches to another way of reading if there is one.
    fn reconsider(&mut self) -> bool {
        false
    }
}

type Text<'a> = mortise_text::Reader<&'a File>;

fn text(mut file: &File) -> io::Result<Text<'_>> {
    file.rewind()?;
    Ok(mortise_text::Reader::new(file))
}

/// What decoding a file has shown.
#[derive(Clone, Copy, Default)]
struct Decoding {
    encoding: &'static str,
    is_lossy: bool,
}

impl Decoding {
    fn of(text: &Text<'_>) -> Self {
        Self { encoding: text.encoding().name(), is_lossy: text.is_lossy() }
    }

    fn warning(self) -> Option<String> {
        let encoding = self.encoding;
        self.is_lossy.then(|| format!("has \u{fffd} for bytes of its file that are not {encoding}"))
    }
}
