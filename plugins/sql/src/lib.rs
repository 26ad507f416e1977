//! `sql`.

mod render;
mod schema;

use mortise_sdk::sql::{Answer, Query, SaveFormat, Saved};
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Context, Output, Result, ensure, tool};
use querying::Destination;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::render::Format;

const MAX_ROWS: u32 = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// A bound name, or a path
    database: String,
    /// One SELECT, or .schema [NAME]
    query: String,
    /// For $1, $2…
    #[schemars(extend("items" = { "type": ["string", "number", "boolean", "null"] }))]
    params: Option<Vec<serde_json::Value>>,
    /// More names or paths, to join
    attach: Option<Vec<String>>,
    /// Writes all rows to this .csv, .xlsx or .jsonl
    save_to: Option<String>,
    /// A row to a line
    format: Option<Format>,
}

/// Runs a read-only query on a bound database, or a CSV, TSV, XLSX, JSON Lines or SQLite file, or a directory of exports. Start with .schema. Gives up to 1000 rows or 50 KiB (all in a script), so aggregate.
#[tool(
    name = "sql",
    needs = ["sql:*", "write:*", "env:HOME"],
    writes_with = "saveTo",
    works_unbound
)]
fn run_sql(Args { database, query, params, attach, save_to, format }: Args) -> Result<Output> {
    let query = querying::query(&database, query, params, attach)?;
    if let Some(filter) = query.statement.trim().trim_end_matches(';').strip_prefix(".schema") {
        ensure!(save_to.is_none(), "saveTo takes a SELECT, not .schema");
        return schema::describe(&query, filter.trim()).map(Output::text);
    }
    if let Some(path) = save_to {
        return save(&query, &path);
    }
    let answer = query.first(if is_nested() { u32::MAX } else { MAX_ROWS });
    let Answer { rows, warnings } = answer.with_context(|| {
        let refusal = format!("{:?} refused the query", querying::dialect(&query.source));
        if schema::is_asked_for(&query.statement) {
            format!("for the tables and their columns, use .schema or .schema NAME. {refusal}")
        } else {
            refusal
        }
    })?;
    let warnings = querying::texts(&query, warnings);
    if is_nested() {
        return Ok(Output::data(render::whole(&rows, format)?, &warnings));
    }
    render::page(rows, &warnings, format).map(Output::text)
}

fn save(query: &Query, path: &str) -> Result<Output> {
    let format = SaveFormat::of(path).context("saveTo must end in .csv, .tsv, .xlsx or .jsonl")?;
    let destination = Destination::start(path)?;
    let Saved { columns, rows, guarded, warnings } =
        query.save(format, &destination.draft).context("nothing was saved")?;
    destination.commit()?;

    let mut warnings = querying::texts(query, warnings);
    if guarded > 0 {
        warnings.push(format!(
            "Texts that a spreadsheet would run as formulas ({guarded}) have a ' in front. XLSX and JSON Lines keep them as they are."
        ));
    }
    let mut result = json!({ "savedTo": path, "rowCount": rows, "columns": columns });
    if !warnings.is_empty() {
        result["warnings"] = json!(warnings);
    }
    Ok(Output::text(result.to_string()))
}
