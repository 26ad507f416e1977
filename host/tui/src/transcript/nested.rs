//! The calls that a tool makes, in a few rows beneath its own however many there are.

use std::collections::BTreeMap;
use std::time::Duration;

use mortise::{Event, Receipt, ToolCall, ToolResult};

use super::call::{ROW_CHARACTERS, duration, fitted, headline, mark};
use crate::line::Line;
use crate::text::gist;
use crate::theme::{BAD, DIM};

/// Up to this many are listed. More are counted, and only their first failures listed.
const LISTED: usize = 6;
const LISTED_FAILURES: usize = 3;
const LISTED_RUNNING: usize = 4;
/// Ctrl+O lists this many of the first calls, and as many failures.
const KEPT: usize = 100;
const NAMED_TOOLS: usize = 8;

/// All the calls beneath one of the model's.
#[derive(Clone, Default)]
pub struct NestedCalls {
    counts: BTreeMap<String, u64>,
    total: u64,
    failed: usize,
    running: Vec<Entry>,
    /// In the order in which they started.
    kept: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    id: String,
    number: u64,
    depth: usize,
    headline: Line,
    time: Duration,
    error: Option<String>,
}

impl NestedCalls {
    /// All that a stored result tells of them.
    pub fn counted_in(receipt: &Receipt) -> Self {
        Self {
            counts: receipt.calls.clone(),
            total: receipt.calls.values().sum(),
            ..Self::default()
        }
    }

    /// Takes in the start or end of a call beneath `root`, and passes over any other event.
    pub fn observe(&mut self, root: &ToolCall, event: Event<'_>) {
        match event {
            Event::ToolExecutionStart(call) => {
                let parent = self.running.iter().find(|it| call.parent.as_ref() == Some(&it.id));
                match parent {
                    Some(parent) => self.start(call, parent.depth + 1),
                    None if call.parent.as_ref() == Some(&root.id) => self.start(call, 0),
                    None => {}
                }
            }
            Event::ToolExecutionEnd { call, result, duration } => self.end(call, result, duration),
            _ => {}
        }
    }

    fn start(&mut self, call: &ToolCall, depth: usize) {
        *self.counts.entry(call.name.clone()).or_default() += 1;
        self.total += 1;
        self.running.push(Entry {
            id: call.id.clone(),
            number: self.total,
            depth,
            headline: headline(call),
            time: Duration::ZERO,
            error: None,
        });
    }

    fn end(&mut self, call: &ToolCall, result: &ToolResult, time: Duration) {
        let Some(place) = self.running.iter().position(|it| it.id == call.id) else { return };
        let entry = self.running.remove(place);
        self.failed += usize::from(result.is_error);
        if entry.number <= KEPT as u64 || (result.is_error && self.failed <= KEPT) {
            let error = result.is_error.then(|| gist(&result.text(), ROW_CHARACTERS));
            let place = self.kept.partition_point(|it| it.number < entry.number);
            self.kept.insert(place, Entry { time, error, ..entry });
        }
    }

    /// `running_mark` stands before each call that has not ended.
    pub fn rows(&self, running_mark: &Line, width: usize) -> Vec<Line> {
        if self.total <= LISTED as u64 {
            return self.all_rows(running_mark, width);
        }
        let failures = self.kept.iter().filter(|it| it.error.is_some()).take(LISTED_FAILURES);
        let mut rows = vec![self.summary(width)];
        rows.extend(failures.flat_map(|entry| entry.rows(width)));
        let running = self.running.iter().take(LISTED_RUNNING);
        rows.extend(running.map(|entry| entry.row(running_mark, "", width)));
        rows
    }

    /// Every call that is kept, and the count if that is not all of them.
    pub fn all_rows(&self, running_mark: &Line, width: usize) -> Vec<Line> {
        let ended = self.kept.iter().map(|it| (it.number, it.rows(width)));
        let running =
            self.running.iter().map(|it| (it.number, vec![it.row(running_mark, "", width)]));
        let listed: BTreeMap<_, _> = ended.chain(running).collect();
        let summary = (self.total > listed.len() as u64).then(|| self.summary(width));
        summary.into_iter().chain(listed.into_values().flatten()).collect()
    }

    /// The rows of a call that has ended, as plain text. There are none if it made no calls.
    pub fn lines(&self, root: &ToolCall, width: usize) -> Vec<String> {
        let heading = (self.total > 0).then(|| headline(root).clipped(width));
        heading.iter().chain(&self.rows(&mark(true), width)).map(Line::text).collect()
    }

    fn summary(&self, width: usize) -> Line {
        let plural = if self.total == 1 { "" } else { "s" };
        let mut line = branch(0).with(&format!("{} call{plural}", self.total), DIM);
        if self.failed > 0 {
            line = line.with(", ", DIM).with(&format!("{} failed", self.failed), BAD);
        }
        let named = self.counts.iter().take(NAMED_TOOLS);
        let mut tools: Vec<_> = named.map(|(name, n)| format!("{} ×{n}", gist(name, 64))).collect();
        tools.extend((self.counts.len() > NAMED_TOOLS).then(|| "…".into()));
        line.with(&format!(": {}", tools.join(", ")), DIM).clipped(width)
    }
}

impl Entry {
    fn rows(&self, width: usize) -> Vec<Line> {
        let row = self.row(&mark(self.error.is_some()), &duration(self.time), width);
        let gap = Line::blank(2 * self.depth + 2);
        let error = self.error.iter().filter(|text| !text.is_empty());
        let error = error.map(|text| Line::new("│ ", DIM).then(&gap).with(text, BAD).indented());
        [row].into_iter().chain(error.map(|row| row.clipped(width))).collect()
    }

    fn row(&self, mark: &Line, facts: &str, width: usize) -> Line {
        fitted(branch(self.depth).then(mark).then(&self.headline), facts, width)
    }
}

/// A call's output starts with `│`, so none of it can pass for one of these rows.
fn branch(depth: usize) -> Line {
    Line::new(&format!("├{} ", "──".repeat(depth)), DIM).indented()
}
