//! `sql`.

mod render;
mod schema;

use mortise_sdk::sql::{self, Value};
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Context, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::render::Format;

const MAX_ROWS: u32 = 1000;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The name of a bound database
    database: String,
    /// One SELECT, or .schema for all tables and their columns, or .schema NAME for some
    query: String,
    /// Values for $1, $2 and so on
    #[schemars(extend("items" = { "type": ["string", "number", "boolean", "null"] }))]
    params: Option<Vec<serde_json::Value>>,
    /// A row to a line
    format: Option<Format>,
}

/// Runs a read-only query on a SQLite or PostgreSQL database, giving {"columns":[…],"rows":[[…]]}. Start with .schema. Up to 1000 rows or 50 KiB (all in a script), so aggregate. Example: {"database":"shop","query":"SELECT count(*) FROM orders WHERE sku = $1","params":["A-1"]}
#[tool(name = "sql", needs = "sql:*")]
fn run_sql(Args { database, query, params, format }: Args) -> Result<String> {
    let databases = sql::databases();
    let Some(bound) = databases.iter().find(|bound| bound.name == database) else {
        mortise_sdk::request(&format!("sql:{database}"))?;
        let names: Vec<_> = databases.iter().map(|bound| bound.name.as_str()).collect();
        mortise_sdk::bail!(
            "there is no database `{database}`. The databases are: {}.",
            names.join(", ")
        );
    };
    if let Some(filter) = query.trim().trim_end_matches(';').strip_prefix(".schema") {
        return schema::describe(bound, filter.trim());
    }
    let params: Vec<_> = params.into_iter().flatten().map(param).collect();
    let most = if is_nested() { u32::MAX } else { MAX_ROWS };
    let rows = sql::query_first(most, &database, &query, &params);
    let rows = rows.with_context(|| format!("{:?} refused the query", bound.dialect))?;
    if is_nested() { render::whole(&rows, format) } else { render::page(rows, format) }
}

fn param(json: serde_json::Value) -> Value {
    match json {
        serde_json::Value::Bool(value) => value.into(),
        serde_json::Value::String(text) => text.into(),
        serde_json::Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().into(), Value::from)
        }
        _ => Value::Null,
    }
}
