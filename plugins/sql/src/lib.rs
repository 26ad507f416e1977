//! `sql`.

mod schema;

use mortise_sdk::sql::{self, Rows, Value};
use mortise_sdk::{Context, Output, Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const MAX_ROWS: u32 = 1000;
const MAX_VALUE_BYTES: usize = 8 << 10;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The name of a bound database
    database: String,
    /// One SELECT, or .schema for all tables and their columns, or .schema NAME for some
    query: String,
    /// Values for $1, $2 and so on
    #[schemars(extend("items" = { "type": ["string", "number", "boolean", "null"] }))]
    params: Option<Vec<serde_json::Value>>,
}

/// Runs a read-only query on a SQLite or PostgreSQL database, giving {"columns":[…],"rows":[[…]]}. Start with the query .schema to learn the tables. Up to 1000 rows or 50 KiB, so aggregate in SQL. Example: {"database":"shop","query":"SELECT count(*) FROM orders WHERE sku = $1","params":["A-1"]}
#[tool(name = "sql", needs = "sql:*")]
fn run_sql(Args { database, query, params }: Args) -> Result<String> {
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
    let rows = sql::query_first(MAX_ROWS, &database, &query, &params);
    Ok(render(rows.with_context(|| format!("{:?} refused the query", bound.dialect))?))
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

/// Cuts are stated inside the JSON, so that it stays JSON.
fn render(Rows { columns, rows, mut truncated }: Rows) -> String {
    let (mut shown, mut bytes, mut notes) = (Vec::new(), 0, Vec::new());
    let mut has_cut_values = false;
    for row in rows {
        let mut row = json!(row);
        for value in row.as_array_mut().into_iter().flatten() {
            if let serde_json::Value::String(text) = value
                && text.len() > MAX_VALUE_BYTES
            {
                *text = format!("{}…", &text[..text.floor_char_boundary(MAX_VALUE_BYTES)]);
                has_cut_values = true;
            }
        }
        bytes += row.to_string().len() + 1;
        if bytes > Output::PAGE_BYTES {
            truncated = true;
            break;
        }
        shown.push(row);
    }
    if truncated {
        notes.push(format!("Only the first {} rows are shown. Aggregate, select less, or page with LIMIT and OFFSET.", shown.len()));
    }
    if has_cut_values {
        notes.push("Values that end in … are cut at 8 KiB; substr gives the rest.".into());
    }
    let mut result = json!({ "columns": columns, "rows": shown });
    if !notes.is_empty() {
        result["truncated"] = notes.join(" ").into();
    }
    result.to_string()
}
