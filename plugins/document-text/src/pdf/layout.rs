//! From phrases to lines.
//!
//! Phrases are put in rows from the top, so that a table or a form reads across however it was drawn.
//! A page with columns of prose keeps the order of its drawing instead, which is the order of its
//! reading.

use unicode_bidi::{Level, ParagraphBidiInfo};
use unicode_normalization::UnicodeNormalization;

use super::letters::Letter;
use super::phrase::{Phrase, cells, distance, is_level, is_right_to_left, phrases};
use super::table::{Row, Tables};

// Distances are in ems.
const PARAGRAPH_GAP: f64 = 1.9;
const PROSE_WIDTH: f64 = 14.0;
/// So many lines of prose beside others make a page one of columns.
const COLUMN_LINES: usize = 5;

pub fn text(letters: Vec<Letter>, tables: &mut Tables) -> String {
    let rows = rows(phrases(letters));
    let mut text = String::new();
    let mut done = 0;
    while done < rows.len() {
        let lines = tables.lines(&rows[done..]);
        // One direction for a whole table, or its rows would differ in their order of columns.
        let level = level(&lines);
        for line in &lines {
            text.push_str(as_typed(&in_reading_order(line, level)).trim_end());
            text.push('\n');
            let above = &rows[done][0];
            done += 1;
            if rows.get(done).is_some_and(|next| distance(above, &next[0]) > PARAGRAPH_GAP) {
                text.push('\n');
            }
        }
    }
    text
}

fn rows(mut phrases: Vec<Phrase>) -> Vec<Row> {
    if !has_columns(&phrases) {
        phrases
            .sort_by(|a, b| a.direction.cmp(&b.direction).then(a.baseline.total_cmp(&b.baseline)));
    }
    let mut rows: Vec<Row> = Vec::new();
    for phrase in phrases {
        match rows.last_mut().filter(|row| is_level(&row[0], &phrase)) {
            Some(row) => row.push(phrase),
            None => rows.push(vec![phrase]),
        }
    }
    rows.into_iter().map(cells).collect()
}

fn has_columns(phrases: &[Phrase]) -> bool {
    let mut prose: Vec<_> =
        phrases.iter().filter(|it| it.end - it.start > PROSE_WIDTH * it.size).collect();
    prose.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let beside = (prose.array_windows())
        .filter(|[a, b]| distance(a, b) < 1.0 && (a.end < b.start || b.end < a.start));
    beside.count() >= COLUMN_LINES
}

/// Fonts name some glyphs by characters that nobody types: ligatures, and radicals for ideographs.
fn as_typed(line: &str) -> String {
    let mut typed = String::new();
    for c in line.chars() {
        match c {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fb06}' => typed.extend(c.nfkc()),
            _ => typed.push(c),
        }
    }
    typed.nfc().collect()
}

/// The direction of most letters, if any are Arabic or Hebrew.
fn level(lines: &[String]) -> Option<Level> {
    let all = || lines.iter().flat_map(|line| line.chars());
    let right_to_left = all().filter(|&c| is_right_to_left(c)).count();
    (right_to_left > 0).then(|| {
        let letters = all().filter(|c| c.is_alphabetic()).count();
        if 2 * right_to_left > letters { Level::rtl() } else { Level::ltr() }
    })
}

/// Arabic and Hebrew are placed as they are seen. The reordering for display also undoes that.
fn in_reading_order(line: &str, level: Option<Level>) -> String {
    if level.is_none() || line.is_empty() {
        return line.into();
    }
    ParagraphBidiInfo::new(line, level).reorder_line(0..line.len()).into_owned()
}
