//! What a column holds, judged by all of its values, and how each of them is then stored.

use std::fmt::{self, Write};

use days::Order;
use rusqlite::types::ValueRef;

use crate::moment::{Moment, is_standard};
use crate::number::{self, Amount, Mark, Number, Numeral};
use crate::row::Cell;

/// What stands for a missing number or date, beside a spreadsheet's errors.
const PLACEHOLDERS: &[&str] = &["-", "--", "–", "—", "n/a", "na", "nan", "null", "none", "\\N"];

/// A column that starts with so many words is text, whatever follows.
const WORDS_FOR_TEXT: u64 = 1000;

/// How many values were of some sort, and the first of them.
#[derive(Default)]
pub(crate) struct Sighting {
    pub(crate) count: u64,
    line: u64,
    text: String,
}

impl Sighting {
    pub(crate) fn add(&mut self, line: u64, value: impl fmt::Display) {
        if self.count == 0 {
            self.line = line;
            self.text = format!("{value:.80}");
        }
        self.count += 1;
    }

    pub(crate) fn is_seen(&self) -> bool {
        self.count > 0
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on line {}", self.text, self.line)?;
        if self.count > 1 { write!(f, " and {} more", self.count - 1) } else { Ok(()) }
    }
}

/// What has been seen of a column.
#[derive(Default)]
pub(crate) struct Tally {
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
    /// These two are by mark.
    has_fraction: [bool; 2],
    sums: [f64; 2],
    unit: Option<char>,
    other_units: Sighting,
    respelt_dates: Sighting,
    has_offset: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer(Mark),
    Real(Mark),
    /// Numbers, with some text among them.
    Mixed(Mark),
    Date(Order),
}

/// How a column is stored, and what a reader should know of that.
pub(crate) struct Verdict {
    pub(crate) kind: Kind,
    pub(crate) notes: Vec<String>,
    pub(crate) warning: Option<String>,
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
    pub(crate) fn add(&mut self, line: u64, cell: Cell<'_>) {
        if self.words.count >= WORDS_FOR_TEXT && !self.numbers.is_seen() && !self.dates.is_seen() {
            return;
        }
        match (numeral(cell), cell) {
            (Some(Numeral::Amount(amount)), _) => self.add_amount(line, cell, amount),
            (Some(Numeral::Code), _) => self.codes.add(line, cell),
            (None, Cell::Text(text)) => match Moment::parse(text) {
                Some(moment) => self.add_moment(line, text, &moment),
                None if is_placeholder(text) => self.placeholders.add(line, text),
                None => self.words.add(line, text),
            },
            (None, _) => {}
        }
    }

    fn add_amount(&mut self, line: u64, cell: Cell<'_>, amount: Amount) {
        self.numbers.add(line, cell);
        for mark in Mark::ALL {
            match amount.under(mark) {
                Some(number) => {
                    self.has_fraction[mark as usize] |= matches!(number, Number::Real(_));
                    self.sums[mark as usize] += number.as_f64();
                }
                None => self.against_mark[mark as usize].add(line, cell),
            }
        }
        if amount.is_ambiguous() {
            self.ambiguous_numbers.add(line, cell);
            self.has_ambiguous_comma |= matches!(cell, Cell::Text(text) if text.contains(','));
        }
        if amount.unit.is_some_and(|unit| *self.unit.get_or_insert(unit) != unit) {
            self.other_units.add(line, cell);
        }
    }

    fn add_moment(&mut self, line: u64, text: &str, moment: &Moment<'_>) {
        self.dates.add(line, text);
        if is_standard(text) {
            return;
        }
        self.respelt_dates.add(line, text);
        self.has_offset |= moment.has_offset();
        if moment.days.is_ambiguous() {
            self.ambiguous_dates.add(line, text);
        }
        for order in Order::ALL.into_iter().filter(|&order| moment.days.under(order).is_none()) {
            self.against_order[order as usize].add(line, text);
        }
    }

    /// Whether `cell` is the sum of the values so far, give or take their rounding.
    pub(crate) fn adds_up_to(&self, cell: Cell<'_>) -> bool {
        let Some(Numeral::Amount(amount)) = numeral(cell) else { return false };
        let agrees = |mark: Mark| {
            let sum = self.sums[mark as usize];
            amount.under(mark).is_some_and(|it| (it.as_f64() - sum).abs() <= sum.abs() * 1e-4)
        };
        self.numbers.is_seen() && Mark::ALL.into_iter().any(agrees)
    }

    pub(crate) fn is_empty(&self) -> bool {
        let sorts = [&self.numbers, &self.dates, &self.words, &self.codes, &self.placeholders];
        !sorts.into_iter().any(Sighting::is_seen)
    }

    fn is_numeric(&self) -> bool {
        !self.codes.is_seen() && self.numbers.count > self.words.count + self.dates.count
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
            let mut verdict = Verdict::new(Kind::Text);
            if self.codes.is_seen() && !self.words.is_seen() {
                verdict.notes.push(format!("codes, kept as text for {}", self.codes));
            }
            return verdict;
        };
        match judged {
            Ok(mut verdict) => {
                if self.placeholders.is_seen() {
                    verdict.notes.push(format!("NULL for {}", self.placeholders));
                }
                verdict
            }
            Err(doubt) => Verdict {
                warning: Some(format!("is kept as text, since {doubt}")),
                ..Verdict::new(Kind::Text)
            },
        }
    }

    fn as_numbers(&self, custom: Custom) -> Result<Verdict, String> {
        let [against_point, against_comma] = &self.against_mark;
        if against_point.is_seen() && against_comma.is_seen() {
            return Err(format!(
                "it mixes decimal commas ({against_point}) with decimal points ({against_comma})"
            ));
        }
        if let Some(unit) = self.unit.filter(|_| self.other_units.is_seen()) {
            return Err(format!("it mixes {unit} with another unit ({})", self.other_units));
        }
        let ambiguous = &self.ambiguous_numbers;
        let is_plain =
            !ambiguous.is_seen() || (custom.has_decimal_points && !self.has_ambiguous_comma);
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
        verdict.warning = strays.map(|strays| format!("has text among its numbers: {strays}"));
        if mark == Mark::Comma && (against_point.is_seen() || ambiguous.is_seen()) {
            verdict.notes.push("read with a decimal comma".into());
        } else if ambiguous.is_seen() {
            verdict.notes.push("read with a decimal point".into());
        }
        verdict.notes.extend(self.unit.map(|unit| format!("in {unit}")));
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
        let strays = [&self.words, &self.numbers, &self.codes].into_iter().find(|it| it.is_seen());
        verdict.warning = strays.map(|strays| format!("has other text among its dates: {strays}"));
        Ok(verdict)
    }
}

impl Verdict {
    fn new(kind: Kind) -> Self {
        Self { kind, notes: Vec::new(), warning: None }
    }
}

impl Kind {
    pub(crate) fn declared(self) -> &'static str {
        match self {
            Self::Text | Self::Date(_) => "TEXT",
            Self::Integer(_) => "INTEGER",
            Self::Real(_) => "REAL",
            Self::Mixed(_) => "NUMERIC",
        }
    }

    /// `spare` is room for a new spelling.
    pub(crate) fn stored<'a>(self, cell: Cell<'a>, spare: &'a mut String) -> ValueRef<'a> {
        spare.clear();
        let converted = match (self, cell) {
            (_, Cell::Empty) => return ValueRef::Null,
            (Self::Text, Cell::Text(text)) => return text.into(),
            (Self::Date(_), Cell::Text(text)) if is_standard(text) => return text.into(),
            (Self::Integer(mark) | Self::Real(mark) | Self::Mixed(mark), _) => {
                match numeral(cell) {
                    Some(Numeral::Amount(amount)) => amount.under(mark),
                    _ => None,
                }
            }
            (Self::Date(order), Cell::Text(text)) => match Moment::parse(text) {
                Some(moment) if moment.spell(order, spare).is_some() => {
                    return spare.as_str().into();
                }
                _ => None,
            },
            _ => None,
        };
        match (converted, cell) {
            (Some(Number::Integer(value)), _) => ValueRef::Integer(value),
            (Some(Number::Real(value)), _) => ValueRef::Real(value),
            (None, Cell::Text(text)) if is_placeholder(text) => ValueRef::Null,
            (None, _) => {
                _ = write!(spare, "{cell}");
                spare.as_str().into()
            }
        }
    }
}

pub(crate) fn numeral(cell: Cell<'_>) -> Option<Numeral> {
    match cell {
        Cell::Empty => None,
        Cell::Integer(value) => Some(Numeral::Amount(Amount::plain(Number::Integer(value)))),
        Cell::Real(value) => Some(Numeral::Amount(Amount::plain(Number::Real(value)))),
        Cell::Text(text) => number::parse(text),
    }
}

fn is_placeholder(text: &str) -> bool {
    let is_error = text.starts_with('#') && (text.ends_with(['!', '?']) || text == "#N/A");
    is_error || PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
