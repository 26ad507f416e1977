//! `query_sales`.
//!
//! A database compares dates as text and skips, in silence, any that it cannot read. So this first
//! lists how the table spells its days, reads each one here, and then totals the days in range.

mod day;

use mortise_sdk::sql::{self, Dialect, Rows, Value};
use mortise_sdk::{Context, Date, Result, bail, ensure, params, tool};
use schemars::JsonSchema;
use serde::Deserialize;

const DATABASE: &str = "sales";
const TABLE: &str = "cannot read the table orders(sku, qty, date)";

/// A stored date's day and the character after it, whatever the column's type.
const DAY: &str = "substr(ltrim(CAST(date AS TEXT)), 1, 11)";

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
    let days = stored_days_between(start, end)?;

    let dialect = sql::databases()
        .into_iter()
        .find(|database| database.name == DATABASE)
        .map(|database| database.dialect);
    let params = params![serde_json::to_string(&days)?, limit.unwrap_or(10)];
    let mut totals = sql::query(DATABASE, &best_sellers(dialect), params).context(TABLE)?;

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

/// The values of [`DAY`] that fall in the range. Any that cannot be read could, so it is an error.
fn stored_days_between(start: Date, end: Date) -> Result<Vec<String>> {
    let stored = sql::query(DATABASE, &format!("SELECT DISTINCT {DAY} FROM orders"), params![])
        .context(TABLE)?;
    let mut days = Vec::new();
    for value in stored.rows.into_iter().flatten() {
        let day = match &value {
            Value::Text(text) => day::parse(text),
            _ => None,
        };
        let Some(day) = day else { bail!(unreadable(value)?) };
        if (start.0..=end.0).contains(&day) {
            days.push(value.to_string());
        }
    }
    ensure!(
        !stored.truncated,
        "the orders have more different days than the limit on rows; the user can raise limits.query_rows"
    );
    Ok(days)
}

fn unreadable(day: Value) -> Result<String> {
    let whole = sql::query(
        DATABASE,
        &format!("SELECT CAST(date AS TEXT) FROM orders WHERE {DAY} = $1 LIMIT 1"),
        params![day.clone()],
    )?;
    let example = whole.rows.into_iter().flatten().next().unwrap_or(day).to_string();
    Ok(format!(
        "an order has the date `{example:.100}`, which cannot be read without a guess, so any total could be wrong. \
         Store dates year first, as 2026-06-30 or 2026-06-30 14:05:00."
    ))
}

/// A SKU with an unreadable quantity sorts first, so that the limit cannot hide it.
fn best_sellers(dialect: Option<Dialect>) -> String {
    // Ties go by the SKU's bytes, whatever the database's collation.
    let (days, is_number, sku) = match dialect {
        Some(Dialect::Postgres) => (
            "json_array_elements_text(CAST($1 AS json))",
            // NaN sorts above every number.
            "abs(CAST(qty AS NUMERIC)) < 1e100",
            r#"CASE WHEN json_typeof(to_json(sku)) = 'string' THEN CAST(sku AS TEXT) COLLATE "C" END NULLS FIRST, sku NULLS FIRST"#,
        ),
        _ => ("json_each($1)", "qty = CAST(qty AS NUMERIC)", "sku COLLATE BINARY"),
    };
    format!(
        "SELECT * FROM (
             SELECT sku AS sku, sum(CAST(qty AS NUMERIC)) AS sold,
                    max(CASE WHEN {is_number} THEN NULL ELSE coalesce(CAST(qty AS TEXT), 'NULL') END) AS unreadable
             FROM orders WHERE {DAY} IN (SELECT value FROM {days}) GROUP BY sku
         ) AS totals
         ORDER BY unreadable IS NULL, sold DESC, {sku} LIMIT $2"
    )
}
