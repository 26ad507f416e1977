//! Picking the orders between two days, in one pass, where the database can compare the dates.
//!
//! It compares them as text and skips, in silence, any that it cannot read. So a date is checked on
//! the way unless its first characters settle it, and one that is odd sends the question to
//! [`crate::spellings`].

use std::ops::RangeInclusive;

use mortise_sdk::sql::{Dialect, Value};
use mortise_sdk::{Date, Error, Result, params};

use crate::orders::Orders;

/// Anything but text that starts with the real day that SQLite reads in it, or would without its
/// time zone.
const IS_ODD: &str = "((instr(date, date(date)) IS NOT 1
    AND (date(date) IS NULL OR instr(date, date(substr(date, 1, 10))) IS NOT 1)) OR +date >= x'')";

/// SQLite has no function that raises an error, but quotes a bad JSON path in one.
const ODD_MARK: &str = "odd_date_of_type_";

/// So many rows are checked whatever they start with, which shows what kind of column it is.
const SAMPLE_ROWS: u32 = 100;

/// Counted from January of year 0. No day-first or month-first date starts as these years do.
const THIS_CENTURY: RangeInclusive<i32> = 2000 * 12..=2099 * 12 + 11;

/// A condition on the orders, and the values for its `$1` and so on.
pub struct Range {
    pub condition: String,
    pub params: Vec<Value>,
    /// The first and last day of all the orders, if they had to be read.
    pub days: Option<[String; 2]>,
}

/// Whether a statement failed because its range met an odd date.
pub fn met_odd_date(error: &Error) -> bool {
    error.to_string().contains(ODD_MARK)
}

impl Range {
    /// `None` if the dates are plainly not fit to be compared.
    pub fn by_comparison(orders: &Orders, start: Date, end: Date) -> Result<Option<Self>> {
        let finds_none =
            |statement: String| orders.ask(&statement, params![]).map(|it| it.rows.rows.is_empty());
        let params = params![start, end].to_vec();
        // PostgreSQL has no year 0.
        if start.0.year() <= 0 {
            return Ok(None);
        }
        if orders.dialect != Dialect::Postgres {
            let sample = format!("(SELECT date FROM {orders} LIMIT {SAMPLE_ROWS})");
            let condition = text_between(start, end);
            let is_fit = finds_none(format!("SELECT 1 FROM {sample} WHERE {IS_ODD} LIMIT 1"))?;
            return Ok(is_fit.then_some(Self { condition, params, days: None }));
        }
        let is_fit = finds_none(format!(
            "SELECT 1 WHERE pg_typeof((SELECT date FROM {orders} LIMIT 0))
                 NOT IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype)"
        ))? && finds_none(format!(
            // With `LIMIT 1`, the planner would count on an early match and pass over an index.
            "SELECT 1 FROM {orders} WHERE date IS NULL OR date < '0001-01-01' OR date >= '10000-01-01'
             HAVING count(*) > 0"
        ))?;
        // This can use an index. Where clocks go back to midnight, a day starts an hour before
        // PostgreSQL takes it to.
        let condition = "date >= CAST($1 AS date) - 1 AND date < CAST($2 AS date) + 1
             AND CAST(date AS date) BETWEEN CAST($1 AS date) AND CAST($2 AS date)";
        Ok(is_fit.then(|| Self { condition: condition.into(), params, days: None }))
    }

    /// Says which days do have orders, for a range that has none.
    pub fn elsewhere(&self, orders: &Orders) -> Result<String> {
        let days = match &self.days {
            Some(days) => Some(days.clone()),
            None => {
                let ends = format!(
                    "SELECT CAST(min(date) AS TEXT), CAST(max(date) AS TEXT) FROM {orders}"
                );
                match &orders.ask(&ends, params![])?.rows.rows.concat()[..] {
                    [Value::Text(first), Value::Text(last)] => {
                        Some([first, last].map(|it| format!("{it:.10}")))
                    }
                    _ => None,
                }
            }
        };
        Ok(days.map_or("The table has no orders.".into(), |[first, last]| {
            format!("No order is in this range. The table's dates run from {first} to {last}.")
        }))
    }
}

/// Comparing a date is several times faster than reading it, so whole months go by comparison.
fn text_between(Date(start): Date, Date(end): Date) -> String {
    let [first, last] =
        [start, end].map(|day| i32::from(day.year()) * 12 + i32::from(day.month()) - 1);
    let before = in_months(0, first - 1);
    let after = in_months(last + 1, i32::MAX);
    let within =
        in_months(first + i32::from(start.day() > 1), last - i32::from(end < end.last_of_month()));
    // A time sorts before `~`.
    format!(
        "({before} OR {after}) IS NOT TRUE AND ({within} OR
             CASE WHEN {IS_ODD} THEN json_extract('0', '{ODD_MARK}' || typeof(date))
                  ELSE +date BETWEEN $1 AND $2 || '~' END)"
    )
}

/// Holds for text that starts with one of these months, or with a year that lies wholly among them.
/// The `+` keeps a column's type from turning a comparison into one of numbers.
fn in_months(first: i32, last: i32) -> String {
    let last = last.min(*THIS_CENTURY.end());
    let mut month = first.max(*THIS_CENTURY.start());
    let mut spans = Vec::new();
    let spelt = |month: i32| format!("{}-{:02}", month / 12, month % 12 + 1);
    while month <= last {
        let years = if month % 12 == 0 { (last + 1 - month) / 12 } else { 0 };
        if years > 0 {
            spans.push(format!(
                "+date BETWEEN '{}-' AND '{}~'",
                month / 12,
                month / 12 + years - 1
            ));
            month += years * 12;
        } else {
            // `2026-1-5` sorts between September and October.
            let until = last.min(month / 12 * 12 + if month % 12 < 9 { 8 } else { 11 });
            spans.push(format!("+date BETWEEN '{}' AND '{}~'", spelt(month), spelt(until)));
            month = until + 1;
        }
    }
    if spans.is_empty() { "0".into() } else { spans.join(" OR ") }
}
