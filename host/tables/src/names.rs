//! Names for tables and columns.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;

/// `Orders 2026-06` as `Orders_2026_06`, which a query needs no quotes for.
pub fn identifier(name: &str) -> String {
    let name: String = name.nfc().collect();
    let is_gap = |c: char| c.is_whitespace() || (c.is_ascii() && !c.is_ascii_alphanumeric());
    let words: Vec<_> = name.split(is_gap).filter(|word| !word.is_empty()).collect();
    match words[..] {
        [] => "data".into(),
        // SQLite keeps these names for itself.
        [first, ..] if first.eq_ignore_ascii_case("sqlite") => format!("_{}", words.join("_")),
        _ => words.join("_"),
    }
}

/// What a column's name says of the digits in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Purpose {
    #[default]
    Unknown,
    /// They tell things apart, and may well be counted up, as an order's number is.
    Key,
    /// They are never a quantity.
    Code,
}

impl Purpose {
    pub(crate) fn of(name: &str) -> Self {
        const CODES: &str =
            "sku msku ean gtin upc isbn asin mpn barcode zip zipcode postcode plz artikelnummer";
        const KEYS: &str =
            "id no nr number code ref item product article artikel part model version";
        let name = name.to_lowercase();
        let words: Vec<_> =
            name.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()).collect();
        let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
        match words[..] {
            // `Units per SKU`
            _ if words.iter().any(|word| is_in("per pro by of", word)) => Self::Unknown,
            [.., last] if is_in(CODES, last) => Self::Code,
            [.., code, last] if is_in(CODES, code) && is_in(KEYS, last) => Self::Code,
            [.., last] if is_in(KEYS, last) => Self::Key,
            _ => Self::Unknown,
        }
    }
}

pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// With one space for each run of spaces, line breaks and control characters.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Gives out each name once. To SQLite, ASCII letter case makes no difference.
#[derive(Default)]
pub(crate) struct Names(HashSet<String>);

impl Names {
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.0.insert(name.to_ascii_lowercase()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}
