//! The status line: model, context used, tokens and cost. The plugins' items go beneath it.

use std::collections::BTreeMap;

use mortise::State;
use mortise::wording::count;

use crate::line::{GUTTER, Line};
use crate::text::gist;
use crate::theme::{CAUTION, DIM};

/// From here on, compaction is near.
const FULL_PERCENT: u64 = 80;

pub fn line(state: &State, width: usize) -> Line {
    let State { model, usage, context_tokens, .. } = state;
    let percent =
        model.context_window.map(|window| context_tokens.saturating_mul(100) / window.max(1));
    let context = match percent.zip(model.context_window) {
        Some((percent, window)) => format!("{percent}% of {}", count(window)),
        None => format!("context {}", count(*context_tokens)),
    };
    let cost = usage.cost.map(|cost| format!(" · ${:.3}", cost.total)).unwrap_or_default();
    let figures = Line::new(&context, if percent >= Some(FULL_PERCENT) { CAUTION } else { DIM })
        .with(&format!(" · ↑{} ↓{}{cost}", count(usage.prompt()), count(usage.output)), DIM);

    let thinking = state.thinking_level.map(|level| format!(" · thinking {}", level.name()));
    let room = width.saturating_sub(figures.width() + GUTTER).max(width / 3);
    let name = Line::new(&format!("{model}{}", thinking.unwrap_or_default()), DIM);
    let name = name.indented().clipped(room);
    let gap = Line::blank(room + GUTTER - name.width());
    name.then(&gap).then(&figures).clipped(width)
}

/// `None` if there are no `items`, which go by their plugins' names.
pub fn of_plugins(items: &BTreeMap<String, String>, width: usize) -> Option<Line> {
    let items: Vec<_> =
        items.iter().map(|(plugin, text)| format!("{plugin}: {}", gist(text, width))).collect();
    (!items.is_empty()).then(|| Line::new(&items.join(" · "), DIM).indented().clipped(width))
}
