//! Tells the rows that total others from data.
//!
//! A row has to add up to be left out, since a product can be called Total. Since 1, 1, 2 adds up
//! too, it needs other signs as well: a label, or a gap where every other row has a value. A row
//! that has some of these is kept, with a warning.

mod label;
mod sums;

use self::label::Label;
use self::sums::{Fit, Sum};
use crate::number::Numeral;
use crate::row::{Cell, Row};

const MAX_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Data,
    /// Data, unless later rows show a pattern.
    Suspect,
    Doubtful,
    Total,
}

/// What a pass has learnt too late, so that another must be made.
#[derive(Clone, Default)]
pub(crate) struct Hindsight {
    /// The line of a total that stands above its rows.
    top_line: Option<u64>,
    has_subtotals: bool,
}

#[derive(Default)]
pub(crate) struct Totals {
    known: Hindsight,
    /// These four are by column. The rows in doubt are summed apart from the data.
    sums: Vec<Sum>,
    aside: Vec<Sum>,
    filled: Vec<u64>,
    cells: Vec<Sum>,
    rows: u64,
    /// The sums as they were at the last total of each level. One that follows another is of the
    /// next level.
    starts: Vec<Vec<Sum>>,
    level: usize,
    follows_total: bool,
    has_label_aside: bool,
    first: Option<(Row, Vec<Sum>)>,
    left_out: Rows,
    doubtful: Rows,
    suspects: Rows,
    /// Those whose formula sums their column, to another number than its rows give.
    at_odds: Rows,
}

struct Signs {
    fit: Fit,
    label: Label,
    has_gap: bool,
    has_text: bool,
    is_at_edge: bool,
    /// The table has other totals.
    is_expected: bool,
}

impl Totals {
    pub(crate) fn new(known: Hindsight) -> Self {
        Self { known, ..Self::default() }
    }

    /// Whether the next row, whose cells read as `numerals`, is to be left out.
    pub(crate) fn take(&mut self, row: &Row, numerals: &[Option<Numeral>], is_last: bool) -> bool {
        if self.sums.len() < row.width() {
            self.sums.resize(row.width(), Sum::default());
            self.aside.resize(row.width(), Sum::default());
            self.filled.resize(row.width(), 0);
        }
        self.cells.clear();
        self.cells.extend(numerals.iter().map(|numeral| Sum::of(numeral.as_ref())));

        let role = self.role(row, numerals, is_last);
        self.follows_total = role == Role::Total && self.rows > 0;
        if role == Role::Data {
            self.level = 0;
        } else {
            self.starts.resize(self.starts.len().max(self.level + 1), Vec::new());
            self.starts[..=self.level].fill(self.sums.clone());
            self.level = (self.level + 1).min(MAX_NAMED);
        }
        let sums = match role {
            Role::Total => {
                self.left_out.add(row);
                return true;
            }
            Role::Data => &mut self.sums,
            Role::Suspect | Role::Doubtful => &mut self.aside,
        };
        sums.iter_mut().zip(&self.cells).for_each(|(sum, cell)| *sum = sum.plus(*cell));
        row.filled_columns().for_each(|column| self.filled[column] += 1);
        if role == Role::Doubtful {
            self.doubtful.add(row);
        }
        if self.rows == 0 {
            self.first = Some((row.clone(), self.cells.clone()));
        }
        self.rows += 1;
        false
    }

    fn role(&mut self, row: &Row, numerals: &[Option<Numeral>], is_last: bool) -> Role {
        if self.rows == 0 {
            let is_total = row.sums_its_column || self.known.top_line == Some(row.line);
            return if is_total { Role::Total } else { Role::Data };
        }
        let (fit, counts_aside) = self.best_fit();
        if row.sums_its_column {
            if fit.hits == 0 && fit.misses > 0 {
                self.at_odds.add(row);
            }
            return Role::Total;
        }
        let has_gap = row.filled_count() < self.filled.len() && self.has_gap(row, self.rows);
        let is_expected = self.known.has_subtotals || self.left_out.count > 0;
        // Nearly every row of data is settled here, without a look at its words.
        if fit.hits == 0 && !has_gap && !is_last && !is_expected {
            return Role::Data;
        }
        let label = Label::of(row);
        let has_text = row.filled_count() > numerals.iter().flatten().count();
        let role = Signs { fit, label, has_gap, has_text, is_at_edge: is_last, is_expected }.role();
        match role {
            // Such as the tax or the average.
            Role::Data if self.follows_total && (has_gap || is_last) => self.doubtful.add(row),
            Role::Total if counts_aside => {
                // It shows the rows that were in doubt to be data.
                (self.doubtful, self.suspects) = Default::default();
                self.has_label_aside = false;
            }
            // A sum that takes in a subtotal is met only by chance.
            Role::Suspect if label == Label::None && counts_aside => return Role::Data,
            Role::Suspect if label == Label::None => self.suspects.add(row),
            Role::Suspect | Role::Doubtful => self.has_label_aside |= fit.hits > 0,
            Role::Data | Role::Total => {}
        }
        role
    }

    /// Of the sums of all rows and of the latest group. Also says whether the best takes in the
    /// rows that were set aside.
    fn best_fit(&self) -> (Fit, bool) {
        let mut best = Fit::of(&self.cells, |at| self.sums[at]);
        if self.starts.is_empty() {
            return (best, false);
        }
        for start in self.starts.iter().take(self.level + 1) {
            let since = |at: usize| self.sums[at].minus(start.get(at).copied().unwrap_or_default());
            let fit = Fit::of(&self.cells, since);
            if fit.is_better_than(best) {
                best = fit;
            }
        }
        let fit = Fit::of(&self.cells, |at| self.sums[at].plus(self.aside[at]));
        if fit.is_better_than(best) { (fit, true) } else { (best, false) }
    }

    /// Whether it is empty in a column that each of the other `rows` fills.
    fn has_gap(&self, row: &Row, rows: u64) -> bool {
        let mut columns = self.filled.iter().enumerate();
        columns.any(|(column, &filled)| filled == rows && row.cell(column) == Cell::Empty)
    }

    /// Adds what a reader should know. If it returns something, the table is to be read again.
    pub(crate) fn finish(
        mut self,
        notes: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Option<Hindsight> {
        let mut learnt = self.known.clone();
        learnt.has_subtotals |= self.has_label_aside && self.left_out.count > 0;
        if let Some((row, cells)) = self.first.take().filter(|_| self.rows > 1) {
            let signs = Signs {
                fit: Fit::of(&cells, |at| self.sums[at].minus(cells[at])),
                label: Label::of(&row),
                has_gap: self.has_gap(&row, self.rows - 1),
                has_text: row.filled().any(|(_, cell)| crate::column::numeral(cell).is_none()),
                is_at_edge: true,
                is_expected: false,
            };
            match signs.role() {
                Role::Total if learnt.top_line.is_none() => learnt.top_line = Some(row.line),
                Role::Total | Role::Doubtful => self.doubtful.add(&row),
                Role::Suspect | Role::Data => {}
            }
        }

        if self.left_out.count > 0 {
            notes.push(format!("Left out as totals: {}.", self.left_out));
        }
        // One can be chance.
        let suspects = Some(&self.suspects).filter(|rows| rows.count > 1);
        for rows in [&self.doubtful].into_iter().chain(suspects).filter(|rows| rows.count > 0) {
            warnings.push(format!(
                "counts as data some rows that look like totals of others: {rows}. If they are, leave them out with WHERE, or delete them from the file"
            ));
        }
        if self.at_odds.count > 0 {
            warnings.push(format!(
                "does not add up to the sheet's own total, which is left out: {}. Every row counts here, even one that is hidden or filtered out; delete those that should not",
                self.at_odds
            ));
        }
        let is_new = (learnt.top_line, learnt.has_subtotals)
            != (self.known.top_line, self.known.has_subtotals);
        is_new.then_some(learnt)
    }
}

impl Signs {
    fn role(self) -> Role {
        let Self { fit, label, has_gap, has_text, is_at_edge, is_expected } = self;
        let is_sum = fit.terms >= 2.0;
        let (is_total, is_doubtful) = match label {
            Label::Wholly if fit.hits == 0 => (false, true),
            Label::Partly if fit.hits == 0 => {
                (false, (has_gap && is_expected) || (is_at_edge && (has_gap || fit.is_large)))
            }
            Label::None if fit.hits == 0 => {
                (false, is_at_edge && has_gap && !has_text && fit.is_large)
            }
            Label::Wholly => {
                let is_likely = fit.is_mostly_hits() || fit.is_firm() || is_at_edge;
                (has_gap || is_expected || (is_sum && is_likely), true)
            }
            Label::Partly => {
                let is_likely = is_sum && fit.is_mostly_hits();
                let is_another = is_expected && (is_likely || has_gap || fit.misses == 0);
                (fit.is_firm() || is_another || (has_gap && is_likely), is_likely)
            }
            Label::None if has_gap && !has_text => {
                (fit.is_firm() || (is_expected && fit.misses == 0), is_sum)
            }
            Label::None => (
                fit.is_sure() && (has_gap || is_at_edge),
                fit.is_sure() || (fit.is_firm() && (has_gap || is_at_edge)),
            ),
        };
        let is_suspect = match label {
            Label::None => fit.is_firm() && !is_expected,
            _ => fit.hits > 0 && fit.misses == 0,
        };
        match (is_total, is_doubtful, is_suspect) {
            (true, ..) => Role::Total,
            (_, true, _) => Role::Doubtful,
            (.., true) => Role::Suspect,
            _ => Role::Data,
        }
    }
}

/// A count of rows, which names the first few.
#[derive(Default)]
struct Rows {
    count: usize,
    named: Vec<String>,
}

impl Rows {
    fn add(&mut self, row: &Row) {
        self.count += 1;
        if self.named.len() < MAX_NAMED {
            self.named.push(format!("{} on line {}", row.gist(), row.line));
        }
    }
}

impl std::fmt::Display for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.named.join(", "))?;
        match self.count - self.named.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
