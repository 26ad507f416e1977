//! A reply's text and thinking, as they stream.

use anstyle::Effects;
use mortise::{AssistantMessage, Block, Delta};

use super::Transcript;
use crate::line::{GUTTER, Line};
use crate::markdown::Markdown;
use crate::text::gist;

/// One block of a reply.
#[derive(Clone)]
pub struct Stream {
    index: usize,
    effects: Effects,
    markdown: Markdown,
    has_rows: bool,
}

impl Stream {
    fn dress(&mut self, rows: Vec<Line>) -> Vec<Line> {
        let gap = (!self.has_rows && !rows.is_empty()).then(Line::default);
        self.has_rows |= gap.is_some();
        let rows = rows.into_iter().map(|row| row.with_effects(self.effects).indented());
        gap.into_iter().chain(rows).collect()
    }

    pub fn finish(mut self, width: usize) -> Vec<Line> {
        let rows = std::mem::take(&mut self.markdown).finish(width - GUTTER);
        self.dress(rows)
    }
}

impl Transcript {
    pub(super) fn add_delta(&mut self, delta: Delta<'_>) {
        let (index, text, effects) = match delta {
            Delta::Text { index, text } => (index, text, Effects::new()),
            Delta::Thinking { index, text } => (index, text, Effects::DIMMED | Effects::ITALIC),
            Delta::CallStart { name, .. } => {
                return self.set_activity(&format!("Preparing {}", gist(name, 64)));
            }
            Delta::Arguments { .. } => return,
        };
        if self.stream.as_ref().is_some_and(|stream| stream.index != index) {
            self.end_stream();
        }
        let new = || Stream { index, effects, markdown: Markdown::default(), has_rows: false };
        let stream = self.stream.get_or_insert_with(new);
        let rows = stream.markdown.push(text, self.width - GUTTER);
        self.finished.extend(stream.dress(rows));
    }

    fn end_stream(&mut self) {
        if let Some(stream) = self.stream.take() {
            let had_rows = stream.has_rows;
            let rows = stream.finish(self.width);
            self.is_after_call &= !had_rows && rows.is_empty();
            self.finished.extend(rows);
        }
    }

    pub(super) fn end_reply(&mut self, reply: &AssistantMessage) {
        if !std::mem::take(&mut self.is_mid_reply) {
            for (index, block) in reply.content.iter().enumerate() {
                match block {
                    Block::Text { text, .. } => self.add_delta(Delta::Text { index, text }),
                    Block::Thinking { thinking: text, .. } => {
                        self.add_delta(Delta::Thinking { index, text });
                    }
                    Block::ToolCall(_) => {}
                }
            }
        }
        self.end_stream();
    }

    /// Whether there was an unfinished reply. What has scrolled away cannot be taken back.
    pub(super) fn drop_reply(&mut self) -> bool {
        self.end_stream();
        std::mem::take(&mut self.is_mid_reply)
    }
}
