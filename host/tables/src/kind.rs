//! The type of a column, and how a cell is stored under it.

use std::fmt::Write;

use days::Order;
use rusqlite::types::ValueRef;

use crate::column::numeral;
use crate::moment::{Moment, is_standard};
use crate::number::{Mark, Number, Numeral};
use crate::row::Cell;

/// What stands for a missing number or date, beside a spreadsheet's errors.
const PLACEHOLDERS: &[&str] = &["-", "--", "–", "—", "n/a", "na", "nan", "null", "none", "\\N"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Integer(Mark),
    Real(Mark),
    /// Numbers, with some text among them.
    Mixed(Mark),
    Date(Order),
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

pub(crate) fn is_placeholder(text: &str) -> bool {
    let is_error = text.starts_with('#') && (text.ends_with(['!', '?']) || text == "#N/A");
    is_error || PLACEHOLDERS.iter().any(|word| word.eq_ignore_ascii_case(text))
}
