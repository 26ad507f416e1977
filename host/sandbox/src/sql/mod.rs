//! Read-only queries: on a database that the user bound, under `sql:NAME`, and on files, under `read:`.

mod catalog;
mod functions;
mod local;
pub(crate) mod locks;
mod postgres;
mod queries;
mod save;
mod sqlite;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

pub(crate) use self::queries::Connections;
use crate::Limits;
use crate::bindings::sql::{Table, Value};

const MAX_STATEMENT_BYTES: usize = 100 << 10;
const MAX_RESULT_BYTES: usize = 32 << 20;

/// What `--db NAME=…` binds. A plugin never sees it.
#[derive(Clone)]
pub struct Database(Location);

#[derive(Clone)]
enum Location {
    /// SQLite, or an export.
    File(PathBuf),
    /// Of exports. It is free of links.
    Directory(PathBuf),
    Postgres(Box<postgres::Address>),
}

impl Database {
    /// Takes a `postgres://` URL, or the path of a SQLite file, an export or a directory of
    /// exports, which `locate` makes absolute.
    pub fn parse(address: &str, locate: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        const REMEDY: &str =
            "give a SQLite, CSV, TSV, XLSX or JSON Lines file, a directory, or a postgres:// URL";
        Ok(Self(match address.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Location::Postgres(Box::new(postgres::Address::parse(address, locate)?))
            }
            Some((scheme, _)) => bail!("{scheme}:// is not supported; {REMEDY}"),
            None if address.is_empty() => bail!("its address is empty; {REMEDY}"),
            None => match locate(Path::new(address)) {
                path if path.is_file() => Location::File(path),
                path if path.is_dir() => Location::Directory(path.canonicalize()?),
                path => bail!("there is no file {}; {REMEDY}", path.display()),
            },
        }))
    }

    pub fn dialect(&self) -> &'static str {
        match self.0 {
            Location::File(_) | Location::Directory(_) => "sqlite",
            Location::Postgres(_) => "postgres",
        }
    }

    /// Its file, if it is one.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Location::File(path) => Some(path),
            Location::Directory(_) | Location::Postgres(_) => None,
        }
    }
}

/// Where a result's rows go.
trait Sink {
    /// Returns whether more rows are wanted.
    fn push(&mut self, values: impl Iterator<Item = Result<Value>>) -> Result<bool>;
}

/// Gathers a result up to the caps on rows and bytes.
struct Collector {
    table: Table,
    max_rows: usize,
    bytes: usize,
}

impl Collector {
    fn new(columns: Vec<String>, limits: &Limits) -> Self {
        Self {
            table: Table { columns, rows: Vec::new(), truncated: false },
            max_rows: limits.query_rows,
            bytes: 0,
        }
    }
}

impl Sink for Collector {
    /// Adds a row, or marks the result as cut.
    fn push(&mut self, values: impl Iterator<Item = Result<Value>>) -> Result<bool> {
        let mut row = Vec::with_capacity(self.table.columns.len());
        self.table.truncated = self.table.rows.len() == self.max_rows;
        for value in values {
            let value = value?;
            self.bytes += size_of::<Value>()
                + match &value {
                    Value::Text(text) => text.len(),
                    Value::Blob(bytes) => bytes.len(),
                    _ => 0,
                };
            self.table.truncated |= self.bytes > MAX_RESULT_BYTES;
            if self.table.truncated {
                return Ok(false);
            }
            row.push(value);
        }
        if !self.table.truncated {
            self.table.rows.push(row);
        }
        Ok(!self.table.truncated)
    }
}

fn check_param_count(wanted: usize, given: usize) -> Result<()> {
    ensure!(
        wanted == given,
        "the statement has {wanted} parameters, but {given} values were given"
    );
    Ok(())
}

fn too_slow(limits: &Limits) -> anyhow::Error {
    let seconds = limits.query_time.as_secs_f64();
    anyhow::anyhow!(
        "the query was stopped at its time limit of {seconds} s; narrow it, or use an indexed column"
    )
}

const READ_ONLY: &str =
    "the database is read-only: only a query that reads it, such as SELECT, can run";
const ONE_STATEMENT: &str = "send one statement at a time";
