//! A tool call: one line, and beneath it a little of its output or its diff.

use std::time::{Duration, Instant};

use anstyle::Style;
use mortise::{Content, ToolCall, ToolResult};
use mortise_text::terminal;
use serde_json::Value;

use super::{NestedCalls, receipt};
use crate::line::{Break, GUTTER, Line, marked};
use crate::text::{gist, shortened};
use crate::theme::{ACCENT, BAD, BOLD, CAUTION, DIM, GOOD, PLAIN};

const OUTPUT_LINES: usize = 4;
const ERROR_LINES: usize = 10;
const DIFF_LINES: usize = 40;
const FIGURE_LINES: usize = 64;
const DENIALS: usize = 5;
/// Of a running call's output, only the end is kept.
const TAIL_BYTES: usize = 8 << 10;
/// More than fits on any row.
pub(super) const ROW_CHARACTERS: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Brief,
    /// All of the result.
    Output,
    /// All of the arguments too.
    Whole,
}

pub struct Running {
    pub call: ToolCall,
    pub nested: NestedCalls,
    since: Instant,
    tail: String,
}

impl Running {
    pub fn new(call: &ToolCall) -> Self {
        Self {
            call: call.clone(),
            nested: NestedCalls::default(),
            since: Instant::now(),
            tail: String::new(),
        }
    }

    pub fn add_output(&mut self, text: &str) {
        self.tail += text;
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len() - TAIL_BYTES));
        }
    }

    pub fn rows(&self, spinner: &Line, width: usize) -> Vec<Line> {
        let facts = format!("{} s · Esc stops", self.since.elapsed().as_secs());
        let shown = terminal::render(self.tail.as_bytes());
        let lines = shown.lines().rev().take(OUTPUT_LINES);
        let mut rows: Vec<_> = lines.map(|line| brief_row(line, DIM, width)).collect();
        rows.extend(self.nested.rows(spinner, width).into_iter().rev());
        rows.push(fitted(spinner.clone().then(&headline(&self.call)), &facts, width));
        rows.reverse();
        rows
    }
}

pub(super) fn headline(call: &ToolCall) -> Line {
    let subject = mortise::wording::subject(call);
    let mut line = Line::new(&gist(&call.name, ROW_CHARACTERS), BOLD);
    if let Some((_, text)) = subject {
        line.push(&format!(" {}", gist(text, ROW_CHARACTERS)), PLAIN);
    }
    for (name, value) in &call.arguments {
        let value = match value {
            _ if subject.is_some_and(|(subject, _)| subject == name) => continue,
            Value::String(text) if !text.contains('\n') => gist(text, ROW_CHARACTERS),
            Value::Bool(_) | Value::Number(_) => value.to_string(),
            _ => continue,
        };
        line.push(&format!(" {name}={value}"), DIM);
    }
    line
}

pub fn finished(
    call: &ToolCall,
    result: &ToolResult,
    nested: &NestedCalls,
    time: Option<Duration>,
    extent: Extent,
    width: usize,
) -> Vec<Line> {
    let exit_code = result.details["exitCode"].as_i64();
    let mut facts: Vec<_> = time.map(duration).into_iter().collect();
    facts.extend(exit_code.filter(|&code| code != 0).map(|code| format!("exit {code}")));
    // The headline's end is cut to fit, which must not hide a deletion.
    let mut changes = Some(receipt::changes(&result.receipt)).filter(|it| !it.is_empty());
    facts.extend(changes.take_if(|it| Line::new(it, PLAIN).width() <= width / 4));
    facts.extend(receipt::summary(&result.receipt));
    let mut rows =
        vec![fitted(mark(result.is_error).then(&headline(call)), &facts.join(" · "), width)];

    let paragraph = |text: &str, style| marked(&Line::blank(GUTTER), text, style, width);
    if extent == Extent::Whole {
        rows.extend(paragraph(&format!("{:#}", Value::from(call.arguments.clone())), PLAIN));
        rows.extend(paragraph(&receipt::in_full(&result.receipt), ACCENT));
    } else {
        rows.extend(changes.iter().flat_map(|changes| paragraph(changes, ACCENT)));
    }
    // A call that has not ended by now was stopped with its parent.
    rows.extend(match extent {
        Extent::Brief => nested.rows(&mark(true), width),
        _ => nested.all_rows(&mark(true), width),
    });
    let text = output(result);
    let diff = result.details["diff"].as_str().filter(|diff| !diff.is_empty());
    let (lines, limit) = match diff {
        Some(diff) => (diff_lines(diff), DIFF_LINES),
        None if result.details["isFigure"] == true => {
            (text.lines().map(|line| (line, PLAIN)).collect(), FIGURE_LINES)
        }
        None => {
            let style = if extent == Extent::Brief { DIM } else { PLAIN };
            let limit = if result.is_error { ERROR_LINES } else { OUTPUT_LINES };
            (text.trim_end().lines().map(|line| (line, style)).collect(), limit)
        }
    };
    let hidden = if extent == Extent::Brief { lines.len().saturating_sub(limit) } else { 0 };
    // How a command went is at the end of what it printed.
    let is_command = exit_code.is_some() || result.details["isPartial"] == true;
    let skipped = if is_command { hidden } else { 0 };
    let is_wrapped = extent != Extent::Brief || diff.is_some() || result.is_error;
    let body = lines.iter().skip(skipped).take(lines.len() - hidden).flat_map(|&(line, style)| {
        if !is_wrapped {
            return vec![brief_row(line, style, width)];
        }
        let line = if extent == Extent::Brief { &shortened(line, ROW_CHARACTERS) } else { line };
        let at = if diff.is_some() { Break::Anywhere } else { Break::AtWords };
        bar().with(line, style).wrapped(width, &bar(), at)
    });
    let more = format!("… {hidden} more line{} (Ctrl+O)", if hidden == 1 { "" } else { "s" });
    let mut more = (hidden > 0).then(|| brief_row(&more, DIM, width));
    rows.extend(more.take_if(|_| skipped > 0));
    rows.extend(body.chain(more));

    // The model may not pass a denial on, and only the user can lift it.
    let denials = result.receipt.denials.iter().map(ToString::to_string);
    let denials: Vec<_> =
        denials.filter(|denial| !result.is_error || hidden > 0 || !text.contains(denial)).collect();
    let shown = if extent == Extent::Brief { DENIALS } else { denials.len() };
    rows.extend(denials.iter().take(shown).flat_map(|denial| paragraph(denial, CAUTION)));
    if denials.len() > shown {
        rows.extend(paragraph(
            &format!("… {} more denied (Ctrl+O)", denials.len() - shown),
            CAUTION,
        ));
    }
    rows
}

pub(super) fn mark(is_error: bool) -> Line {
    if is_error { Line::new("✗ ", BAD) } else { Line::new("● ", GOOD) }
}

fn output(result: &ToolResult) -> String {
    let blocks = result.content.iter().map(|block| match block {
        Content::Text { text } => text.clone(),
        Content::Image { mime_type, .. } => format!("[{mime_type}]"),
    });
    blocks.collect::<Vec<_>>().join("\n")
}

fn diff_lines(diff: &str) -> Vec<(&str, Style)> {
    let lines =
        diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ "));
    let style = |line: &str| match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => ACCENT,
        _ => DIM,
    };
    lines.map(|line| (line, style(line))).collect()
}

/// The headline gives way to the facts, as far as half of the row.
pub(super) fn fitted(headline: Line, facts: &str, width: usize) -> Line {
    let facts = Line::new(format!("  {facts}").trim_end(), DIM);
    headline.clipped(width - facts.width().min(width / 2)).then(&facts).clipped(width)
}

fn bar() -> Line {
    Line::new("│ ", DIM).indented()
}

fn brief_row(line: &str, style: Style, width: usize) -> Line {
    bar().with(&shortened(line, ROW_CHARACTERS), style).clipped(width)
}

pub(super) fn duration(time: Duration) -> String {
    match time.as_millis() {
        0..10 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        milliseconds @ 10..1000 => format!("{milliseconds} ms"),
        _ => format!("{:.1} s", time.as_secs_f64()),
    }
}
