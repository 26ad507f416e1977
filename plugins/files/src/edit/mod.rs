//! `edit`.

mod search;

use std::ops::Range;

use mortise_sdk::{Context, Output, Result, bail, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Document, change};
use crate::line_breaks::{Unified, keep_line_breaks};
use crate::target::Target;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Relative to the workspace, or absolute
    path: String,
    /// The replacements, in any order
    #[schemars(length(min = 1, max = 1000))]
    edits: Vec<Edit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Edit {
    /// Text that occurs once in the file, copied exactly
    old_text: String,
    /// What to put in its place
    new_text: String,
}

/// Replaces parts of a file. Each oldText is matched against the file as it is now, so edits must not overlap. All or nothing; every other byte stays, as do line endings. Up to 64 MiB. Example: {"path":"a.py","edits":[{"oldText":"x = 1","newText":"x = 2"}]}
#[tool(needs = ["write:*", "env:HOME"])]
fn edit(Args { path, edits }: Args) -> Result<Output> {
    let target = Target::to_write(&path)?;
    // Says that the file is missing, where a draft would speak of its directory.
    target.metadata()?;
    let details = change(&target, |draft| {
        let document = Document::open(&target)?;
        let text = apply(&document, &edits).with_context(|| format!("{target} was not changed"))?;
        document.save(&target, draft, &text)
    })?;
    let count = if edits.len() == 1 { "1 edit".into() } else { format!("{} edits", edits.len()) };
    Ok(Output::text(format!("Made {count} in {target}.")).with_details(&details))
}

fn apply(document: &Document, edits: &[Edit]) -> Result<Vec<u8>> {
    let (file, unified) = (&document.text, Unified::new(&document.text));
    let is_utf8 = document.is_utf8();
    let plain = |text: &str| {
        text.strip_prefix('\u{feff}')
            .filter(|_| document.is_marked())
            .unwrap_or(text)
            .replace("\r\n", "\n")
    };

    let mut places: Vec<(Range<usize>, String, usize)> = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let (old, new) = (plain(&edit.old_text), plain(&edit.new_text));
        ensure!(
            is_utf8 || (old.is_ascii() && new.is_ascii()),
            "it is not UTF-8, so edits[{index}] can hold only ASCII text. Edit around the other characters."
        );
        let place = search::only_match(&unified, &old, &new)
            .with_context(|| format!("edits[{index}].oldText"))?;
        places.push((unified.original_range(&place), new, index));
    }
    places.sort_by_key(|(range, ..)| range.start);
    if let Some([(_, _, a), (_, _, b)]) = places.array_windows().find(|[a, b]| a.0.end > b.0.start)
    {
        bail!("edits[{a}] and edits[{b}] overlap. Join them into one edit.");
    }

    let (mut text, mut copied) = (Vec::with_capacity(file.len()), 0);
    for (range, new, _) in places {
        text.extend_from_slice(&file[copied..range.start]);
        copied = range.end;
        text.extend(keep_line_breaks(file, range, &new));
    }
    text.extend_from_slice(&file[copied..]);
    ensure!(text != *file, "newText is the same as oldText.");
    Ok(text)
}
