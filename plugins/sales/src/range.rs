//! Picking the orders between two days.
//!
//! A database compares dates as text and skips, in silence, any that it cannot read. So it is left
//! to compare them only where all are in one form. Otherwise this lists how the table spells its
//! days, and reads each one here.

use mortise_sdk::sql::{self, Dialect, Value};
use mortise_sdk::{Context, Date, Result, bail, ensure, params};

use crate::{DATABASE, TABLE, day};

/// A stored date's day and the character after it, whatever the column's type.
const DAY: &str = "substr(ltrim(CAST(date AS TEXT)), 1, 11)";

/// A condition on `orders`, and the values for its `$1` and so on.
pub struct Range {
    pub condition: String,
    pub params: Vec<Value>,
}

pub fn between(start: Date, end: Date, dialect: Dialect) -> Result<Range> {
    // PostgreSQL has no year 0.
    if start.0.year() > 0 && all_compare_as_days(dialect).context(TABLE)? {
        // This can use an index. A time sorts before `~`.
        let condition = match dialect {
            // Where clocks go back to midnight, a day starts an hour before PostgreSQL takes it to.
            Dialect::Postgres => {
                "date >= CAST($1 AS date) - 1 AND date < CAST($2 AS date) + 1
                 AND CAST(date AS date) BETWEEN CAST($1 AS date) AND CAST($2 AS date)"
            }
            _ => "date >= $1 AND date < $2 || '~'",
        };
        return Ok(Range { condition: condition.into(), params: params![start, end].to_vec() });
    }
    let days = match dialect {
        Dialect::Postgres => "json_array_elements_text(CAST($1 AS json))",
        _ => "json_each($1)",
    };
    Ok(Range {
        condition: format!("{DAY} IN (SELECT value FROM {days})"),
        params: vec![serde_json::to_string(&stored_days_between(start, end)?)?.into()],
    })
}

fn all_compare_as_days(dialect: Dialect) -> Result<bool> {
    let finds_none =
        |query: &str| sql::query(DATABASE, query, params![]).map(|found| found.rows.is_empty());
    if dialect != Dialect::Postgres {
        // Each must be text that starts with the real day that SQLite reads in it.
        return finds_none(
            "SELECT 1 FROM orders WHERE instr(date, date(date)) IS NOT 1 OR date >= x'' LIMIT 1",
        );
    }
    Ok(finds_none(
        "SELECT 1 WHERE pg_typeof((SELECT date FROM orders LIMIT 0))
             NOT IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype)",
    )? && finds_none(
        // With `LIMIT 1`, the planner would count on an early match and pass over an index.
        "SELECT 1 FROM orders WHERE date IS NULL OR date < '0001-01-01' OR date >= '10000-01-01'
         HAVING count(*) > 0",
    )?)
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
