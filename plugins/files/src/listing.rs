//! A result made of lines, which says so when it is cut. A tool that reads it gets all or an error.

use std::borrow::Cow;

use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, Result, ensure};

/// A model gets `default` results unless it asks for more, and a tool gets all.
pub fn limit_or(asked: Option<usize>, default: usize) -> usize {
    asked.unwrap_or_else(|| if is_nested() { usize::MAX } else { default })
}

/// Counts what one stretch of a search has found, to stop it once a listing could not show it all.
#[derive(Clone)]
pub struct Quota {
    limit: usize,
    max_bytes: usize,
    results: usize,
    bytes: usize,
}

impl Quota {
    pub fn new(limit: usize) -> Self {
        Self { limit, max_bytes: Output::max_bytes(), results: 0, bytes: 0 }
    }

    pub fn renew(&mut self) {
        self.results = 0;
        self.bytes = 0;
    }

    /// `bytes` must be no more than the listing will take for them.
    pub fn spend(&mut self, results: usize, bytes: usize) {
        self.results += results;
        self.bytes += bytes;
    }

    /// Only a result past the limit shows that something was left out.
    pub fn is_spent(&self) -> bool {
        self.results > self.limit || self.bytes > self.max_bytes
    }
}

pub struct Listing {
    text: String,
    notes: Vec<String>,
    max_bytes: usize,
    is_cut: bool,
}

impl Listing {
    pub fn new() -> Self {
        let max_bytes = Output::max_bytes();
        Self { text: String::new(), notes: Vec::new(), max_bytes, is_cut: false }
    }

    /// Adds a line if there is room. If there is none, notes the cut and returns false.
    pub fn push(&mut self, line: &str) -> bool {
        let fits = self.text.len() + line.len() < self.max_bytes;
        if fits {
            self.text.extend([line, "\n"]);
        } else {
            self.is_cut = true;
            self.note("Cut at 50 KiB. Narrow the path or the pattern to see the rest.".into());
        }
        fits
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn note_limit(&mut self, limit: usize, things: &str) {
        self.note(format!(
            "Stopped at {limit} {things}; there are more. Use limit={} or narrow the search.",
            limit.saturating_mul(2)
        ));
    }

    /// Notes a sample of `names`, if there are any.
    pub fn note_some(&mut self, heading: &str, names: &[String]) {
        const NAMED: usize = 20;
        if !names.is_empty() {
            let more = if names.len() > NAMED {
                format!(" and {} more", names.len() - NAMED)
            } else {
                String::new()
            };
            self.note(format!("{heading}: {}{more}", names[..names.len().min(NAMED)].join(", ")));
        }
    }

    pub fn finish(self, when_empty: &str) -> Result<Output> {
        if is_nested() {
            ensure!(!self.is_cut, "the result is over 32 MiB. Narrow the path or the pattern.");
            return Ok(Output::data(self.text, &self.notes));
        }
        let text = if self.text.is_empty() {
            when_empty
        } else {
            self.text.strip_suffix('\n').unwrap_or_default()
        };
        let notes: String = self.notes.iter().map(|note| format!("\n[{note}]")).collect();
        Ok(Output::text(if notes.is_empty() { text.into() } else { format!("{text}\n{notes}") }))
    }
}

/// A path that can be handed to another tool, and that stays on one line.
pub fn show(path: &str) -> Cow<'_, str> {
    let path = path.trim_start_matches("./");
    if path.contains(char::is_control) { format!("{path:?}").into() } else { path.into() }
}
