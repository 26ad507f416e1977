//! `edit`.

mod notebook;
mod search;

use std::ops::Range;

use mortise_sdk::{Context, Output, Result, bail, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use self::notebook::Notebook;
use crate::document::{Document, change};
use crate::encoding::Change;
use crate::line_breaks::{Unified, keep_line_breaks};
use crate::target::Target;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Args {
    /// Relative or absolute
    path: String,
    /// In any order
    #[schemars(length(min = 1, max = 1000))]
    edits: Option<Vec<Edit>>,
    // The flat form of one edit, which models learnt from older tools. It is taken, and not taught.
    /// For a single edit
    old_text: Option<String>,
    /// For a single edit
    new_text: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Edit {
    /// Text that occurs once in the file, copied exactly
    old_text: String,
    /// Its replacement
    new_text: String,
}

/// Replaces parts of a file. Each oldText is matched against the file as it is now, so edits must not overlap. All or nothing. Example: {"path":"a.py","edits":[{"oldText":"x = 1","newText":"x = 2"}]}
#[tool(needs = ["write:*", "env:HOME"])]
fn edit(Args { path, edits, old_text, new_text }: Args) -> Result<Output> {
    let mut edits = edits.unwrap_or_default();
    match (old_text, new_text) {
        (Some(old_text), Some(new_text)) => edits.push(Edit { old_text, new_text }),
        (None, None) => {
            ensure!(!edits.is_empty(), "edits is missing. Give a list of oldText and newText.")
        }
        _ => bail!("oldText and newText go together. Give both, in edits."),
    }
    let target = Target::to_write(&path)?;
    // Says that the file is missing, where a draft would speak of its directory.
    target.metadata()?;
    let count = if edits.len() == 1 { "1 edit".into() } else { format!("{} edits", edits.len()) };
    let unchanged = || format!("{target} was not changed");
    change(&target, |draft| {
        let document = Document::open(&target)?;
        let changes = match Notebook::of(&target, &document) {
            Some(notebook) => notebook.locate(&edits),
            None => locate(&document, edits.iter().enumerate()),
        };
        let changes = changes.with_context(unchanged)?;
        let text = apply(&document.text, &changes).with_context(unchanged)?;
        let bytes = document.saved.encode(&document.text, &changes, &text);
        let bytes =
            bytes.map_err(|error| document.saved.explain(&error)).with_context(unchanged)?;
        let details = document.save(&target, draft, &text, &bytes)?;
        let said = format!("Made {count} in {target}.{}", document.saved.note());
        Ok(details.map(|details| Output::text(said).with_details(&details)))
    })
}

/// In the file's order, with its line breaks. Each edit comes with its index in the call.
fn locate<'a>(
    document: &Document,
    edits: impl Iterator<Item = (usize, &'a Edit)>,
) -> Result<Vec<Change>> {
    let (file, unified) = (&document.text, Unified::new(&document.text));
    let is_binary = file.contains(&0) && str::from_utf8(file).is_err();
    let plain = |text: &str| {
        text.strip_prefix('\u{feff}')
            .filter(|_| document.saved.is_marked())
            .unwrap_or(text)
            .replace("\r\n", "\n")
    };

    let mut places: Vec<(Range<usize>, String, usize)> = Vec::new();
    for (index, edit) in edits {
        let (old, new) = (plain(&edit.old_text), plain(&edit.new_text));
        ensure!(
            !is_binary || (old.is_ascii() && new.is_ascii()),
            "it is a binary file, so edits[{index}] can hold only ASCII text. Edit around the other characters."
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

    let changes = places.into_iter();
    Ok(changes
        .map(|(range, new, _)| (range.clone(), keep_line_breaks(file, range, &new)))
        .collect())
}

fn apply(file: &[u8], changes: &[Change]) -> Result<Vec<u8>> {
    let (mut text, mut copied) = (Vec::with_capacity(file.len()), 0);
    for (range, new) in changes {
        text.extend_from_slice(&file[copied..range.start]);
        text.extend_from_slice(new);
        copied = range.end;
    }
    text.extend_from_slice(&file[copied..]);
    ensure!(text != file, "newText is the same as oldText.");
    Ok(text)
}
