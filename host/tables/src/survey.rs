//! A pass over a sheet, which settles which of its rows are data, and the type of each column.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use crate::column::{Custom, Tally, Verdict, numeral};
use crate::layout::{Blank, Layout};
use crate::names::{Names, Purpose, one_line};
use crate::number::Numeral;
use crate::read::Sheet;
use crate::row::{Cell, Hint, Row};
use crate::sighting::Sighting;
use crate::totals::{Hindsight, Totals};
use crate::{ShouldStop, Stopped};

const MAX_FOOTER_ROWS: usize = 16;
const ROWS_PER_CHECK: u64 = 256;

/// What a pass has found.
pub(crate) struct Plan {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: u64,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// With this, another pass would leave out more totals.
    pub(crate) hindsight: Option<Hindsight>,
}

pub(crate) struct Column {
    /// Its place in a row.
    pub(crate) at: usize,
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
}

impl Plan {
    /// Gives `keep` each row of data, and ends after `max_rows` of them.
    pub(crate) fn of(
        sheet: &mut dyn Sheet,
        layout: &Layout,
        max_rows: u64,
        should_stop: ShouldStop<'_>,
        keep: Keep<'_>,
    ) -> Result<Self> {
        let mut survey = Survey::new(layout, sheet.keys().is_none(), keep);
        let header = layout.header.as_ref().filter(|header| header.width() > 1);
        let mut seen = 0_u64;
        let mut repeats = 0_u64;
        sheet.scan(&mut |row| {
            ensure!(!seen.is_multiple_of(ROWS_PER_CHECK) || !should_stop(), Stopped);
            seen += 1;
            if row.line >= layout.first_line && row.width() > 0 {
                if header.is_some_and(|header| row.has_cells_of(header)) {
                    repeats += 1;
                } else {
                    survey.see(row)?;
                }
            }
            Ok(if survey.rows < max_rows {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            })
        })?;

        let mut notes = layout.notes.clone();
        notes.extend(survey.finish()?);
        if repeats > 0 {
            notes.push(format!("Left out: rows that repeat the names ({repeats})."));
        }
        let mut warnings = Vec::from_iter(sheet.warning());
        if survey.short_rows.is_seen() {
            let rows = &survey.short_rows;
            warnings.push(format!("has rows with too few fields, which end in NULL: {rows}"));
        }
        let totals = survey.totals.take();
        let hindsight = totals.and_then(|totals| totals.finish(&mut notes, &mut warnings));
        let columns = survey.columns(&names(sheet, layout), sheet.has_decimal_points());
        ensure!(!columns.is_empty(), Blank);
        Ok(Self { columns, rows: survey.rows, notes, warnings, hindsight })
    }

    /// Whether both store each row in the same way.
    pub(crate) fn stores_as(&self, other: &Self) -> bool {
        let storage = |column: &Column| (column.at, column.verdict.kind);
        self.columns.iter().map(storage).eq(other.columns.iter().map(storage))
    }
}

pub(crate) type Keep<'a> = &'a mut dyn FnMut(&Row) -> Result<()>;

fn names(sheet: &dyn Sheet, layout: &Layout) -> Vec<String> {
    match (sheet.keys(), &layout.header) {
        (Some(keys), _) => keys.iter().map(|key| one_line(key)).collect(),
        (None, Some(row)) => {
            (0..row.width()).map(|at| one_line(&row.cell(at).to_string())).collect()
        }
        (None, None) => Vec::new(),
    }
}

struct Survey<'a> {
    keep: Keep<'a>,
    /// How many fields the line of names has, and how many of them up to the last name.
    fields: Option<usize>,
    width: usize,
    tallies: Vec<Tally>,
    rows: u64,
    /// The latest row but for remarks. It waits for the next, since totals tend to come last.
    pending: Row,
    /// The remarks after that, which are a footer if nothing follows them.
    held: Vec<Row>,
    /// What the cells of one row read as.
    numerals: Vec<Option<Numeral>>,
    short_rows: Sighting,
    /// `None` in a format that has only data.
    totals: Option<Totals>,
}

impl<'a> Survey<'a> {
    fn new(layout: &Layout, is_report: bool, keep: Keep<'a>) -> Self {
        let header = layout.header.as_ref();
        let width = header.map_or(0, Row::width);
        let mut tallies: Vec<_> = (0..width).map(|_| Tally::default()).collect();
        for (column, name) in header.into_iter().flat_map(Row::filled) {
            tallies[column].purpose = Purpose::of(&name.to_string());
        }
        Self {
            keep,
            fields: header.and_then(|header| header.fields),
            width,
            tallies,
            rows: 0,
            pending: Row::default(),
            held: Vec::new(),
            numerals: Vec::new(),
            short_rows: Sighting::default(),
            totals: is_report.then(|| Totals::new(layout.hindsight.clone())),
        }
    }

    fn see(&mut self, row: &Row) -> Result<()> {
        if let Some(fields) = self.fields {
            ensure!(
                row.width() <= fields,
                "line {} has {} fields where the names have {fields}: {}. Put quotes around a value that holds the separator",
                row.line,
                row.width(),
                row.gist()
            );
        }
        if self.is_remark(row) && self.held.len() < MAX_FOOTER_ROWS {
            self.held.push(row.clone());
            return Ok(());
        }
        self.add_pending(false)?;
        for held in std::mem::take(&mut self.held) {
            self.pending = held;
            self.add_pending(false)?;
        }
        self.pending.copy(row);
        Ok(())
    }

    fn add_pending(&mut self, is_last: bool) -> Result<()> {
        let Self { pending: row, tallies, numerals, .. } = self;
        if row.width() == 0 {
            return Ok(());
        }
        if row.width() > tallies.len() {
            tallies.resize_with(row.width(), Tally::default);
        }
        let hints = std::mem::take(&mut row.hints);
        for (column, hint) in &hints {
            if let (Hint::Merged(number), Some(tally)) = (hint, tallies.get_mut(*column)) {
                match tally.purpose {
                    Purpose::Unknown => tally.merged.add(row.line, number),
                    Purpose::Key | Purpose::Code => row.set(*column, Cell::Text(number))?,
                }
            }
        }
        let read = |(column, tally): (usize, &Tally)| {
            if tally.is_settled() { None } else { numeral(row.cell(column)) }
        };
        numerals.clear();
        numerals.extend(tallies[..row.width()].iter().enumerate().map(read));
        for (column, hint) in hints {
            if let (Hint::Currency(unit), Some(Some(Numeral::Amount(amount)))) =
                (hint, numerals.get_mut(column))
            {
                amount.unit = Some(unit);
            }
        }
        if self.totals.as_mut().is_some_and(|totals| totals.take(row, numerals, is_last)) {
            return Ok(());
        }

        for (column, cell) in row.filled() {
            tallies[column].add(row.line, cell, numerals[column].as_ref());
        }
        if row.fields.is_some_and(|fields| fields < self.width) {
            self.short_rows.add(row.line, row.gist().trim_matches('`'));
        }
        self.rows += 1;
        (self.keep)(row)
    }

    /// One piece of text, on a line with no separator or after a gap.
    fn is_remark(&self, row: &Row) -> bool {
        row.filled_count() == 1
            && (row.fields == Some(1) || row.line > self.pending.line + 1)
            && self.width > 1
            && self.pending.width() > 0
            && row.filled().all(|(_, cell)| matches!(cell, Cell::Text(_)))
    }

    /// Returns notes on the footer.
    fn finish(&mut self) -> Result<Vec<String>> {
        self.add_pending(true)?;
        let note =
            |row: &Row| format!("Left out below the table: {} on line {}.", row.gist(), row.line);
        Ok(self.held.iter().map(note).collect())
    }

    /// All but those with neither a name nor a value.
    fn columns(&mut self, names: &[String], has_decimal_points: bool) -> Vec<Column> {
        self.tallies.resize_with(self.tallies.len().max(names.len()), Tally::default);
        for (tally, name) in self.tallies.iter_mut().zip(names) {
            tally.purpose = Purpose::of(name);
        }
        let mut marks = self.tallies.iter().filter_map(Tally::mark);
        let mark = marks.next().filter(|&first| marks.all(|other| other == first));
        let custom = Custom { mark, has_decimal_points };

        let mut taken = Names::default();
        let column = |(at, tally): (usize, &Tally)| {
            let name = match names.get(at).filter(|name| !name.is_empty()) {
                Some(name) => taken.claim(name),
                None if tally.is_empty() => return None,
                None => taken.claim(&format!("column_{}", at + 1)),
            };
            Some(Column { at, name, verdict: tally.verdict(custom) })
        };
        self.tallies.iter().enumerate().filter_map(column).collect()
    }
}
