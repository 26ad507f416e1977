//! A session for the length of a run: it keeps the handle's state in step, and tells plugins of events.

use std::io;

use async_trait::async_trait;
use mortise_core::{
    Compaction, CompactionReason, Content, Event, History, Mend, Message, Milestone, Model,
    Outcome, Position, RunError, ToolCall, ToolResult, Unanswered,
};
use mortise_plugins::HookEvent;
use mortise_session::{Session, ToSummarise};
use serde_json::{Value, json};

use super::link::Link;
use crate::wording::typed;

pub(super) struct LiveHistory<'a> {
    session: &'a mut Session,
    link: &'a Link,
    /// It may learn its window during the run.
    model: &'a dyn Model,
    /// Neither the handle nor plugins hear of such a one's run.
    is_sub_agent: bool,
}

impl<'a> LiveHistory<'a> {
    pub(super) fn new(session: &'a mut Session, link: &'a Link, model: &'a dyn Model) -> Self {
        link.handle.lock().is_streaming = true;
        Self { session, link, model, is_sub_agent: false }
    }

    pub(super) fn of_sub_agent(
        session: &'a mut Session,
        link: &'a Link,
        model: &'a dyn Model,
    ) -> Self {
        Self { session, link, model, is_sub_agent: true }
    }

    fn publish(&self) {
        if self.is_sub_agent {
            return;
        }
        *self.link.handle.window() = self.session.window();
        let mut state = self.link.handle.lock();
        state.model.context_window = self.model.info().context_window;
        state.message_count = self.session.context().len();
        state.context_tokens = self.session.context_tokens();
        state.usage = self.session.usage();
    }

    /// Writes what plugins have changed, so that it is on the branch before whatever comes next.
    fn save(&mut self) -> io::Result<()> {
        if self.is_sub_agent { Ok(()) } else { self.link.save(self.session) }
    }

    fn is_heard(&self, event: HookEvent) -> bool {
        !self.is_sub_agent && self.link.handle.tools.hears(event)
    }

    async fn announce(&mut self, event: HookEvent, input: impl FnOnce() -> Value) {
        if self.is_heard(event) {
            self.link.handle.tools.announce(event, &input(), self.position()).await;
            if let Err(error) = self.save() {
                (self.link.observer)(Event::Warning(&RunError::Session(error).to_string()));
            }
            self.publish();
        }
    }

    async fn summary_by_hook(&self, reason: CompactionReason, focus: &str) -> Option<String> {
        let window = self.model.info().context_window;
        let is_heard = self.is_heard(HookEvent::BeforeCompact);
        let ToSummarise { earlier_summary, transcript } =
            is_heard.then(|| self.session.to_summarise(reason, window))??;
        let input = json!({
            "reason": reason, "focus": focus, "earlierSummary": earlier_summary, "transcript": transcript,
        });
        self.link.handle.tools.summary(&input, self.position()).await
    }
}

impl Drop for LiveHistory<'_> {
    fn drop(&mut self) {
        if !self.is_sub_agent {
            self.link.handle.lock().is_streaming = false;
        }
    }
}

#[async_trait]
impl History for LiveHistory<'_> {
    fn context(&self) -> &[Message] {
        self.session.context()
    }

    fn tokens(&self) -> u64 {
        self.session.tokens()
    }

    fn unanswered(&self) -> Unanswered {
        self.session.unanswered()
    }

    fn position(&self) -> Option<Position> {
        self.session.position()
    }

    fn id(&self) -> &str {
        self.session.id()
    }

    fn epoch(&self) -> &str {
        self.session.epoch()
    }

    fn instructions_for(&self, call: &ToolCall, result: &ToolResult) -> Vec<Content> {
        let handle = &self.link.handle;
        let nested = handle.prompt.nested_instructions(call, result, self.session.context());
        let news = (!self.is_sub_agent).then(|| handle.take_news());
        news.into_iter().flatten().chain(nested).collect()
    }

    async fn reach(&mut self, milestone: Milestone<'_>) {
        match milestone {
            Milestone::Prompt(prompt) => {
                self.announce(HookEvent::Prompt, || json!({ "text": typed(prompt) })).await
            }
            Milestone::TurnStart(turn) => {
                self.announce(HookEvent::TurnStart, || json!({ "turn": turn })).await
            }
            Milestone::TurnEnd(turn, reply) => {
                let tools = || reply.tool_calls().map(|call| call.name.as_str()).collect::<Value>();
                let input = || json!({ "turn": turn, "text": reply.text(), "tools": tools() });
                self.announce(HookEvent::TurnEnd, input).await
            }
            Milestone::Settling(outcome) => {
                self.announce(HookEvent::Settling, || json!({ "text": outcome.text() })).await
            }
            Milestone::Settled(result) => {
                let text = result.map_or("", Outcome::text);
                let input = || json!({ "outcome": Outcome::name(result), "text": text });
                self.announce(HookEvent::Settled, input).await
            }
        }
    }

    fn append(&mut self, message: &Message) -> io::Result<()> {
        self.save()?;
        self.session.append(message).inspect(|()| self.publish())
    }

    async fn sync(&mut self) -> io::Result<()> {
        self.save()?;
        self.publish();
        self.session.sync().await
    }

    fn should_compact(&self, reason: CompactionReason, window: Option<u64>) -> bool {
        self.session.should_compact(reason, window)
    }

    async fn compact(
        &mut self,
        model: &dyn Model,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<Compaction, RunError> {
        let summary = self.summary_by_hook(reason, focus).await;
        let done = self.session.compact_with(model, reason, focus, summary).await?;
        self.publish();
        let input = || {
            json!({
                "reason": reason, "summary": done.summary,
                "tokensBefore": done.tokens_before, "tokensAfter": done.estimated_tokens_after,
            })
        };
        self.announce(HookEvent::AfterCompact, input).await;
        Ok(done)
    }

    fn mended(&self, mends: &[Mend]) -> Option<Vec<Message>> {
        self.session.mended(mends)
    }

    fn mend(&mut self, mends: &[Mend]) -> io::Result<()> {
        self.session.mend(mends)
    }

    fn note_refusal(&mut self) -> io::Result<Option<String>> {
        self.session.note_refusal()
    }
}
