//! `{a,b}` and `{1..9}`, on the pieces of a word: single bytes, and whole quotes and expansions.

use bstr::ByteSlice;

use super::cursor::{Parsed, lacks};
use crate::Bytes;

const MAX_WORDS: usize = 2_000_000;
const MAX_BRACES: usize = 200;

pub fn expand(pieces: &[&[u8]]) -> Parsed<Vec<Bytes>> {
    let opens = || (0..pieces.len()).filter(|&at| pieces[at] == b"{");
    if opens().count() > MAX_BRACES {
        return lacks("a word with this many braces");
    }
    // `{}` is what `find` and `xargs` fill in, and starts nothing.
    for open in opens().filter(|&at| at > 0 || pieces.get(1) != Some(&&b"}"[..])) {
        let Some((middles, close)) = alternatives(pieces, open)? else { continue };
        let (start, ends) = (pieces[..open].concat(), expand(&pieces[close + 1..])?);
        check_count(middles.len().saturating_mul(ends.len()) as u64)?;
        let words = middles
            .iter()
            .flat_map(|middle| ends.iter().map(|end| [&start[..], middle, end].concat()));
        return Ok(words.collect());
    }
    Ok(vec![pieces.concat()])
}

fn check_count(count: u64) -> Parsed<()> {
    if count > MAX_WORDS as u64 { lacks("braces that give over two million words") } else { Ok(()) }
}

/// What the brace at `open` stands for, and where it closes.
fn alternatives(pieces: &[&[u8]], open: usize) -> Parsed<Option<(Vec<Bytes>, usize)>> {
    let (mut depth, mut cuts) = (0, vec![open]);
    for (at, &piece) in pieces.iter().enumerate().skip(open + 1) {
        match piece {
            b"{" => depth += 1,
            b"}" if depth > 0 => depth -= 1,
            b"," if depth == 0 => cuts.push(at),
            b"}" if cuts.len() == 1 => {
                if let Some(words) = sequence(&pieces[open + 1..at].concat())? {
                    return Ok(Some((words, at)));
                }
            }
            b"}" => {
                cuts.push(at);
                let mut words = Vec::new();
                for cut in cuts.windows(2) {
                    words.extend(expand(&pieces[cut[0] + 1..cut[1]])?);
                }
                return Ok(Some((words, at)));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn sequence(text: &[u8]) -> Parsed<Option<Vec<Bytes>>> {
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
        check_count(steps)?;
        let step = if from <= to { i128::from(step) } else { -i128::from(step) };
        Ok((0..=steps).map(move |index| i128::from(from) + i128::from(index) * step))
    };
    if let (Ok(from), Ok(to)) = (first.parse(), last.parse()) {
        let is_padded = |end: &str| matches!(end.trim_start_matches('-').as_bytes(), [b'0', _, ..]);
        let width =
            if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
        return Ok(Some(
            values(from, to)?.map(|value| format!("{value:0width$}").into()).collect(),
        ));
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
