//! A pass over a sheet, which settles which of its rows are data, and the type of each column.

use std::ops::ControlFlow;

use anyhow::{Result, ensure};

use crate::column::{Custom, Sighting, Tally, Verdict};
use crate::layout::{Blank, Layout};
use crate::names::{Names, one_line};
use crate::read::Sheet;
use crate::row::{Cell, Row};
use crate::{ShouldStop, Stopped};

const MAX_FOOTER_ROWS: usize = 16;
const ROWS_PER_CHECK: u64 = 256;

const TOTALS: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "totale",
    "totaal",
    "total général",
    "total general",
    "suma",
    "summa",
    "razem",
    "toplam",
    "Итого",
    "итого",
    "Всего",
    "合计",
    "总计",
    "合計",
    "総計",
    "總計",
    "합계",
];

/// What a pass has found.
pub(crate) struct Plan {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: u64,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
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
        let mut survey = Survey::new(layout.header.as_ref(), sheet.keys().is_none(), keep);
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
        if survey.totals.is_seen() {
            warnings.push(format!("has rows that look like totals of others: {}", survey.totals));
        }
        let columns = survey.columns(&names(sheet, layout), sheet.has_decimal_points());
        ensure!(!columns.is_empty(), Blank);
        Ok(Self { columns, rows: survey.rows, notes, warnings })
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
    can_have_footer: bool,
    tallies: Vec<Tally>,
    rows: u64,
    last_line: u64,
    /// The latest rows, which are a footer if nothing follows them.
    held: Vec<Row>,
    short_rows: Sighting,
    totals: Sighting,
}

impl<'a> Survey<'a> {
    fn new(header: Option<&Row>, can_have_footer: bool, keep: Keep<'a>) -> Self {
        Self {
            keep,
            fields: header.and_then(|header| header.fields),
            width: header.map_or(0, Row::width),
            can_have_footer,
            tallies: Vec::new(),
            rows: 0,
            last_line: 0,
            held: Vec::new(),
            short_rows: Sighting::default(),
            totals: Sighting::default(),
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
        let may_be_footer = self.can_have_footer && (self.is_remark(row) || self.is_total(row));
        if !may_be_footer || self.held.len() == MAX_FOOTER_ROWS {
            std::mem::take(&mut self.held).iter().try_for_each(|held| self.add_doubted(held))?;
        }
        if may_be_footer {
            self.held.push(row.clone());
        } else {
            self.add(row)?;
        }
        Ok(())
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        if row.width() > self.tallies.len() {
            self.tallies.resize_with(row.width(), Tally::default);
        }
        for (column, cell) in row.filled() {
            self.tallies[column].add(row.line, cell);
        }
        if row.fields.is_some_and(|fields| fields < self.width) {
            self.short_rows.add(row.line, row.gist().trim_matches('`'));
        }
        self.rows += 1;
        self.last_line = row.line;
        (self.keep)(row)
    }

    fn add_doubted(&mut self, row: &Row) -> Result<()> {
        if self.is_total(row) && row.filled_count() < self.width {
            self.totals.add(row.line, row.gist().trim_matches('`'));
        }
        self.add(row)
    }

    /// One piece of text, on a line with no separator or after a gap.
    fn is_remark(&self, row: &Row) -> bool {
        let is_set_apart = row.fields == Some(1) || row.line > self.last_line + 1;
        let mut cells = row.filled();
        is_set_apart
            && self.width > 1
            && self.rows > 0
            && matches!((cells.next(), cells.next()), (Some((_, Cell::Text(_))), None))
    }

    fn is_total(&self, row: &Row) -> bool {
        let is_label = |(_, cell): (usize, Cell<'_>)| match cell {
            Cell::Text(text) => {
                let text = text.strip_suffix(':').unwrap_or(text);
                TOTALS.iter().any(|word| word.eq_ignore_ascii_case(text))
            }
            _ => false,
        };
        let is_full = row.filled_count() >= self.width;
        row.filled().take(if is_full { 1 } else { usize::MAX }).any(is_label)
    }

    /// Returns notes on the footer. A total has to add up, since a product can have that name.
    fn finish(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for row in std::mem::take(&mut self.held) {
            let adds_up = |(column, cell): (usize, Cell<'_>)| {
                self.tallies.get(column).is_some_and(|tally| tally.adds_up_to(cell))
            };
            if (row.filled_count() == 1 && self.width > 1) || row.filled().any(adds_up) {
                notes.push(format!(
                    "Left out below the table: {} on line {}.",
                    row.gist(),
                    row.line
                ));
            } else {
                self.add_doubted(&row)?;
            }
        }
        Ok(notes)
    }

    /// All but those with neither a name nor a value.
    fn columns(&mut self, names: &[String], has_decimal_points: bool) -> Vec<Column> {
        self.tallies.resize_with(self.tallies.len().max(names.len()), Tally::default);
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
