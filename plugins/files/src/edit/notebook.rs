//! Edits a notebook by the text of its cells, which is what `read` shows, or else by its JSON.

use std::collections::{BTreeMap, HashMap};

use mortise_sdk::tools::is_nested;
use mortise_sdk::{Result, bail, ensure};
use mortise_text::Document as Kind;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Edit, apply, locate, search};
use crate::document::Document;
use crate::encoding::Change;
use crate::line_breaks::Unified;
use crate::target::Target;

pub struct Notebook<'a> {
    document: &'a Document,
    sources: Vec<Source<'a>>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    #[serde(borrow)]
    source: &'a RawValue,
}

impl<'a> Notebook<'a> {
    /// `None` wherever `read` gives JSON: to a script, and for a notebook that is not valid.
    pub fn of(target: &Target, document: &'a Document) -> Option<Self> {
        if Kind::of(&target.path, &[]) != Some(Kind::Notebook) || is_nested() {
            return None;
        }
        let Stored { cells } = serde_json::from_slice(&document.text).ok()?;
        let sources = cells.iter().map(|cell| Source::new(cell.source)).collect::<Option<_>>()?;
        Some(Self { document, sources })
    }

    pub fn locate(&self, edits: &[Edit]) -> Result<Vec<Change>> {
        // Text with no quote or line break is in both, and then only newText shows which is meant.
        let is_escaped =
            |edit: &Edit| ["\\\"", "\\n\",\n"].iter().any(|it| edit.new_text.contains(it));
        if edits.iter().any(is_escaped)
            && let Ok(changes) = self.in_json(edits)
        {
            return Ok(changes);
        }
        let json = Unified::new(&self.document.text);
        let mut by_cell: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        let mut has_json_edit = false;
        for (index, edit) in edits.iter().enumerate() {
            let old = edit.old_text.replace("\r\n", "\n");
            if old.is_empty() {
                return self.in_json(edits);
            }
            let cells: Vec<_> = (self.sources.iter().enumerate())
                .flat_map(|(cell, source)| vec![cell; search::places(&source.shown, &old).len()])
                .collect();
            match cells[..] {
                [cell] => by_cell.entry(cell).or_default().push(index),
                [] if !search::places(&json, &old).is_empty() => has_json_edit = true,
                [] => bail!(
                    "edits[{index}].oldText is in no cell's source. Copy it from within one cell, without the [Cell] line, output or shortened data. To change those, or to add a cell, copy from the notebook's JSON, which grep shows."
                ),
                _ => {
                    let error = search::ambiguous("in cells", cells.iter().map(|cell| cell + 1));
                    return Err(error.context(format!("edits[{index}].oldText")));
                }
            }
        }
        if has_json_edit {
            ensure!(
                by_cell.is_empty(),
                "some edits are of cells' text and some of the notebook's JSON. Make them in two calls."
            );
            return self.in_json(edits);
        }
        let change = |(cell, indices): (usize, Vec<usize>)| {
            let source = &self.sources[cell];
            let edited = source.edited(indices.into_iter().map(|index| (index, &edits[index])))?;
            let start = source.json.as_ptr().addr() - self.document.text.as_ptr().addr();
            Ok((start..start + source.json.len(), edited.into_bytes()))
        };
        by_cell.into_iter().map(change).collect()
    }

    fn in_json(&self, edits: &[Edit]) -> Result<Vec<Change>> {
        let changes = locate(self.document, edits.iter().enumerate())?;
        if let Err(error) =
            serde_json::from_slice::<IgnoredAny>(&apply(&self.document.text, &changes)?)
        {
            bail!(
                "oldText is outside the cells' sources, so newText goes into the notebook's JSON, which would not be valid: {error}. Escape it as JSON, and check its commas."
            );
        }
        Ok(changes)
    }
}

/// A cell's text, which is stored as one string or as a list of lines.
struct Source<'a> {
    json: &'a str,
    /// Each string's text and JSON.
    strings: Vec<(String, &'a str)>,
    /// It ends in a line break, as `read` shows it.
    text: Document,
    has_added_break: bool,
    shown: Unified,
}

impl<'a> Source<'a> {
    fn new(stored: &'a RawValue) -> Option<Self> {
        let json = stored.get();
        let strings: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_else(|_| vec![stored]);
        let strings: Vec<(String, &str)> = (strings.into_iter())
            .map(|it| Some((serde_json::from_str(it.get()).ok()?, it.get())))
            .collect::<Option<_>>()?;
        let mut text: Vec<u8> = strings.iter().flat_map(|(text, _)| text.bytes()).collect();
        let has_added_break = text.last().is_some_and(|&last| last != b'\n');
        text.extend(has_added_break.then_some(b'\n'));
        let shown = Unified::new(&text);
        let text = Document { text, ..Document::default() };
        Some(Self { json, strings, text, has_added_break, shown })
    }

    /// Its JSON after these edits, laid out as before. A line that stays keeps its own escapes.
    fn edited<'e>(&self, edits: impl Iterator<Item = (usize, &'e Edit)>) -> Result<String> {
        let text = String::from_utf8(apply(&self.text.text, &locate(&self.text, edits)?)?)?;
        let text = text.strip_suffix('\n').filter(|_| self.has_added_break).unwrap_or(&text);
        let kept: HashMap<_, _> =
            self.strings.iter().map(|(text, json)| (&**text, *json)).collect();
        let string = |text: &str| match kept.get(text) {
            Some(&json) => json.to_owned(),
            None => serde_json::Value::from(text).to_string(),
        };
        let Some(inside) = self.json.strip_prefix('[').and_then(|it| it.strip_suffix(']')) else {
            return Ok(string(text));
        };
        let before = &inside[..inside.len() - inside.trim_start().len()];
        let after = &inside[inside.trim_end().len()..];
        let lines: Vec<_> = text.split_inclusive('\n').map(string).collect();
        Ok(format!("[{before}{}{after}]", lines.join(&format!(",{before}"))))
    }
}
