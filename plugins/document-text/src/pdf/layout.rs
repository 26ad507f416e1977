//! From placed letters to lines. A PDF has no words or lines of its own, and often no spaces.
//!
//! A phrase is letters that were drawn one after another, close together on one line. Phrases are
//! put in rows from the top, so that a table or a form reads across however it was drawn. A page with
//! columns of prose keeps the order of its drawing instead, which is the order of its reading.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use super::letters::Letter;

// Distances are in ems.
const WORD_GAP: f64 = 0.14;
const COLUMN_GAP: f64 = 0.95;
/// A superscript is this near its line.
const SAME_LINE: f64 = 0.5;
const PARAGRAPH_GAP: f64 = 1.9;
const PROSE_WIDTH: f64 = 14.0;
/// So many lines of prose beside others make a page one of columns.
const COLUMN_LINES: usize = 5;

/// A phrase has the measures of a letter.
type Phrase = Letter;

pub fn text(letters: Vec<Letter>) -> String {
    let mut phrases = phrases(letters);
    if !has_columns(&phrases) {
        phrases
            .sort_by(|a, b| a.direction.cmp(&b.direction).then(a.baseline.total_cmp(&b.baseline)));
    }
    let mut text = String::new();
    let mut rest = &mut phrases[..];
    while let Some(first) = rest.first() {
        let count = rest.iter().take_while(|phrase| is_level(first, phrase)).count();
        let (row, below) = rest.split_at_mut(count.max(1));
        row.sort_by(|a, b| a.start.total_cmp(&b.start));
        text.push_str(&line(row));
        text.push('\n');
        if below.first().is_some_and(|next| distance(&row[0], next) > PARAGRAPH_GAP) {
            text.push('\n');
        }
        rest = below;
    }
    text
}

fn phrases(letters: Vec<Letter>) -> Vec<Phrase> {
    let mut phrases: Vec<Phrase> = Vec::new();
    for mut letter in letters {
        // The line is turned round as a whole, which must leave a ligature as it was.
        if letter.text.contains(is_right_to_left) {
            letter.text = letter.text.nfkc().collect::<String>().chars().rev().collect();
        }
        let is_space = !letter.text.is_empty() && letter.text.trim().is_empty();
        let is_near = |phrase: &&mut Phrase| {
            is_level(phrase, &letter) && (-1.0..COLUMN_GAP).contains(&gap(phrase, &letter))
        };
        match phrases.last_mut().filter(is_near) {
            Some(phrase) if is_space => {
                add_space(&mut phrase.text);
                phrase.end = letter.end;
            }
            Some(phrase) => extend(phrase, &letter),
            None if is_space => {}
            None => phrases.push(letter),
        }
    }
    phrases
}

fn extend(phrase: &mut Phrase, letter: &Letter) {
    let gap = gap(phrase, letter);
    if gap > WORD_GAP && !letter.text.is_empty() {
        add_space(&mut phrase.text);
    }
    // TeX draws an accent, and then steps back to draw its letter.
    let accent = phrase.text.chars().next_back().filter(|_| gap < -0.2).and_then(combining);
    if accent.is_some() {
        phrase.text.pop();
        phrase.text.extend(letter.text.replace('ı', "i").chars().chain(accent));
    } else {
        phrase.text.push_str(&letter.text);
    }
    phrase.end = phrase.end.max(letter.end);
    if letter.size > phrase.size {
        phrase.size = letter.size;
        phrase.baseline = letter.baseline;
    }
}

fn combining(accent: char) -> Option<char> {
    match accent {
        '`' => Some('\u{300}'),
        '^' | 'ˆ' => Some('\u{302}'),
        'ˇ' => Some('\u{30c}'),
        '¨' | '¯' | '´' | '¸' | '˘'..='˝' => accent.nfkd().last(),
        _ => None,
    }
}

fn add_space(text: &mut String) {
    if !text.ends_with(' ') {
        text.push(' ');
    }
}

fn has_columns(phrases: &[Phrase]) -> bool {
    let mut prose: Vec<_> =
        phrases.iter().filter(|it| it.end - it.start > PROSE_WIDTH * it.size).collect();
    prose.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let beside = (prose.array_windows())
        .filter(|[a, b]| distance(a, b) < 1.0 && (a.end < b.start || b.end < a.start));
    beside.count() >= COLUMN_LINES
}

fn line(row: &[Phrase]) -> String {
    let mut line = row[0].text.clone();
    for [before, phrase] in row.array_windows() {
        let gap = gap(before, phrase);
        // One that is drawn over another is no part of its word.
        if gap.abs() >= COLUMN_GAP {
            line.truncate(line.trim_end().len());
            line.push('\t');
        } else if gap > WORD_GAP {
            add_space(&mut line);
        }
        line.push_str(&phrase.text);
    }
    // Fonts name some glyphs by characters that nobody types: ligatures, and radicals for ideographs.
    let mut typed = String::new();
    for c in in_reading_order(line.trim_end()).chars() {
        match c {
            '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fb06}' => typed.extend(c.nfkc()),
            _ => typed.push(c),
        }
    }
    typed.nfc().collect()
}

/// Arabic and Hebrew are placed as they are seen. The reordering for display also undoes that.
fn in_reading_order(line: &str) -> String {
    let right_to_left = line.chars().filter(|&c| is_right_to_left(c)).count();
    if right_to_left == 0 {
        return line.into();
    }
    let letters = line.chars().filter(|c| c.is_alphabetic()).count();
    let level = if 2 * right_to_left > letters { Level::rtl() } else { Level::ltr() };
    ParagraphBidiInfo::new(line, Some(level)).reorder_line(0..line.len()).into_owned()
}

fn is_right_to_left(c: char) -> bool {
    !c.is_ascii() && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

fn gap(before: &Phrase, after: &Phrase) -> f64 {
    (after.start - before.end) / before.size.max(after.size)
}

/// Between their lines.
fn distance(a: &Phrase, b: &Phrase) -> f64 {
    if a.direction != b.direction {
        return f64::INFINITY;
    }
    (a.baseline - b.baseline).abs() / a.size.max(b.size)
}

fn is_level(a: &Phrase, b: &Phrase) -> bool {
    distance(a, b) < SAME_LINE
}
