//! Picking the orders between two days, whatever their dates look like: this lists how the table
//! spells its days, and reads each one here.

use days::{Order, Readings};
use mortise_sdk::sql::{Dialect, Value};
use mortise_sdk::{Date, Result, bail, ensure, params};

use crate::orders::Orders;
use crate::range::Range;

struct Spelling {
    text: String,
    readings: Readings,
}

pub fn between(orders: &Orders, start: Date, end: Date, order: Option<Order>) -> Result<Range> {
    let spellings = spellings(orders)?;
    let example = |spelling: &Spelling| example(orders, spelling.text.clone().into());
    let misfit = |order: Order| spellings.iter().find(|it| it.readings.under(order).is_none());
    let mut fitting = order.map_or(Order::ALL.to_vec(), |order| vec![order]);
    fitting.retain(|&order| misfit(order).is_none());

    let Some(&chosen) = fitting.first() else {
        let against = |order| misfit(order).map_or(Ok(String::new()), example);
        match order {
            Some(order) => bail!(
                "an order has the date `{}`, which is not {}. Check dateOrder, or correct that date.",
                against(order)?,
                order.label()
            ),
            None => bail!(
                "the dates are in no one order: `{}` is not day first, and `{}` is not month first. Correct them, then ask again.",
                against(Order::Dmy)?,
                against(Order::Mdy)?
            ),
        }
    };
    let is_in_range = |spelling: &Spelling, order| {
        spelling.readings.under(order).is_some_and(|day| (start.0..=end.0).contains(&day))
    };
    // The order need not be known if each that fits picks the same dates.
    for &other in &fitting {
        if let Some(open) =
            spellings.iter().find(|it| is_in_range(it, other) != is_in_range(it, chosen))
        {
            bail!(
                "an order has the date `{}`, which could be {} or {}, and no other date settles that. Find out from the user, and pass dateOrder: dmy, mdy or ymd.",
                example(open)?,
                chosen.label(),
                other.label()
            );
        }
    }

    let picked = spellings.iter().filter(|it| is_in_range(it, chosen));
    let picked: Vec<_> = picked.map(|it| &it.text).collect();
    let list = match orders.dialect {
        Dialect::Postgres => "json_array_elements_text(CAST($1 AS json))",
        _ => "json_each($1)",
    };
    let days = || spellings.iter().filter_map(|it| it.readings.under(chosen));
    Ok(Range {
        days: days()
            .min()
            .zip(days().max())
            .map(|(first, last)| [first.to_string(), last.to_string()]),
        condition: format!("{} IN (SELECT value FROM {list})", day(orders)),
        params: vec![serde_json::to_string(&picked)?.into()],
    })
}

/// A stored date without its time, whatever the column's type. One in digits has 10 characters at most.
fn day(orders: &Orders) -> String {
    let text = "ltrim(CAST(date AS TEXT))";
    let find = if orders.dialect == Dialect::Postgres { "strpos" } else { "instr" };
    format!(
        "CASE WHEN {find}({text}, ':') > 0 THEN rtrim(substr({text}, 1, {find}({text}, ':') - 1), '0123456789')
              WHEN lower(substr({text}, 1, 8)) = upper(substr({text}, 1, 8)) THEN substr({text}, 1, 11)
              ELSE substr({text}, 1, 32) END"
    )
}

/// Any date that cannot be read could be in the range, so it is an error.
fn spellings(orders: &Orders) -> Result<Vec<Spelling>> {
    let stored =
        orders.ask(&format!("SELECT DISTINCT {} FROM {orders}", day(orders)), params![])?;
    let mut spellings = Vec::new();
    for value in stored.rows.rows.into_iter().flatten() {
        let text = value.to_string();
        let Some((readings, _)) = days::parse(&text) else {
            let remedy = match (&value, text.parse::<f64>()) {
                (Value::Null, _) => "Fill in its date, or take that row out.",
                (_, Ok(_)) => {
                    "It is a number, such as a spreadsheet's count of days or a Unix time. Format the column as dates, or store them year first."
                }
                _ => "Store dates year first, as 2026-06-30 or 2026-06-30 14:05:00.",
            };
            bail!(
                "an order has the date `{}`, which cannot be read without a guess, so any total could be wrong. {remedy}",
                example(orders, value)?
            );
        };
        spellings.push(Spelling { text, readings });
    }
    ensure!(
        !stored.rows.truncated,
        "the orders have more different days than the limit on rows; the user can raise limits.query_rows"
    );
    Ok(spellings)
}

/// One whole date with this day.
fn example(orders: &Orders, day_text: Value) -> Result<String> {
    let statement =
        format!("SELECT CAST(date AS TEXT) FROM {orders} WHERE {} = $1 LIMIT 1", day(orders));
    let whole = orders.ask(&statement, params![day_text.clone()])?.rows.rows;
    Ok(format!("{:.100}", whole.into_iter().flatten().next().unwrap_or(day_text).to_string()))
}
