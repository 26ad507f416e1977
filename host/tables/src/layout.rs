//! Where a table starts: which of the first rows names its columns, and which are titles.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;

use crate::column::numeral;
use crate::moment::Moment;
use crate::number::{Form, Numeral};
use crate::read::Sheet;
use crate::row::{Cell, Row};
use crate::totals::Hindsight;

const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;
/// The names are among this many rows.
const MAX_LEADING_ROWS: usize = 40;

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) header: Option<Row>,
    /// No row before this line is data.
    pub(crate) first_line: u64,
    pub(crate) notes: Vec<String>,
    pub(crate) hindsight: Hindsight,
}

impl Layout {
    pub(crate) fn of(sheet: &mut dyn Sheet) -> Result<Self> {
        if sheet.keys().is_some() {
            return Ok(Self::default());
        }
        let rows = sample(sheet)?;
        anyhow::ensure!(!rows.is_empty(), Blank);
        let usual = usual(rows.iter().map(|row| row.filled_count()).collect());
        let leading = &rows[..rows.len().min(MAX_LEADING_ROWS)];
        let is_wide = |row: &Row| row.filled_count() >= usual;
        let is_data = |row: &Row| is_wide(row) && values(row).next().is_some();
        let body = leading.iter().position(is_data);
        let header = labels(&leading[..body.unwrap_or(leading.len())], usual, body.is_some())
            .or(body.filter(|&at| names_periods(&rows[at], rows.get(at + 1))));

        let upper = header
            .into_iter()
            .flat_map(|at| [Some(at), at.checked_sub(1)])
            .flatten()
            .find(|&at| has_two_levels(&rows[at..]));
        let header = upper.or(header);
        let start = header.or(body).unwrap_or(0);
        let mut layout = Self { first_line: rows[start].line, ..Self::default() };
        if start > 0 {
            let more = if start > 1 { format!(" and {} more", start - 1) } else { String::new() };
            layout.notes.push(format!("Left out above the table: {}{more}.", rows[0].gist()));
        }
        let Some(header) = header else {
            layout.notes.push("No row names the columns, so they are numbered.".into());
            return Ok(layout);
        };
        if upper.is_some() {
            let (upper, lower) = (&rows[header], &rows[header + 1]);
            layout
                .notes
                .push(format!("The names are from lines {} and {}.", upper.line, lower.line));
            layout.header = Some(joined(upper, lower)?);
            layout.first_line = lower.line + 1;
            return Ok(layout);
        }
        layout.notes.push(format!("The names are from line {}.", rows[header].line));
        layout.header = Some(rows[header].clone());
        layout.first_line += 1;
        if let [units, next, ..] = &rows[header + 1..]
            && is_units(&rows[header], units, next)
        {
            layout.notes.push(format!("Left out as a row of units: {}.", units.gist()));
            layout.first_line = units.line + 1;
        }
        Ok(layout)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it has no rows; export it again")]
pub(crate) struct Blank;

/// The middle one of the later half of some rows' widths, where titles have no say.
pub(crate) fn usual(mut widths: Vec<usize>) -> usize {
    let mut later = widths.split_off(widths.len() / 2);
    later.sort_unstable();
    later.get(later.len() / 2).copied().unwrap_or(0)
}

fn sample(sheet: &mut dyn Sheet) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut bytes = 0;
    sheet.scan(&mut |row| {
        if row.width() > 0 {
            bytes += row.bytes();
            rows.push(row.clone());
        }
        let is_enough = rows.len() == SAMPLE_ROWS || bytes > SAMPLE_BYTES;
        Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(rows)
}

fn is_value(cell: Cell<'_>) -> bool {
    match (numeral(cell), cell) {
        (Some(Numeral::Amount(amount)), _) => amount.form != Form::LikeCode,
        (None, Cell::Text(text)) => Moment::parse(text).is_some(),
        _ => cell != Cell::Empty,
    }
}

/// Its numbers and dates, each with its column.
fn values(row: &Row) -> impl Iterator<Item = (usize, Cell<'_>)> {
    row.filled().filter(|&(_, cell)| is_value(cell))
}

/// The row of words that names the columns. That is the first, unless a later one names clearly
/// more, since a row that is passed over is lost.
fn labels(rows: &[Row], usual: usize, has_body: bool) -> Option<usize> {
    let distinct =
        |row: &Row| row.filled().map(|(_, cell)| cell.to_string()).collect::<HashSet<_>>().len();
    let candidates = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| values(row).next().is_none() && row.filled_count() * 2 > usual);
    let is_outdone = |title: &Row, row: &Row| {
        let names = distinct(title);
        let filled = title.filled_count();
        // A saved data frame leaves its first column unnamed.
        let lacks_only_first = title.cell(0) == Cell::Empty && names + 1 == row.width();
        let is_wider = distinct(row) > names && (names < filled || !lacks_only_first);
        // `Source | Shop`, and a gap, above a table of two columns.
        let is_set_apart = matches!(rows, [.., before, last]
            if last.line == row.line && last.line > before.line + 1);
        is_wider || (is_set_apart && usual == 2 && has_body)
    };
    let best = candidates.reduce(|best, next| if is_outdone(best.1, next.1) { next } else { best });
    best.map(|(at, _)| at)
}

/// Whether a row with numbers or dates in it still names columns, as `SKU | 2025 | 2026` does.
fn names_periods(row: &Row, next: Option<&Row>) -> bool {
    let Some(next) = next else { return false };
    let is_year = |cell: Cell<'_>| matches!(cell.to_string().parse(), Ok(1900..=2100));
    let is_amount = |cell: Cell<'_>| numeral(cell).is_some();
    let stands_out = |(column, cell): (usize, Cell<'_>)| {
        let below = next.cell(column);
        match cell {
            _ if is_year(cell) => !is_year(below),
            _ if is_amount(cell) => false,
            _ => is_amount(below),
        }
    };
    let words_over_values =
        row.filled().filter(|&(column, cell)| !is_value(cell) && is_value(next.cell(column)));
    values(row).all(stands_out) || words_over_values.count() > values(row).count()
}

/// Whether the first row heads groups of columns, as `May` does `Units | Revenue`, and the second
/// cannot name them alone.
fn has_two_levels(rows: &[Row]) -> bool {
    let [upper, lower, data, ..] = rows else { return false };
    let is_in_group = |column: usize| {
        column > 0 && upper.cell(column) == Cell::Empty && is_value(data.cell(column))
    };
    let names: HashSet<_> = lower.filled().map(|(_, cell)| cell.to_string()).collect();
    lower.line == upper.line + 1
        && upper.filled_count() > 1
        && values(lower).next().is_none()
        && lower.filled_columns().any(is_in_group)
        && (names.len() < lower.filled_count()
            || upper
                .filled_columns()
                .any(|column| [Cell::Empty, upper.cell(column)].contains(&lower.cell(column))))
}

fn joined(upper: &Row, lower: &Row) -> Result<Row> {
    let mut names = Row::default();
    names.fields = upper.fields.max(lower.fields);
    let mut group = Cell::Empty;
    for column in 0..upper.width().max(lower.width()) {
        let (above, own) = (upper.cell(column), lower.cell(column));
        if above != Cell::Empty || own == Cell::Empty {
            group = above;
        }
        let name = if own == group { own.to_string() } else { format!("{group} {own}") };
        names.set(column, Cell::Text(&name))?;
        if own == group || own == Cell::Empty {
            group = Cell::Empty;
        }
    }
    Ok(names)
}

/// Short words above numbers, and above the rest nothing, or a name that is merged down.
fn is_units(header: &Row, row: &Row, next: &Row) -> bool {
    let is_unit = |(column, cell): (usize, Cell<'_>)| {
        matches!(cell, Cell::Text(text) if text.chars().count() <= 12)
            && !is_value(cell)
            && is_value(next.cell(column))
    };
    let own = || row.filled().filter(|&(column, cell)| cell != header.cell(column));
    own().all(is_unit) && own().count() < next.filled_count()
}
