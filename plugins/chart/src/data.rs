//! From a query's rows to labels and series.

use std::collections::{HashMap, HashSet};

use days::Order;
use jiff::civil::{Date, DateTime, Time};
use mortise_sdk::sql::{Rows, Value};
use mortise_sdk::{Result, bail, ensure};
use unicode_width::UnicodeWidthChar;

use crate::Kind;

pub const MAX_ROWS: u32 = 10_000;
pub const MAX_SERIES: usize = 8;
const MAX_BAR_LABELS: usize = 60;
/// Past this, the length of an axis could overflow.
const MAX_MAGNITUDE: f64 = 1e100;

pub struct Data {
    pub kind: Kind,
    pub title: String,
    /// The name of the labels' column.
    pub subject: String,
    pub labels: Vec<String>,
    /// Where each label lies along a line, in order, from 0 to 1.
    pub places: Vec<f64>,
    pub series: Vec<Series>,
}

pub struct Series {
    pub name: String,
    /// One for each label. NULL is a gap.
    pub values: Vec<Option<f64>>,
}

impl Data {
    pub fn new(
        Rows { columns, rows, truncated }: Rows,
        kind: Kind,
        title: Option<&str>,
    ) -> Result<Self> {
        ensure!(columns.len() > 1, "a chart needs a column of labels, and then one of numbers.");
        ensure!(!rows.is_empty(), "the query gives no rows, so there is nothing to draw.");
        ensure!(!truncated, "the query gives over {} rows. Aggregate it.", rows.len());
        let is_long = is_long(&rows);
        let (labels, series) =
            if is_long { pivot(&columns, &rows)? } else { split(&columns, &rows)? };
        ensure!(
            kind == Kind::Line || labels.len() <= MAX_BAR_LABELS,
            "{} labels are too many for bars, which take {MAX_BAR_LABELS}. Use LIMIT, or the kind line.",
            labels.len()
        );
        let measures = columns[if is_long { 2 } else { 1 }..].join(", ");
        let mut data = Self {
            title: one_line(&title.map_or(format!("{measures} by {}", columns[0]), String::from)),
            subject: one_line(&columns[0]),
            places: Vec::new(),
            kind,
            labels,
            series,
        };
        ensure!(
            data.values().next().is_some(),
            "every value is NULL, so there is nothing to draw."
        );
        data.place();
        Ok(data)
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.series.iter().flat_map(|series| series.values.iter().flatten().copied())
    }

    /// On a line, numbers and dates lie as far apart as they are. Other labels keep their order.
    fn place(&mut self) {
        let all = |read: fn(&str) -> Option<f64>| {
            self.labels.iter().map(|label| read(label)).collect::<Option<Vec<_>>>()
        };
        let measured =
            all(month).or_else(|| all(instant)).or_else(|| all(|it| number(&it.into()).ok()?));
        let evenly = || (0..self.labels.len()).map(|at| at as f64).collect();
        let places: Vec<f64> = measured.filter(|_| self.kind == Kind::Line).unwrap_or_else(evenly);

        let mut order: Vec<_> = (0..places.len()).collect();
        order.sort_by(|&one, &other| places[one].total_cmp(&places[other]));
        let first = places[order[0]];
        let span = places[order[order.len() - 1]] - first;
        let scaled = |&at: &usize| if span > 0.0 { (places[at] - first) / span } else { 0.5 };
        self.places = order.iter().map(scaled).collect();
        self.labels = order.iter().map(|&at| self.labels[at].clone()).collect();
        for series in &mut self.series {
            series.values = order.iter().map(|&at| series.values[at]).collect();
        }
    }
}

/// Whether the second of three columns names series. Where labels repeat, even a year does.
fn is_long(rows: &[Vec<Value>]) -> bool {
    let distinct =
        |at: usize| rows.iter().map(|row| row[at].to_string()).collect::<HashSet<_>>().len();
    rows[0].len() == 3
        && (rows.iter().any(|row| number(&row[1]).is_err())
            || (distinct(0) < rows.len() && distinct(1) <= MAX_SERIES))
}

/// A series for each column after the first.
fn split(columns: &[String], rows: &[Vec<Value>]) -> Result<(Vec<String>, Vec<Series>)> {
    ensure!(columns.len() <= MAX_SERIES + 1, too_many_series());
    let series = columns.iter().enumerate().skip(1).map(|(at, name)| {
        let values = rows.iter().map(|row| number_in(name, &row[at])).collect::<Result<_>>()?;
        Ok(Series { name: one_line(name), values })
    });
    Ok((rows.iter().map(|row| label(&row[0])).collect(), series.collect::<Result<_>>()?))
}

/// A series for each name in the second column.
fn pivot(columns: &[String], rows: &[Vec<Value>]) -> Result<(Vec<String>, Vec<Series>)> {
    let mut labels = Vec::new();
    let mut places = HashMap::new();
    let mut series: Vec<Series> = Vec::new();
    for row in rows {
        let at = *places.entry(row[0].to_string()).or_insert_with(|| {
            labels.push(label(&row[0]));
            labels.len() - 1
        });
        let name = label(&row[1]);
        let which = series.iter().position(|it| it.name == name).unwrap_or(series.len());
        if which == series.len() {
            ensure!(which < MAX_SERIES, too_many_series());
            series.push(Series { name: name.clone(), values: Vec::new() });
        }
        let values = &mut series[which].values;
        values.resize(values.len().max(at + 1), None);
        ensure!(values[at].is_none(), "{name} has two values for {}. Group by both.", labels[at]);
        values[at] = number_in(&columns[2], &row[2])?;
    }
    series.iter_mut().for_each(|series| series.values.resize(labels.len(), None));
    Ok((labels, series))
}

fn too_many_series() -> String {
    format!("a chart takes up to {MAX_SERIES} series. Select fewer.")
}

struct NotANumber;

fn number(value: &Value) -> Result<Option<f64>, NotANumber> {
    let number = match value {
        Value::Null => return Ok(None),
        Value::Integer(value) => *value as f64,
        Value::Real(value) => *value,
        // PostgreSQL's long decimals come as text. A code such as 007 is none.
        Value::Text(text) if !matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => {
            text.parse().map_err(|_| NotANumber)?
        }
        _ => return Err(NotANumber),
    };
    if number.abs() < MAX_MAGNITUDE { Ok(Some(number)) } else { Err(NotANumber) }
}

fn number_in(column: &str, value: &Value) -> Result<Option<f64>> {
    let Ok(number) = number(value) else {
        bail!(
            "the column {column} holds `{:.100}`, which is not a number that can be drawn. Put the labels first, and numbers after them.",
            value.to_string()
        )
    };
    Ok(number)
}

/// `2026-06`, in months.
fn month(label: &str) -> Option<f64> {
    let day: Date = format!("{label}-01").parse().ok()?;
    Some(f64::from(day.year()) * 12.0 + f64::from(day.month()))
}

/// A date, perhaps with a time, in seconds.
fn instant(label: &str) -> Option<f64> {
    let (readings, rest) = days::parse(label)?;
    let time = match rest.trim_start_matches([' ', 'T']).trim_end_matches('Z') {
        "" => Time::midnight(),
        time => time.parse().ok()?,
    };
    let day = readings.under(Order::Ymd).filter(|_| !readings.is_ambiguous())?;
    Some(day.to_datetime(time).duration_since(DateTime::default()).as_secs_f64())
}

fn label(value: &Value) -> String {
    one_line(&value.to_string())
}

/// Neither a terminal nor XML takes every character.
fn one_line(text: &str) -> String {
    let is_gap =
        |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    format!("{:.200}", words.join(" "))
}

/// In a terminal's cells.
pub fn width(text: &str) -> usize {
    text.chars().map(|c| c.width().unwrap_or(0)).sum()
}

pub fn shortened(text: &str, cells: usize) -> String {
    if width(text) <= cells {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < cells
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
