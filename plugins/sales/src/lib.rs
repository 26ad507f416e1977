//! `query_sales`.

mod day;
mod range;

use mortise_sdk::sql::{self, Dialect, Rows, Value};
use mortise_sdk::{Context, Date, Result, bail, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

const DATABASE: &str = "sales";
const TABLE: &str = "cannot read the table orders(sku, qty, date)";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// First day, such as 2026-06-01
    start: Date,
    /// Last day, included, such as 2026-06-30
    end: Date,
    /// How many SKUs to return; 10 by default
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
}

/// Units sold per SKU between two dates, best seller first, as {"rows":[{"sku":"A-1","sold":42}]}. Use it for questions about what sold. No rows means no sales. Read-only.
#[tool(needs = "sql:sales")]
fn query_sales(Args { start, end, limit }: Args) -> Result<Rows> {
    ensure!(start <= end, "the range is reversed: start {start} is after end {end}. Swap them.");
    let dialect = (sql::databases().into_iter())
        .find(|database| database.name == DATABASE)
        .map_or(Dialect::Other, |database| database.dialect);
    let range = range::between(start, end, dialect)?;
    let query = best_sellers(dialect, &range.condition, limit.unwrap_or(10));
    let mut totals = sql::query(DATABASE, &query, &range.params).context(TABLE)?;

    totals.columns.pop();
    for row in &mut totals.rows {
        if let Some(Value::Text(quantity)) = row.pop() {
            bail!(
                "an order of {:.100} in this range has the qty `{quantity:.100}`, which is not a number. Correct it, then ask again.",
                row[0]
            );
        }
    }
    Ok(totals)
}

/// A SKU with an unreadable quantity sorts first, so that the limit cannot hide it.
fn best_sellers(dialect: Dialect, condition: &str, limit: u32) -> String {
    // Ties go by the SKU's bytes, whatever the database's collation.
    let (is_number, sku) = match dialect {
        Dialect::Postgres => (
            // NaN sorts above every number.
            "abs(CAST(qty AS NUMERIC)) < 1e100",
            r#"CASE WHEN json_typeof(to_json(sku)) = 'string' THEN CAST(sku AS TEXT) COLLATE "C" END NULLS FIRST, sku NULLS FIRST"#,
        ),
        _ => ("qty = CAST(qty AS NUMERIC)", "sku COLLATE BINARY"),
    };
    format!(
        "SELECT * FROM (
             SELECT sku AS sku, sum(CAST(qty AS NUMERIC)) AS sold,
                    max(CASE WHEN {is_number} THEN NULL ELSE coalesce(CAST(qty AS TEXT), 'NULL') END) AS unreadable
             FROM orders WHERE {condition} GROUP BY sku
         ) AS totals
         ORDER BY unreadable IS NULL, sold DESC, {sku} LIMIT {limit}"
    )
}
