//! What a column holds, judged by all of its values.

use std::fmt::Write;

use days::Order;

use crate::kind::{Kind, is_placeholder};
use crate::moment::{Moment, is_standard, resembles_date};
use crate::names::Purpose;
use crate::number::{self, Amount, Form, Mark, Number, Numeral};
use crate::row::Cell;
use crate::sighting::Sighting;
use crate::unit::Unit;

/// A column that starts with so many words is text, whatever follows.
const WORDS_FOR_TEXT: u64 = 1000;

/// What has been seen of a column.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) purpose: Purpose,
    numbers: Sighting,
    dates: Sighting,
    words: Sighting,
    codes: Sighting,
    placeholders: Sighting,
    /// The numbers that cannot be read under each mark, and the dates under each order.
    against_mark: [Sighting; 2],
    against_order: [Sighting; 3],
    ambiguous_numbers: Sighting,
    ambiguous_dates: Sighting,
    has_ambiguous_comma: bool,
    /// By mark.
    has_fraction: [bool; 2],
    /// Words that look like amounts, and what stands before the first of those, or like dates.
    near_amounts: Sighting,
    near_prefix: Option<String>,
    near_dates: Sighting,
    /// The numbers of each form but the usual one.
    like_codes: Sighting,
    rounded: Sighting,
    credits: u64,
    debits: u64,
    /// The numbers with a unit, and those without one that could be on any scale.
    with_unit: u64,
    unscaled: Sighting,
    unsaved: Sighting,
    pub(crate) merged: Sighting,
    unit: Option<Unit>,
    other_units: Sighting,
    respelt_dates: Sighting,
    has_offset: bool,
    has_zone_name: bool,
}

/// How a column is stored, and what a reader should know of that.
pub(crate) struct Verdict {
    pub(crate) kind: Kind,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Some of its text would equal other text as a number, as `0123` would `123`.
    pub(crate) has_codes: bool,
}

/// What the rest of a table says of `1.200`.
#[derive(Clone, Copy)]
pub(crate) struct Custom {
    /// The mark that its other columns use.
    pub(crate) mark: Option<Mark>,
    /// Its format writes decimals with a point.
    pub(crate) has_decimal_points: bool,
}

impl Tally {
    /// Whether it is text, whatever follows.
    pub(crate) fn is_settled(&self) -> bool {
        self.words.count >= WORDS_FOR_TEXT && !self.numbers.is_seen() && !self.dates.is_seen()
    }

    /// `numeral` is what `cell` reads as.
    pub(crate) fn add(&mut self, line: u64, cell: Cell<'_>, numeral: Option<&Numeral>) {
        match (numeral, cell) {
            (_, Cell::Unsaved) => self.unsaved.add(line, cell),
            _ if self.is_settled() => {}
            (Some(Numeral::Amount(amount)), _) => self.add_amount(line, cell, amount),
            (Some(Numeral::Code), _) => self.codes.add(line, cell),
            (None, Cell::Text(text)) => match Moment::parse(text) {
                Some(moment) => self.add_moment(line, text, &moment),
                None if is_placeholder(text) => self.placeholders.add(line, text),
                None => self.add_word(line, text),
            },
            (None, _) => {}
        }
    }

    fn add_word(&mut self, line: u64, text: &str) {
        self.words.add(line, text);
        if self.words.count > WORDS_FOR_TEXT {
            return;
        }
        if let Some(prefix) = number::resemblance(text) {
            // Codes start in many ways.
            if self.near_prefix.get_or_insert_with(|| prefix.into()) == prefix {
                self.near_amounts.add(line, text);
            }
        } else if resembles_date(text) {
            self.near_dates.add(line, text);
        }
    }

    fn add_amount(&mut self, line: u64, cell: Cell<'_>, amount: &Amount) {
        self.numbers.add(line, cell);
        for mark in Mark::ALL {
            match amount.under(mark) {
                Some(number) => {
                    self.has_fraction[mark as usize] |= matches!(number, Number::Real(_))
                }
                None => self.against_mark[mark as usize].add(line, cell),
            }
        }
        if amount.is_ambiguous() {
            self.ambiguous_numbers.add(line, cell);
            self.has_ambiguous_comma |= matches!(cell, Cell::Text(text) if text.contains(','));
        }
        match amount.form {
            Form::Usual => {}
            Form::LikeCode => self.like_codes.add(line, cell),
            Form::Rounded => self.rounded.add(line, cell),
            Form::Credit => self.credits += 1,
            Form::Debit => self.debits += 1,
        }
        if let Some(unit) = amount.unit {
            self.with_unit += 1;
            if *self.unit.get_or_insert(unit) != unit {
                self.other_units.add(line, unit);
            }
        } else if !self.unscaled.is_seen() {
            // A sheet holds a percentage as a fraction.
            let most = if matches!(cell, Cell::Text(_)) { 0.0 } else { 1.0 };
            if amount.under(Mark::Point).is_none_or(|it| it.as_f64().abs() > most) {
                self.unscaled.add(line, cell);
            }
        }
    }

    fn add_moment(&mut self, line: u64, text: &str, moment: &Moment<'_>) {
        self.dates.add(line, text);
        if is_standard(text) {
            return;
        }
        self.respelt_dates.add(line, text);
        self.has_offset |= moment.has_offset();
        self.has_zone_name |= moment.has_zone_name();
        if moment.days.is_ambiguous() {
            self.ambiguous_dates.add(line, text);
        }
        for order in Order::ALL.into_iter().filter(|&order| moment.days.under(order).is_none()) {
            self.against_order[order as usize].add(line, text);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        let sorts = [&self.numbers, &self.dates, &self.words, &self.codes, &self.placeholders];
        !sorts.into_iter().any(Sighting::is_seen)
    }

    fn is_numeric(&self) -> bool {
        !self.has_codes() && self.numbers.count > self.words.count + self.dates.count
    }

    /// Whether some of what looks like numbers in it is none.
    fn has_codes(&self) -> bool {
        self.codes.is_seen()
            || (self.like_codes.is_seen() && self.like_codes.count == self.with_unit)
            || match self.purpose {
                Purpose::Unknown => false,
                // `1001.1` is not `1001.10`.
                Purpose::Key => self.has_fraction.contains(&true) && self.unit.is_none(),
                Purpose::Code => true,
            }
    }

    /// The one mark that its numbers allow.
    pub(crate) fn mark(&self) -> Option<Mark> {
        match self.against_mark.each_ref().map(Sighting::is_seen) {
            _ if !self.is_numeric() => None,
            [false, true] => Some(Mark::Point),
            [true, false] => Some(Mark::Comma),
            _ => None,
        }
    }

    pub(crate) fn verdict(&self, custom: Custom) -> Verdict {
        let judged = if self.is_numeric() {
            self.as_numbers(custom)
        } else if self.dates.count > self.words.count + self.numbers.count + self.codes.count {
            self.as_dates()
        } else {
            self.as_text()
        };
        let mut verdict = judged.unwrap_or_else(|doubt| Verdict {
            warnings: vec![format!("is kept as text, since {doubt}")],
            ..Verdict::new(Kind::Text)
        });
        if verdict.kind != Kind::Text && self.placeholders.is_seen() {
            verdict.notes.push(format!("NULL for {}", self.placeholders));
        }
        let Self { unsaved, rounded, merged, .. } = self;
        if unsaved.is_seen() {
            verdict.warnings.push(format!(
                "has NULL for formulas that were saved without their values: {unsaved}. Recalculate the workbook in a spreadsheet and save it, or compute them in the query"
            ));
        }
        if rounded.is_seen() {
            verdict.warnings.push(format!(
                "has numbers whose last digits a spreadsheet has dropped, so that different codes look the same: {rounded}. Export it again, with the column formatted as text"
            ));
        }
        if merged.is_seen() {
            verdict.warnings.push(format!(
                "has a merged cell's number in its first row only, and NULL for {merged}. If it holds for each row, unmerge the cells and fill them"
            ));
        }
        verdict
    }

    fn as_text(&self) -> Result<Verdict, String> {
        let Self { near_amounts, near_dates, like_codes, .. } = self;
        let all = self.words.count.min(WORDS_FOR_TEXT)
            + self.numbers.count
            + self.dates.count
            + self.codes.count;
        let is_most = |near: &Sighting, read: &Sighting| {
            near.is_seen() && (near.count + read.count) * 2 > all
        };
        if self.purpose == Purpose::Unknown {
            let is_money = like_codes.count == all
                && !self.other_units.is_seen()
                && self.unit.is_some_and(|unit| unit.text().len() > 1);
            if is_money || is_most(near_amounts, &self.numbers) {
                return Err(format!(
                    "the unit or form of {} is not certain. As text they do not add up or sort by size; cut out the number with replace() and CAST, or export plain numbers",
                    if is_money { like_codes } else { near_amounts }
                ));
            }
            if is_most(near_dates, &self.dates) {
                return Err(format!(
                    "{near_dates} cannot be read as dates. As text they do not sort or compare by day; export them as 2026-06-30"
                ));
            }
        }
        let mut verdict = Verdict::new(Kind::Text);
        verdict.has_codes = self.codes.is_seen();
        if self.codes.is_seen() && !self.words.is_seen() {
            verdict.notes.push(format!("codes, kept as text for {}", self.codes));
        } else if self.has_codes() && self.numbers.is_seen() && !self.words.is_seen() {
            verdict.notes.push("codes, kept as text".into());
        }
        Ok(verdict)
    }

    fn as_numbers(&self, custom: Custom) -> Result<Verdict, String> {
        let [against_point, against_comma] = &self.against_mark;
        if against_point.is_seen() && against_comma.is_seen() {
            return Err(format!(
                "it mixes decimal commas ({against_point}) with decimal points ({against_comma})"
            ));
        }
        if let Some(unit) = self.unit.filter(|_| self.other_units.is_seen()) {
            return Err(format!(
                "it mixes {unit} with another unit ({}). Total each unit apart, or convert them to one",
                self.other_units
            ));
        }
        let is_percent = self.unit.is_some_and(Unit::is_percent);
        if is_percent && self.unscaled.is_seen() {
            return Err(format!(
                "it mixes percentages with plain numbers ({}). Write them all one way",
                self.unscaled
            ));
        }
        // On a card's statement, it is the credits that are taken off.
        if self.credits > 0 && self.credits + self.debits < self.numbers.count && self.debits == 0 {
            return Err("only some of its amounts are marked CR, which could mean plus or minus. Give them signs, or use CASE".into());
        }
        let ambiguous = &self.ambiguous_numbers;
        // Money seldom has three decimals, whatever the file's format.
        let has_decimal_points = custom.has_decimal_points && (self.unit.is_none() || is_percent);
        let is_plain = !ambiguous.is_seen() || (has_decimal_points && !self.has_ambiguous_comma);
        let mark = self.mark().or(custom.mark).or(is_plain.then_some(Mark::Point));
        let mark = mark.ok_or_else(|| {
            format!("nothing tells thousands from decimals in {ambiguous}. Write them without a thousands separator")
        })?;

        let strays = [&self.words, &self.dates].into_iter().find(|sort| sort.is_seen());
        let mut verdict = Verdict::new(match strays {
            Some(_) => Kind::Mixed(mark),
            None if self.has_fraction[mark as usize] => Kind::Real(mark),
            None => Kind::Integer(mark),
        });
        verdict.warnings.extend(strays.map(|it| format!("has text among its numbers: {it}")));
        if mark == Mark::Comma && (against_point.is_seen() || ambiguous.is_seen()) {
            verdict.notes.push("read with a decimal comma".into());
        } else if ambiguous.is_seen() {
            verdict.notes.push("read with a decimal point".into());
        }
        if is_percent {
            verdict.notes.push("percentages as fractions, so 15% is 0.15".into());
        } else {
            verdict.notes.extend(self.unit.map(|unit| format!("in {unit}")));
        }
        if self.debits > 0 {
            verdict.notes.push("negative where marked DR".into());
        }
        Ok(verdict)
    }

    fn as_dates(&self) -> Result<Verdict, String> {
        let fits = |order: &Order| !self.against_order[*order as usize].is_seen();
        let fitting: Vec<_> = Order::ALL.into_iter().filter(fits).collect();
        let order = match fitting[..] {
            [] => {
                let [not_dmy, not_mdy, _] = &self.against_order;
                return Err(format!(
                    "its dates are in no one order: compare {not_dmy} with {not_mdy}"
                ));
            }
            [one, other, ..] if self.ambiguous_dates.is_seen() => {
                return Err(format!(
                    "its dates could be {} or {}: {}. As text they do not sort or compare by day",
                    one.label(),
                    other.label(),
                    self.ambiguous_dates
                ));
            }
            [order, ..] => order,
        };
        let mut verdict = Verdict::new(Kind::Date(order));
        let mut note = String::from("dates, as YYYY-MM-DD and any time");
        if self.respelt_dates.is_seen() {
            _ = write!(note, ", from such as `{}`", self.respelt_dates.text);
        }
        if fitting.len() == 1 {
            _ = write!(note, ", read {}", order.label());
        }
        verdict.notes.push(note);
        if self.has_offset {
            let note = "date() gives the day in UTC, and substr(…, 1, 10) the day as written";
            verdict.notes.push(note.into());
        }
        if self.has_zone_name {
            verdict.notes.push("times as written, without the name of their zone".into());
        }
        let strays = [&self.words, &self.numbers, &self.codes].into_iter().find(|it| it.is_seen());
        verdict.warnings.extend(strays.map(|it| format!("has other text among its dates: {it}")));
        Ok(verdict)
    }
}

impl Verdict {
    fn new(kind: Kind) -> Self {
        Self { kind, notes: Vec::new(), warnings: Vec::new(), has_codes: false }
    }
}

pub(crate) fn numeral(cell: Cell<'_>) -> Option<Numeral> {
    match cell {
        Cell::Empty | Cell::Unsaved => None,
        Cell::Integer(value) => Some(Numeral::Amount(Amount::plain(Number::Integer(value)))),
        Cell::Real(value) => Some(Numeral::Amount(Amount::plain(Number::Real(value)))),
        Cell::Text(text) => number::parse(text),
    }
}
