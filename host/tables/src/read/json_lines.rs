//! JSON Lines: an object on each line, with a column for each key.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, Read};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::{Decoding, Sheet, Visit, text};
use crate::row::{Cell, MAX_COLUMNS, MAX_ROW_BYTES, Row, too_long, too_wide};

pub(crate) struct JsonLines<'a> {
    file: &'a File,
    /// In the order that they first appear.
    keys: Vec<String>,
    columns: HashMap<String, usize>,
    decoding: Decoding,
}

impl<'a> JsonLines<'a> {
    pub(crate) fn new(file: &'a File) -> Self {
        Self { file, keys: Vec::new(), columns: HashMap::new(), decoding: Decoding::default() }
    }

    fn column(&mut self, key: String) -> Result<usize> {
        let column = *self.columns.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        });
        ensure!(column < MAX_COLUMNS, too_wide());
        Ok(column)
    }
}

impl Sheet for JsonLines<'_> {
    fn scan(&mut self, visit: Visit<'_>) -> Result<()> {
        let mut reader = text(self.file)?;
        let mut bytes = Vec::new();
        let mut row = Row::default();
        for line in 1.. {
            bytes.clear();
            if reader.by_ref().take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            ensure!(bytes.len() <= MAX_ROW_BYTES, too_long(line));
            row.start(line);
            for (key, value) in object(bytes.trim_ascii(), line)? {
                let column = self.column(key)?;
                match &value {
                    Value::Null => Ok(()),
                    Value::Bool(value) => row.set(column, Cell::Integer((*value).into())),
                    Value::String(text) => row.set(column, Cell::Text(text)),
                    Value::Number(number) if !number.is_u64() || number.is_i64() => {
                        let real = Cell::Real(number.as_f64().unwrap_or_default());
                        row.set(column, number.as_i64().map_or(real, Cell::Integer))
                    }
                    _ => row.set(column, Cell::Text(&value.to_string())),
                }?;
            }
            if visit(&row)?.is_break() {
                break;
            }
        }
        self.decoding = Decoding::of(&reader);
        Ok(())
    }

    fn description(&self) -> String {
        "JSON Lines, with a nested value as JSON text".into()
    }

    fn keys(&self) -> Option<&[String]> {
        Some(&self.keys)
    }

    fn has_decimal_points(&self) -> bool {
        true
    }

    fn warning(&self) -> Option<String> {
        self.decoding.warning()
    }
}

fn object(bytes: &[u8], line: u64) -> Result<Map<String, Value>> {
    if bytes.is_empty() {
        return Ok(Map::new());
    }
    serde_json::from_slice(bytes).map_err(|error| {
        anyhow!(
            "line {line} is not one whole JSON object (see its column {}). Mend it, or turn an array into lines with jq -c '.[]'",
            error.column()
        )
    })
}
