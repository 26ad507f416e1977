//! Streams a whole result into a draft, past the cap on rows.

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use mortise_tables::{Field, Output, Writer, Written};

use super::Sink;
use super::queries::{Connection, MAX_UNCOUNTED, too_long};
use crate::Limits;
use crate::bindings::queries::{Request, Saved};
use crate::bindings::sql::Value;
use crate::guest::Guest;

impl Guest {
    pub(super) async fn save_rows(
        &mut self,
        request: &Request,
        format: &str,
        file: File,
    ) -> Result<Saved> {
        let output = match format {
            "csv" => Output::Csv,
            "tsv" => Output::Tsv,
            "jsonl" => Output::JsonLines,
            "xlsx" => Output::Xlsx,
            _ => bail!("the format must be csv, tsv, xlsx or jsonl"),
        };
        let Request { statement, params, .. } = request;
        let connection = self.connect(request).await?;

        let gate = Arc::clone(&self.gate);
        let began = Instant::now();
        let deadline = began + MAX_UNCOUNTED.saturating_sub(self.connections.uncounted);
        let start = |columns: Vec<String>| {
            Ok(Saver { writer: Writer::new(file, output, &columns)?, columns, deadline })
        };
        let save = async {
            ensure!(began < deadline, too_long());
            let (saver, warnings) = match connection {
                Connection::Sqlite(mut open) => open.run(statement, params, &gate, start)?,
                Connection::Postgres(mut open) => {
                    let limits = Limits { query_rows: usize::MAX, ..gate.run.limits };
                    let mut rows = open.rows(statement, params, &limits).await?;
                    let mut saver = start(rows.columns())?;
                    while let Some(row) = rows.next().await? {
                        saver.push(row.into_iter().map(Ok))?;
                    }
                    (saver, Vec::new())
                }
            };
            let Written { rows, guarded } = saver.writer.finish()?;
            Ok(Saved { columns: saver.columns, rows, guarded, warnings })
        };
        let saved = gate.clock.paused(save).await;
        self.connections.uncounted += began.elapsed();
        saved
    }
}

struct Saver {
    writer: Writer,
    columns: Vec<String>,
    deadline: Instant,
}

impl Sink for Saver {
    fn push(&mut self, values: impl Iterator<Item = Result<Value>>) -> Result<bool> {
        ensure!(Instant::now() < self.deadline, too_long());
        let mut bytes = 0;
        let field = |value: Result<Value>| {
            let field = match value? {
                Value::Null => Field::Null,
                Value::Boolean(value) => Field::Boolean(value),
                Value::Integer(value) => Field::Integer(value),
                Value::Real(value) => Field::Real(value),
                Value::Text(text) => Field::Text(text.into()),
                Value::Blob(bytes) => Field::Text(format!("\\x{}", hex::encode(bytes)).into()),
            };
            if let Field::Text(text) = &field {
                bytes += text.len();
            }
            ensure!(bytes <= super::MAX_RESULT_BYTES, "a row is over 32 MiB; select less of it");
            Ok(field)
        };
        self.writer.push(&values.map(field).collect::<Result<Vec<_>>>()?)?;
        Ok(true)
    }
}
