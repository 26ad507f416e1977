//! A Jupyter notebook as its cells and their output, with images named and not spelt out.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The forms of an output that can be read, best first.
const TEXT_TYPES: [&str; 4] = ["text/markdown", "text/plain", "text/latex", "text/html"];

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    #[serde(default)]
    source: Value,
    #[serde(default)]
    outputs: Vec<Output>,
}

#[derive(Deserialize)]
#[serde(tag = "output_type", rename_all = "snake_case")]
enum Output {
    Stream {
        text: Value,
    },
    #[serde(alias = "execute_result")]
    DisplayData {
        data: Map<String, Value>,
    },
    Error {
        ename: String,
        evalue: String,
        #[serde(default)]
        traceback: Vec<String>,
    },
    #[serde(other)]
    Unknown,
}

pub fn print(bytes: &[u8], out: &mut impl Write) -> Result<()> {
    let Notebook { cells } = serde_json::from_str(&mortise_text::decode(bytes).text)
        .context("it is not a PDF, a spreadsheet or a Jupyter notebook of format 4")?;
    if cells.is_empty() {
        writeln!(out, "[The notebook has no cells.]")?;
    }
    for (number, cell) in (1..).zip(&cells) {
        let gap = if number > 1 { "\n" } else { "" };
        writeln!(out, "{gap}[Cell {number} of {}: {}]", cells.len(), cell.cell_type)?;
        print_lines(&without_inline_data(&joined(&cell.source)), out)?;
        if !cell.outputs.is_empty() {
            writeln!(out, "[Output]")?;
        }
        for output in &cell.outputs {
            print_lines(&as_displayed(&output.text()), out)?;
        }
    }
    Ok(())
}

impl Output {
    fn text(&self) -> String {
        match self {
            Self::Stream { text } => joined(text),
            Self::Error { ename, evalue, traceback } if traceback.is_empty() => {
                format!("{ename}: {evalue}")
            }
            Self::Error { traceback, .. } => traceback.join("\n"),
            Self::DisplayData { data } => {
                let text = TEXT_TYPES.iter().find_map(|kind| data.get(*kind));
                let left_out = (data.keys())
                    .filter(|kind| text.is_none() || kind.starts_with("image/"))
                    .map(|kind| format!("[{kind}, not shown]"));
                let text = text.map(|text| without_inline_data(joined(text).trim_end()));
                text.into_iter().chain(left_out).collect::<Vec<_>>().join("\n")
            }
            Self::Unknown => String::new(),
        }
    }
}

/// A notebook holds text as one string, or as a list of lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        _ => text.as_str().unwrap_or_default().into(),
    }
}

/// Shortens each long `data:` URL, as of an image that was pasted into a cell.
fn without_inline_data(text: &str) -> String {
    const MARK: &str = ";base64,";
    const MAX_KEPT: usize = 200;
    let mut parts = text.split(MARK);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest =
            part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
        kept.extend(if part.len() - rest.len() > MAX_KEPT {
            [MARK, "…", rest]
        } else {
            [MARK, "", part]
        });
    }
    kept
}

/// As Jupyter shows it: without colour codes, and with the last frame of a progress bar.
fn as_displayed(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let first = parts.next().into_iter();
    let is_final = |c: char| ('@'..='~').contains(&c);
    let plain: String =
        first.chain(parts.map(|part| part.split_once(is_final).map_or("", |it| it.1))).collect();
    let frames = plain.lines().map(|line| line.rsplit('\r').find(|frame| !frame.is_empty()));
    frames.flat_map(|frame| [frame.unwrap_or_default(), "\n"]).collect()
}

fn print_lines(text: &str, out: &mut impl Write) -> io::Result<()> {
    text.lines().try_for_each(|line| writeln!(out, "{line}"))
}
