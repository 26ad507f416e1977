//! `sql:NAME`: read-only queries on a database that the user bound.

pub(crate) mod locks;
mod postgres;
mod sqlite;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mortise_policy::{Capability, Name, is_name};

use crate::Limits;
use crate::bindings::sql::{self, Table, Value};
use crate::guest::Guest;

const MAX_STATEMENT_BYTES: usize = 100 << 10;
const MAX_RESULT_BYTES: usize = 32 << 20;

/// What `--db NAME=…` binds. A plugin never sees it.
#[derive(Clone)]
pub struct Database(Source);

#[derive(Clone)]
enum Source {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Address>),
}

impl Database {
    /// Takes a `postgres://` URL, or the path of a SQLite file, which `locate` makes absolute.
    pub fn parse(address: &str, locate: impl Fn(&Path) -> PathBuf) -> Result<Self> {
        match address.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self(Source::Postgres(Box::new(postgres::Address::parse(address, locate)?))))
            }
            Some((scheme, _)) => {
                bail!("{scheme}:// is not supported; give a SQLite file or a postgres:// URL")
            }
            None => {
                let path = locate(Path::new(address));
                ensure!(
                    path.is_file(),
                    "there is no file {}; give a SQLite file or a postgres:// URL",
                    path.display()
                );
                Ok(Self(Source::Sqlite(path)))
            }
        }
    }

    pub fn dialect(&self) -> &'static str {
        match self.0 {
            Source::Sqlite(_) => "sqlite",
            Source::Postgres(_) => "postgres",
        }
    }

    /// The file of a SQLite database.
    pub fn file(&self) -> Option<&Path> {
        match &self.0 {
            Source::Sqlite(path) => Some(path),
            Source::Postgres(_) => None,
        }
    }
}

/// A connection lasts for one call, so nothing that a query sets can reach another tool.
pub(crate) type Connections = HashMap<String, Connection>;

pub(crate) enum Connection {
    Sqlite(sqlite::Connection),
    Postgres(postgres::Connection),
}

impl sql::Host for Guest {
    fn databases(&mut self) -> Vec<sql::Database> {
        let policy = self.gate.policy();
        let usable = self.gate.run.databases.iter().filter(|(name, _)| {
            policy.decide(&capability(name)).err().is_none_or(|refusal| refusal.is_open())
        });
        let describe = |(name, database): (&String, &Database)| sql::Database {
            name: name.clone(),
            dialect: database.dialect().into(),
        };
        usable.map(describe).collect()
    }

    async fn query(
        &mut self,
        database: String,
        statement: String,
        params: Vec<Value>,
        max_rows: Option<u32>,
    ) -> Result<Table, String> {
        let mut limits = self.gate.run.limits;
        limits.query_rows =
            limits.query_rows.min(max_rows.map_or(usize::MAX, |rows| rows as usize));
        self.run_query(&database, &statement, &params, &limits)
            .await
            .map_err(|error| format!("{error:#}"))
    }
}

impl Guest {
    async fn run_query(
        &mut self,
        name: &str,
        statement: &str,
        params: &[Value],
        limits: &Limits,
    ) -> Result<Table> {
        ensure!(is_name(name) && name.len() < 256, "that is not the name of a database");
        let gate = &self.gate;
        gate.require(&capability(name)).await.map_err(|denial| anyhow::anyhow!("{denial}"))?;
        let Database(source) = gate.run.databases.get(name).with_context(|| {
            format!("no database `{name}` is bound; the user can bind one with --db {name}=FILE")
        })?;
        ensure!(
            statement.len() <= MAX_STATEMENT_BYTES,
            "the statement is over {} KiB",
            MAX_STATEMENT_BYTES >> 10
        );
        gate.record(|receipt| &mut receipt.queries, &format!("{name}: {statement}"));

        let connection = match (self.connections.remove(name), source) {
            (Some(open), _) => Ok(open),
            (None, Source::Sqlite(path)) => sqlite::Connection::open(path).map(Connection::Sqlite),
            (None, Source::Postgres(address)) => {
                postgres::Connection::open(address, limits).await.map(Connection::Postgres)
            }
        };
        let mut connection =
            connection.with_context(|| format!("cannot use the database `{name}`"))?;
        let table = match &mut connection {
            Connection::Sqlite(open) => open.query(statement, params, limits, gate)?,
            Connection::Postgres(open) => open.query(statement, params, limits).await?,
        };
        // After an error the connection is dropped, and whatever state it was in goes with it.
        self.connections.insert(name.to_owned(), connection);
        Ok(table)
    }
}

fn capability(database: &str) -> Capability {
    Capability::Sql(Name::Exact(database.to_owned()))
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

    /// Adds a row, or marks the result as cut. Returns whether more rows are wanted.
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
