//! Finds the one place that an edit means, or says what would find it.

use std::ops::Range;

use memchr::memmem;
use mortise_sdk::{Error, Result, anyhow, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use crate::line_breaks::Unified;

const MAX_PLACES_NAMED: usize = 10;
const MAX_QUOTED_LINES: usize = 20;
/// Comparing lines letter by letter is slow, so only this many are tried, and only short ones.
const MAX_LINES_COMPARED: usize = 20_000;
const MAX_LINE_COMPARED: usize = 300;

pub fn only_match(file: &Unified, old: &str, new: &str) -> Result<Range<usize>> {
    ensure!(!old.is_empty(), "it is empty. Quote the text next to the place, or use write.");
    let places = places(file, old);
    match &places[..] {
        [place] => Ok(place.clone()),
        [] => bail!("it is not in the file. {}", hint(file, old, new)),
        _ => Err(ambiguous("at lines", places.iter().map(|it| file.line_number(it.start)))),
    }
}

/// The first few places that have `old`, which is not empty.
pub fn places(file: &Unified, old: &str) -> Vec<Range<usize>> {
    // A model cannot see whether an accent was saved apart from its letter.
    let is_found = |form: &str| memmem::find(&file.text, form.as_bytes()).is_some();
    let other_form = (!old.is_ascii() && !is_found(old))
        .then(|| {
            [old.nfd().collect::<String>(), old.nfc().collect()].into_iter().find(|it| is_found(it))
        })
        .flatten();
    let old = other_form.as_deref().unwrap_or(old);
    let finder = memmem::Finder::new(old);
    // From the next byte rather than the match's end, since matches can overlap.
    let after = |&at: &usize| finder.find(&file.text[at + 1..]).map(|next| at + 1 + next);
    let starts = std::iter::successors(finder.find(&file.text), after);
    starts.take(MAX_PLACES_NAMED + 1).map(|start| start..start + old.len()).collect()
}

pub fn ambiguous(unit: &str, mut numbers: impl Iterator<Item = usize>) -> Error {
    let named: Vec<_> = numbers.by_ref().take(MAX_PLACES_NAMED).map(|it| it.to_string()).collect();
    let more = if numbers.next().is_some() { " and more" } else { "" };
    anyhow!(
        "it matches {unit} {}{more}. Add the text around it until it matches once.",
        named.join(", ")
    )
}

fn hint(file: &Unified, old: &str, new: &str) -> String {
    let text = String::from_utf8_lossy(&file.text);
    let wanted: Vec<_> = old.lines().map(str::trim).collect();
    let applied = Some(new)
        .filter(|new| new.trim().len() > 8)
        .and_then(|new| memmem::find(&file.text, new.as_bytes()));
    let applied = applied
        .map(|at| format!("newText is already at line {}. ", file.line_number(at)))
        .unwrap_or_default();
    let Some(start) = closest(&text, &wanted) else {
        return format!("{applied}Read the file, and copy the text exactly.");
    };
    let quoted = text.lines().skip(start).take(wanted.len().min(MAX_QUOTED_LINES));
    let quoted: String = quoted.map(|line| format!("\n{line:.500}")).collect();
    format!(
        "{applied}The closest text is at line {}; copy it exactly, with its whitespace:{quoted}",
        start + 1
    )
}

/// The line at which `wanted` best lines up with the text.
fn closest(text: &str, wanted: &[&str]) -> Option<usize> {
    // Its longest line is the likeliest to be found in one place only.
    let (above, &anchor) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.len())
        .filter(|(_, line)| !line.is_empty())?;
    let lines = || text.lines().map(str::trim);
    let position = lines().position(|line| line.contains(anchor)).or_else(|| {
        let short: Vec<_> = lines()
            .filter(|line| line.len() <= MAX_LINE_COMPARED)
            .take(MAX_LINES_COMPARED)
            .collect();
        let &best = similar::get_close_matches(
            &anchor[..anchor.floor_char_boundary(MAX_LINE_COMPARED)],
            &short,
            1,
            0.7,
        )
        .first()?;
        lines().position(|line| line == best)
    });
    Some(position?.saturating_sub(above))
}
