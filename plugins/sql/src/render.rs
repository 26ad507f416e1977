//! Rows as text: a page of them for a model, and all of them or an error for a tool.

use mortise_sdk::sql::{Rows, Value};
use mortise_sdk::{Output, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, json};

const MAX_VALUE_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Jsonl,
    Tsv,
}

pub fn whole(Rows { columns, rows, truncated }: &Rows, format: Option<Format>) -> Result<String> {
    ensure!(
        !truncated,
        "the query gives more than one result can hold, which is {} of these rows. Aggregate, select less, or page with LIMIT and OFFSET.",
        rows.len()
    );
    let mut text = Text::new(columns, format)?;
    for row in rows {
        text.push(&text.line(row));
        ensure!(
            text.rows.len() <= Output::WHOLE_BYTES,
            "the result is over 32 MiB. Aggregate, select less, or page with LIMIT and OFFSET."
        );
    }
    Ok(text.finish(&[], &[]))
}

pub fn page(
    Rows { columns, rows, mut truncated }: Rows,
    warnings: &[String],
    format: Option<Format>,
) -> Result<String> {
    let mut text = Text::new(&columns, format)?;
    let mut has_cut_values = false;
    for mut row in rows {
        for value in &mut row {
            has_cut_values |= cut(value);
        }
        let line = text.line(&row);
        if text.rows.len() + line.len() >= Output::PAGE_BYTES {
            truncated = true;
            break;
        }
        text.push(&line);
    }
    let mut notes = Vec::new();
    if truncated {
        notes.push(format!(
            "Only the first {} rows are shown. Aggregate, select less, or page with LIMIT and OFFSET.",
            text.count
        ));
    }
    if has_cut_values {
        notes.push("Values that end in … are cut at 8 KiB; substr gives the rest.".into());
    }
    Ok(text.finish(&notes, warnings))
}

/// Says whether the value was too long.
fn cut(value: &mut Value) -> bool {
    let text = value.to_string();
    let is_long = text.len() > MAX_VALUE_BYTES;
    if is_long {
        *value = Value::Text(format!("{}…", &text[..text.floor_char_boundary(MAX_VALUE_BYTES)]));
    }
    is_long
}

struct Text<'a> {
    columns: &'a [String],
    format: Option<Format>,
    /// Each is followed by its separator.
    rows: String,
    count: usize,
}

impl<'a> Text<'a> {
    fn new(columns: &'a [String], format: Option<Format>) -> Result<Self> {
        let repeated = columns.iter().enumerate().find(|(at, name)| columns[..*at].contains(name));
        if let (Some(Format::Jsonl), Some((_, name))) = (format, repeated) {
            bail!("two columns are called {name}, and jsonl would lose one. Rename one with AS.");
        }
        Ok(Self { columns, format, rows: String::new(), count: 0 })
    }

    fn line(&self, row: &[Value]) -> String {
        match self.format {
            None => json!(row).to_string(),
            Some(Format::Jsonl) => {
                let values = row.iter().map(|value| json!(value));
                let object: Map<_, _> = self.columns.iter().cloned().zip(values).collect();
                serde_json::Value::from(object).to_string()
            }
            Some(Format::Tsv) => row.iter().map(field).collect::<Vec<_>>().join("\t"),
        }
    }

    fn push(&mut self, line: &str) {
        self.rows.extend([line, if self.format.is_none() { "," } else { "\n" }]);
        self.count += 1;
    }

    /// By default cuts and warnings are stated inside the JSON, so that it stays JSON.
    fn finish(self, cuts: &[String], warnings: &[String]) -> String {
        if self.format.is_some() {
            let notes = [cuts, warnings].concat().join(" ");
            return if notes.is_empty() { self.rows } else { format!("{}\n[{notes}]", self.rows) };
        }
        let rows = self.rows.strip_suffix(',').unwrap_or_default();
        let mut text = format!(r#"{{"columns":{},"rows":[{rows}]"#, json!(self.columns));
        if !cuts.is_empty() {
            text += &format!(r#","truncated":{}"#, json!(cuts.join(" ")));
        }
        if !warnings.is_empty() {
            text += &format!(r#","warnings":{}"#, json!(warnings));
        }
        text + "}"
    }
}

/// As in PostgreSQL's `COPY`, so that a value never breaks a row or is taken for NULL.
fn field(value: &Value) -> String {
    if *value == Value::Null {
        return r"\N".into();
    }
    let escapes = [('\\', r"\\"), ('\t', r"\t"), ('\n', r"\n"), ('\r', r"\r")];
    escapes
        .into_iter()
        .fold(value.to_string(), |text, (plain, escaped)| text.replace(plain, escaped))
}
