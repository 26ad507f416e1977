//! A call's live output, which stands in for its result if it is stopped before it has one.

use std::collections::VecDeque;

use mortise_core::ToolResult;
use mortise_text::terminal;
use parking_lot::Mutex;
use serde_json::{Value, json};

/// Far more than is shown, since the frames of a progress bar come to one line.
const KEPT_BYTES: usize = 1 << 20;
const MAX_SHOWN_BYTES: usize = 50 << 10;
const MAX_SHOWN_LINES: usize = 2000;

#[derive(Default)]
pub(super) struct Partial(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl Partial {
    pub(super) fn add(&self, text: &str) {
        let mut kept = self.0.lock();
        kept.bytes.extend(text.as_bytes());
        let excess = kept.bytes.len().saturating_sub(KEPT_BYTES);
        kept.bytes.drain(..excess);
        kept.is_cut |= excess > 0;
    }

    /// The end of the output and then `cause`, with details that say so. `None` with no output.
    pub(super) fn ending_in(&self, cause: &str) -> Option<(String, Value)> {
        let Kept { bytes, is_cut } = std::mem::take(&mut *self.0.lock());
        let bytes = Vec::from(bytes);
        let text = terminal::render(&bytes[terminal::cut_character_length(&bytes)..]);
        let text = text.trim_end();
        let by_bytes = text.ceil_char_boundary(text.len().saturating_sub(MAX_SHOWN_BYTES));
        let by_lines = text.rmatch_indices('\n').nth(MAX_SHOWN_LINES - 1).map(|(at, _)| at + 1);
        let start = by_bytes.max(by_lines.unwrap_or(0));
        let cut = if is_cut || start > 0 { "[The start of the output is left out.]\n" } else { "" };
        let whole = format!("{cut}{}\n\n{cause}", &text[start..]);
        (!text.is_empty()).then(|| (whole, json!({ "isPartial": true })))
    }

    pub(super) fn result(&self, cause: &str) -> Option<ToolResult> {
        let (text, details) = self.ending_in(cause)?;
        Some(ToolResult { details, ..ToolResult::error(text) })
    }
}
