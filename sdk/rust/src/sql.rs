//! Read-only queries on the databases that the user bound. Needs `sql:NAME`.
//!
//! A [`Query`] can also read files, join several sources, and save its rows.

use std::fmt;

use anyhow::{Error, Result};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::Date;
use crate::bindings::sql;
pub use crate::query::{Answer, Query, SaveFormat, Saved, Source, Warning};

/// Runs one statement, with `params` bound to `$1`, `$2` and so on.
///
/// ```
/// let rows = sql::query("sales", "SELECT sku FROM orders WHERE qty > $1", params![10])?;
/// ```
pub fn query(database: &str, statement: &str, params: &[Value]) -> Result<Rows> {
    query_first(u32::MAX, database, statement, params)
}

/// Like [`query`], but stops after `rows` rows.
pub fn query_first(rows: u32, database: &str, statement: &str, params: &[Value]) -> Result<Rows> {
    let params: Vec<_> = params.iter().cloned().map(Into::into).collect();
    sql::query(database, statement, &params, Some(rows)).map(Rows::of).map_err(Error::msg)
}

/// The bound databases that this tool holds or may ask for.
pub fn databases() -> Vec<Database> {
    let dialect = |name: &str| match name {
        "sqlite" => Dialect::Sqlite,
        "postgres" => Dialect::Postgres,
        _ => Dialect::Other,
    };
    sql::databases()
        .into_iter()
        .map(|bound| Database { dialect: dialect(&bound.dialect), name: bound.name })
        .collect()
}

/// Values of mixed types, for [`sql::query`](crate::sql::query).
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Value::from($value)),*] };
}

#[derive(Clone, Debug)]
pub struct Database {
    pub name: String,
    pub dialect: Dialect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    /// One that is newer than this SDK.
    Other,
}

/// As JSON this is `{"rows":[{"column":value,…},…]}`, with `"truncated":true` if it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// The query had more rows than the cap, and these are the first.
    pub truncated: bool,
}

/// A value of any other type, such as a date, is the database's text for it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl Rows {
    pub(crate) fn of(sql::Table { columns, rows, truncated }: sql::Table) -> Self {
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
        Self { columns, rows, truncated }
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Row<'a>(&'a [String], &'a [Value]);
        impl Serialize for Row<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().zip(self.1))
            }
        }
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(
            "rows",
            &self.rows.iter().map(|row| Row(&self.columns, row)).collect::<Vec<_>>(),
        )?;
        if self.truncated {
            map.serialize_entry("truncated", &true)?;
        }
        map.end()
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Boolean(value) => serializer.serialize_bool(*value),
            Self::Integer(value) => serializer.serialize_i64(*value),
            Self::Real(value) if value.is_finite() => serializer.serialize_f64(*value),
            // JSON has no infinity and no bytes.
            Self::Real(_) | Self::Text(_) | Self::Blob(_) => serializer.collect_str(self),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
            Self::Text(text) => f.write_str(text),
            Self::Blob(bytes) => {
                f.write_str("\\x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}

macro_rules! values_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

values_from! {
    Boolean: bool;
    Integer: i8, i16, i32, i64, u8, u16, u32;
    Real: f32, f64;
    Text: &str, &String, String;
    Blob: &[u8], Vec<u8>;
}

impl From<Date> for Value {
    fn from(date: Date) -> Self {
        Self::Text(date.to_string())
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! same_cases {
    ($from:ty => $to:ty) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type From = $from;
                match value {
                    From::Null => Self::Null,
                    From::Boolean(value) => Self::Boolean(value),
                    From::Integer(value) => Self::Integer(value),
                    From::Real(value) => Self::Real(value),
                    From::Text(text) => Self::Text(text),
                    From::Blob(bytes) => Self::Blob(bytes),
                }
            }
        }
    };
}

same_cases!(Value => sql::Value);
same_cases!(sql::Value => Value);
