//! Joins placed letters. A PDF has no words of its own, and often no spaces.

use unicode_bidi::{BidiClass, bidi_class};
use unicode_normalization::UnicodeNormalization;

use super::letters::Letter;

// Distances are in ems.
const WORD_GAP: f64 = 0.14;
const COLUMN_GAP: f64 = 0.95;
const SAME_LINE: f64 = 0.5;
/// How far a superscript stands above its line.
const RAISED: std::ops::Range<f64> = 0.15..0.65;
/// How far a superscript stands from its neighbour.
const BESIDE: std::ops::Range<f64> = -0.2..0.4;
/// The type of a superscript or subscript is smaller than this.
const SMALL_TYPE: f64 = 0.9;

/// Letters that are close together on one line. It has the measures of a letter.
pub type Phrase = Letter;

/// Joins the letters that were drawn one after another.
pub fn phrases(letters: Vec<Letter>) -> Vec<Phrase> {
    let mut phrases: Vec<Phrase> = Vec::new();
    for mut letter in letters {
        // The line is turned round as a whole, which must leave a ligature as it was.
        if letter.text.contains(is_right_to_left) {
            letter.text = letter.text.nfkc().collect::<String>().chars().rev().collect();
        }
        let is_space = !letter.text.is_empty() && letter.text.trim().is_empty();
        let is_near = |phrase: &&mut Phrase| {
            (is_level(phrase, &letter) || is_raised(&letter, phrase) || is_raised(phrase, &letter))
                && (-1.0..COLUMN_GAP).contains(&gap(phrase, &letter))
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

/// Joins the phrases of one line, from the left, as far as the wide gaps between them.
pub fn cells(mut row: Vec<Phrase>) -> Vec<Phrase> {
    row.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut cells: Vec<Phrase> = Vec::new();
    for phrase in row {
        // One that is drawn over another is no part of its word.
        match cells.last_mut().filter(|cell| gap(cell, &phrase).abs() < COLUMN_GAP) {
            Some(cell) => extend(cell, &phrase),
            None => cells.push(phrase),
        }
    }
    cells
}

fn extend(phrase: &mut Phrase, letter: &Letter) {
    let gap = gap(phrase, letter);
    if gap > WORD_GAP && !letter.text.is_empty() {
        add_space(&mut phrase.text);
    }
    mark_small_type(phrase, letter);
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

/// Writes what goes before `next`, so that 19⁹⁹ is `19^99` and 101₂ is `101_2`, not other numbers.
fn mark_small_type(phrase: &mut Phrase, next: &Letter) {
    let Some(first) = next.text.chars().next() else { return };
    // Signs such as ® and † cannot be taken for a part of their neighbour.
    let needs_mark = |c: char| c.is_alphanumeric() || "+-−–(".contains(c);
    let is_beside = BESIDE.contains(&gap(phrase, next));
    let is_in_number = first.is_numeric() && phrase.text.ends_with(char::is_numeric);
    if is_raised(next, phrase) {
        if phrase.open_mark != Some('^') && is_beside && needs_mark(first) {
            phrase.text.push('^');
            phrase.open_mark = Some('^');
        }
    } else if is_smaller(next, phrase) {
        if phrase.open_mark != Some('_') && is_in_number {
            phrase.text.push('_');
            phrase.open_mark = Some('_');
        }
    } else if is_beside && is_raised(phrase, next) && phrase.text.starts_with(needs_mark) {
        // A footnote starts with its mark.
        phrase.text.insert(0, '^');
        add_space(&mut phrase.text);
    } else if phrase.open_mark.take().is_some() && first.is_alphanumeric() {
        add_space(&mut phrase.text);
    }
}

fn is_smaller(a: &Phrase, b: &Phrase) -> bool {
    a.size < SMALL_TYPE * b.size
}

fn is_raised(small: &Phrase, line: &Phrase) -> bool {
    is_smaller(small, line)
        && small.baseline < line.baseline
        && RAISED.contains(&distance(small, line))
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

pub fn is_right_to_left(c: char) -> bool {
    !c.is_ascii() && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

fn gap(before: &Phrase, after: &Phrase) -> f64 {
    (after.start - before.end) / before.size.max(after.size)
}

/// Between their lines.
pub fn distance(a: &Phrase, b: &Phrase) -> f64 {
    if a.direction != b.direction {
        return f64::INFINITY;
    }
    (a.baseline - b.baseline).abs() / a.size.max(b.size)
}

pub fn is_level(a: &Phrase, b: &Phrase) -> bool {
    distance(a, b) < SAME_LINE
}
