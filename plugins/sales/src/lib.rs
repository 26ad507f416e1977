//! `query_sales`.

mod orders;
mod range;
mod spellings;

use days::Order;
use mortise_sdk::sql::{Answer, Dialect, Rows, Value, Warning};
use mortise_sdk::{Date, Result, bail, ensure, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::orders::{Columns, Orders};
use crate::range::Range;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// First day, such as 2026-06-01
    start: Date,
    /// Last day, included, such as 2026-06-30
    end: Date,
    /// How many SKUs to return; 10 by default
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u32>,
    /// By default orders, or the only table
    table: Option<String>,
    /// The names of the columns, where they are not sku, qty and date
    columns: Option<Columns>,
    /// How to read a date such as 06/07/2026, if the data does not show it. Ask the user; never guess.
    date_order: Option<DateOrder>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Serialize)]
struct Totals {
    #[serde(flatten)]
    rows: Rows,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Units sold per SKU between two dates, best seller first, as {"rows":[{"sku":"A-1","sold":42}]}. Use it for questions about what sold. No rows means no sales. An error lists the tables or columns to choose from. Read-only.
#[tool(needs = "sql:sales")]
fn query_sales(Args { start, end, limit, table, columns, date_order }: Args) -> Result<Totals> {
    ensure!(start <= end, "the range is reversed: start {start} is after end {end}. Swap them.");
    let orders = Orders::find(table.as_deref(), &columns.unwrap_or_default())?;
    let limit = limit.unwrap_or(10);
    if let Some(range) = Range::by_comparison(&orders, start, end)? {
        match best_sellers(&orders, &range, limit) {
            Err(error) if range::met_odd_date(&error) => {}
            totals => return totals,
        }
    }
    let order = date_order.map(|order| match order {
        DateOrder::Dmy => Order::Dmy,
        DateOrder::Mdy => Order::Mdy,
        DateOrder::Ymd => Order::Ymd,
    });
    best_sellers(&orders, &spellings::between(&orders, start, end, order)?, limit)
}

fn best_sellers(orders: &Orders, range: &Range, limit: u32) -> Result<Totals> {
    let Answer { mut rows, warnings } =
        orders.ask(&statement(orders, range, limit), &range.params)?;
    rows.columns.truncate(2);
    for row in &mut rows.rows {
        match &row[..] {
            [sku, _, Value::Text(quantity)] => bail!(
                "an order of {sku:.100} in this range has the quantity `{quantity:.100}`, which is not a number. {}",
                orders.doubt_of_quantities.as_deref().unwrap_or("Correct it, then ask again.")
            ),
            [_, Value::Real(sold), ..] if sold.fract() == 0.0 && sold.abs() < 1e15 => {
                row[1] = Value::Integer(*sold as i64);
            }
            _ => {}
        }
    }
    // The quantities and dates have been checked here.
    let is_open = |warning: &Warning| warning.column.as_ref().is_none_or(|it| *it == orders.sku);
    let mut warnings: Vec<_> = warnings.into_iter().filter(is_open).map(|it| it.text).collect();
    if rows.rows.iter().any(|row| matches!(row[0], Value::Real(_))) {
        warnings.push(format!(
            "The column {} is read as numbers, so 1.1 and 1.10 are one SKU. If they differ, store it as text, or in an export call it sku.",
            orders.sku
        ));
    }
    let mut notes = Vec::new();
    if orders.tables.len() > 1 {
        notes.push(format!("These tables are counted together: {}.", orders.tables.join(", ")));
        warnings.extend(overlap(orders, range)?);
    }
    if rows.rows.is_empty() {
        notes.push(range.elsewhere(orders)?);
    }
    Ok(Totals { rows, notes, warnings })
}

/// Exports of periods that overlap hold some orders twice.
fn overlap(orders: &Orders, Range { condition, params, .. }: &Range) -> Result<Option<String>> {
    let statement = format!(
        "SELECT min(part), max(part), sku, date FROM {orders} WHERE ({condition}) AND sku IS NOT NULL
         GROUP BY sku, qty, date HAVING min(part) < max(part) LIMIT 1"
    );
    Ok(match &orders.ask(&statement, params)?.rows.rows.concat()[..] {
        [Value::Integer(one), Value::Integer(other), sku, date] => Some(format!(
            "Both {} and {} have an order of {sku:.100} on {date:.100}. If the exports overlap, orders are counted twice; name one as \"table\".",
            orders.tables[*one as usize], orders.tables[*other as usize]
        )),
        _ => None,
    })
}

/// A SKU with an unreadable quantity sorts first, so that the limit cannot hide it. A row with
/// neither, such as a payout, is no order.
fn statement(orders: &Orders, Range { condition, .. }: &Range, limit: u32) -> String {
    let is_number = match orders.dialect {
        // NaN sorts above every number.
        Dialect::Postgres => "abs(CAST(qty AS NUMERIC)) < 1e100",
        // What the import left as text, SQLite must not take for a number either.
        _ if orders.doubt_of_quantities.is_some() => {
            "typeof(qty) IN ('integer', 'real') OR (qty <> '' AND qty NOT GLOB '*[^0-9]*')"
        }
        _ => "qty = CAST(qty AS NUMERIC)",
    };
    // Ties go by the SKU's bytes, whatever the database's collation.
    let sku = match orders.dialect {
        Dialect::Postgres => {
            r#"CASE WHEN json_typeof(to_json(sku)) = 'string' THEN CAST(sku AS TEXT) COLLATE "C" END NULLS FIRST, sku NULLS FIRST"#
        }
        _ => "sku COLLATE BINARY",
    };
    format!(
        "SELECT * FROM (
             SELECT sku AS sku, sum(CAST(qty AS NUMERIC)) AS sold,
                    max(CASE WHEN {is_number} OR (sku IS NULL AND qty IS NULL) THEN NULL ELSE coalesce(CAST(qty AS TEXT), 'NULL') END) AS unreadable
             FROM {orders} WHERE {condition} GROUP BY sku
         ) AS totals
         WHERE sku IS NOT NULL OR sold IS NOT NULL
         ORDER BY unreadable IS NULL, sold DESC, {sku} LIMIT {limit}"
    )
}
