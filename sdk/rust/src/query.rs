//! A query on files or on several sources, whose rows can go straight to a file.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use crate::bindings::queries::{self, Attachment, Request};
pub use crate::bindings::queries::{Saved, Warning};
use crate::files::{Draft, absolute};
use crate::sql::{Rows, Value};

#[derive(Clone, Debug)]
pub enum Source {
    /// A database that the user bound. Needs `sql:NAME`.
    Bound(String),
    /// A SQLite, CSV, TSV, XLSX or JSON Lines file, or a directory of such exports. Needs `read:`.
    File(PathBuf),
}

/// One statement, with `params` bound to `$1`, `$2` and so on.
///
/// ```
/// let mut query = Query::new(Source::File("orders.csv".into()), "SELECT * FROM orders JOIN costs USING (sku)");
/// query.attach.push(("prices".into(), Source::File("costs.xlsx".into())));
/// let Answer { rows, warnings } = query.run()?;
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    pub source: Source,
    /// More sources, each under a name. Not for PostgreSQL.
    pub attach: Vec<(String, Source)>,
    pub statement: String,
    pub params: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub rows: Rows,
    /// What could make it wrong, in the parts of an export that the statement read.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveFormat {
    Csv,
    Tsv,
    Xlsx,
    JsonLines,
}

impl SaveFormat {
    /// The one that a file's extension stands for.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        match path.as_ref().extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "xlsx" => Some(Self::Xlsx),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }
}

impl Query {
    pub fn new(source: Source, statement: impl Into<String>) -> Self {
        Self { source, attach: Vec::new(), statement: statement.into(), params: Vec::new() }
    }

    pub fn with_params(self, params: &[Value]) -> Self {
        Self { params: params.to_vec(), ..self }
    }

    pub fn run(&self) -> Result<Answer> {
        self.first(u32::MAX)
    }

    /// Like [`Self::run`], but stops after `rows` rows.
    pub fn first(&self, rows: u32) -> Result<Answer> {
        let answer = queries::run(&self.request()?, Some(rows)).map_err(Error::msg)?;
        Ok(Answer { rows: Rows::of(answer.table), warnings: answer.warnings })
    }

    /// Has the host write every row to an empty draft, which is then yours to commit.
    pub fn save(&self, format: SaveFormat, draft: &Draft) -> Result<Saved> {
        let format = match format {
            SaveFormat::Csv => "csv",
            SaveFormat::Tsv => "tsv",
            SaveFormat::Xlsx => "xlsx",
            SaveFormat::JsonLines => "jsonl",
        };
        queries::save(&self.request()?, format, &draft.0).map_err(Error::msg)
    }

    fn request(&self) -> Result<Request> {
        let attachment = |(name, source): &(String, Source)| {
            Ok(Attachment { name: name.clone(), source: source.for_host()? })
        };
        Ok(Request {
            source: self.source.for_host()?,
            attach: self.attach.iter().map(attachment).collect::<Result<_>>()?,
            statement: self.statement.clone(),
            params: self.params.iter().cloned().map(Into::into).collect(),
        })
    }
}

impl Source {
    fn for_host(&self) -> Result<queries::Source> {
        Ok(match self {
            Self::Bound(name) => queries::Source::Bound(name.clone()),
            Self::File(path) => queries::Source::File(absolute(path)?),
        })
    }
}
