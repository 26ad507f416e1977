//! Reads exports into SQLite, and writes rows as exports.
//!
//! An *export* is a CSV, TSV, XLSX or JSON Lines file. Its *import* is a SQLite file in a [`Cache`],
//! with a table for each file or sheet. Comments in a table's definition say how it was read.
//!
//! Nothing here opens an export: the caller does, and so decides who may read it.

mod cache;
mod column;
mod format;
mod import;
mod insert;
mod kind;
mod layout;
mod moment;
mod names;
mod number;
mod read;
mod row;
mod sighting;
mod stamp;
mod survey;
mod totals;
mod unit;
mod write;

use std::fs::File;

use serde::{Deserialize, Serialize};

pub use self::cache::{Cache, Import};
pub use self::format::{is_export_name, is_sqlite};
pub use self::names::identifier;
pub use self::stamp::Stamp;
pub use self::write::{Field, Output, Writer, Written};

/// Files in a directory, and tables in an import.
pub const MAX_TABLES: usize = 256;

/// An open file.
pub struct Export {
    /// Without its directory.
    pub name: String,
    pub file: File,
}

pub enum Exports {
    File(Export),
    Directory(Vec<Export>),
}

impl Exports {
    fn files(&self) -> &[Export] {
        match self {
            Self::File(export) => std::slice::from_ref(export),
            Self::Directory(exports) => exports,
        }
    }
}

/// Something in an export that could make the answer to a query wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    /// `None` if it concerns the whole import.
    pub table: Option<String>,
    /// `None` if it concerns the whole table.
    pub column: Option<String>,
    pub text: String,
    /// It holds only where the column is compared with one of numbers.
    pub is_about_joins: bool,
}

impl Warning {
    pub fn left_out(what: &str, cause: impl std::fmt::Display) -> Self {
        let text = format!("{what} is left out: {cause:#}");
        Self { table: None, column: None, text, is_about_joins: false }
    }
}

/// Says whether long work should end now.
pub type ShouldStop<'a> = &'a dyn Fn() -> bool;

/// The error when a [`ShouldStop`] has said so.
#[derive(Debug, thiserror::Error)]
#[error("it was stopped")]
pub struct Stopped;
