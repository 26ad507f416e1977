//! Whether a row calls itself a total.

use crate::row::{Cell, Row};

const MAX_BYTES: usize = 80;

const WORDS: &str = "totals subtotals sum totali totalt totais suma somme soma razem ogółem toplam \
    celkem yhteensä összesen итог итого всего разом jumlah tổng";
/// These also end compounds, such as `Eindtotaal`.
const ENDINGS: [&str; 6] = ["total", "totale", "totaal", "summe", "summa", "gesamt"];
/// A spreadsheet labels its subtotals with these, which alone say little.
const RESULTS: [&str; 3] = ["result", "résultat", "ergebnis"];
const QUALIFIERS: &str =
    "grand sub sous general général geral generale complessivo końcowa genel общий";
/// From scripts that put no spaces between words.
const PARTS: &str = "合计 总计 小计 汇总 合計 総計 總計 小計 集計 합계 소계 총계 รวม";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    None,
    /// `May Total`, but also `Total Gym`.
    Partly,
    /// `Grand Total:`
    Wholly,
}

impl Label {
    pub(super) fn of(row: &Row) -> Self {
        let labels = row.filled().map(|(_, cell)| match cell {
            Cell::Text(text) if text.len() <= MAX_BYTES => Self::of_text(&text.to_lowercase()),
            _ => Self::None,
        });
        labels.max().unwrap_or(Self::None)
    }

    fn of_text(text: &str) -> Self {
        let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
        let is_total = |word: &str| {
            is_in(WORDS, word)
                || is_in(PARTS, word)
                || word == "gesamtergebnis"
                || ENDINGS.iter().any(|ending| word.ends_with(ending))
        };
        let is_result = |word: &str| RESULTS.iter().any(|ending| word.ends_with(ending));
        let words = || text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        if words().any(is_total) {
            let is_all = words().all(|it| is_total(it) || is_result(it) || is_in(QUALIFIERS, it));
            return if is_all { Self::Wholly } else { Self::Partly };
        }
        let has_part = !text.is_ascii() && PARTS.split(' ').any(|part| text.contains(part));
        if has_part || words().any(is_result) { Self::Partly } else { Self::None }
    }
}
