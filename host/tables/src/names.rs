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
