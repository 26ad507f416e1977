//! `{a,b}` and `{1..9}`, on the pieces of a word: single bytes, and whole quotes and expansions.

use bstr::ByteSlice;

use super::Budget;
use super::cursor::{Parsed, lacks};
use crate::Bytes;

const MAX_BRACES: usize = 200;
/// What each word takes from the budget, beyond its text.
const WORD_BYTES: usize = 24;

pub fn expand(pieces: &[&[u8]], budget: &Budget) -> Parsed<Vec<Bytes>> {
    let opens = || (0..pieces.len()).filter(|&at| pieces[at] == b"{");
    if opens().count() > MAX_BRACES {
        return lacks("a word with this many braces");
    }
    // `{}` is what `find` and `xargs` fill in, and starts nothing.
    for open in opens().filter(|&at| at > 0 || pieces.get(1) != Some(&&b"}"[..])) {
        let Some((middles, close)) = alternatives(pieces, open, budget)? else { continue };
        let (start, ends) = (pieces[..open].concat(), expand(&pieces[close + 1..], budget)?);
        let mut words = Vec::new();
        for middle in middles {
            for end in &ends {
                budget.spend(start.len() + middle.len() + end.len() + WORD_BYTES)?;
                words.push([&start[..], &middle, end].concat());
            }
        }
        return Ok(words);
    }
    Ok(vec![pieces.concat()])
}

/// What the brace at `open` stands for, and where it closes.
fn alternatives(
    pieces: &[&[u8]],
    open: usize,
    budget: &Budget,
) -> Parsed<Option<(Vec<Bytes>, usize)>> {
    budget.spend(pieces.len())?;
    let (mut depth, mut cuts) = (0, vec![open]);
    for (at, &piece) in pieces.iter().enumerate().skip(open + 1) {
        match piece {
            b"{" => depth += 1,
            b"}" if depth > 0 => depth -= 1,
            b"," if depth == 0 => cuts.push(at),
            b"}" if cuts.len() == 1 => {
                if let Some(words) = sequence(&pieces[open + 1..at].concat(), budget)? {
                    return Ok(Some((words, at)));
                }
            }
            b"}" => {
                cuts.push(at);
                let mut words = Vec::new();
                for cut in cuts.windows(2) {
                    words.extend(expand(&pieces[cut[0] + 1..cut[1]], budget)?);
                }
                return Ok(Some((words, at)));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn sequence(text: &[u8], budget: &Budget) -> Parsed<Option<Vec<Bytes>>> {
    budget.spend(text.len() * size_of::<&[u8]>())?;
    let text = text.to_str_lossy();
    let (first, last, step) = match text.split("..").collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] if let Ok(step) = step.parse::<i64>() => {
            (first, last, step.unsigned_abs().max(1))
        }
        _ => return Ok(None),
    };
    let values = |from: i64, to: i64| {
        let steps = from.abs_diff(to) / step;
        let each = first.len().max(last.len()) + WORD_BYTES;
        budget.spend(usize::try_from(steps).unwrap_or(usize::MAX).saturating_mul(each))?;
        let step = if from <= to { i128::from(step) } else { -i128::from(step) };
        Ok((0..=steps).map(move |index| (i128::from(from) + i128::from(index) * step) as i64))
    };
    if let (Ok(from), Ok(to)) = (first.parse(), last.parse()) {
        let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
        let width =
            if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
        return Ok(Some(values(from, to)?.map(|value| zero_padded(value, width)).collect()));
    }
    match (first.as_bytes(), last.as_bytes()) {
        (&[from], &[to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
            if from.is_ascii_lowercase() != to.is_ascii_lowercase() {
                return lacks("a range of letters in both cases");
            }
            Ok(Some(values(from.into(), to.into())?.map(|letter| vec![letter as u8]).collect()))
        }
        _ => Ok(None),
    }
}

/// `format!` takes no width above 65,535.
pub fn zero_padded(value: i64, width: usize) -> Bytes {
    let mut text = Bytes::from(value.to_string());
    let (sign, zeros) = (usize::from(value < 0), vec![b'0'; width.saturating_sub(text.len())]);
    text.splice(sign..sign, zeros);
    text
}
