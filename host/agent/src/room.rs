//! Makes room in the context: by a summary, or by leaving out a prompt that was too long to send.

use mortise_core::{Compaction, CompactionReason, Event, Mend, ModelError, RunError, Unanswered};

use crate::Agent;
use crate::reply::Asking;

/// A shorter prompt costs little to summarise, and is seldom what makes a context too long.
const LONG_PROMPT_TOKENS: u64 = 500;

impl<'a> Agent<'a> {
    /// Replaces the older part of the context with a summary.
    pub async fn compact(
        &mut self,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<Compaction, RunError> {
        (self.observer)(Event::CompactionStart(reason));
        let model = self.retrying(self.model, &|| {});
        let result = self.abort.run_until_cancelled(self.history.compact(&model, reason, focus));
        let result = result.await.unwrap_or(Err(RunError::Aborted));
        (self.observer)(Event::CompactionEnd { reason, result: result.as_ref() });
        result
    }

    /// Compacts if the context is past the threshold.
    pub(crate) async fn compact_early(&mut self, asking: &mut Asking<'a>) -> Result<(), RunError> {
        // Whether a long prompt fits is for the server to say, and its refusal costs nothing.
        if asking.compacts_early
            && self.should_compact(CompactionReason::Threshold)
            && !self.has_long_leftovers()
        {
            match self.compact(CompactionReason::Threshold, "").await {
                Err(RunError::Model(_)) => asking.compacts_early = false,
                other => _ = other?,
            }
        }
        Ok(())
    }

    /// After an overflow, leaves out the long prompts that never got through, which a summary
    /// would have to pay for piece by piece. Says whether there were any.
    pub(crate) fn drop_long_leftovers(
        &mut self,
        asking: &mut Asking<'a>,
    ) -> Result<bool, RunError> {
        if !self.has_long_leftovers() {
            return Ok(false);
        }
        self.history.mend(&[Mend::UnansweredPrompts]).map_err(RunError::Session)?;
        asking.series = self.model.series();
        (self.observer)(Event::Warning(
            "the earlier prompts that got no answer are too long for this model, so the context \
             goes on without them",
        ));
        Ok(true)
    }

    /// Compacts after `overflow`, and says whether it did.
    pub(crate) async fn compact_late(&mut self, overflow: &ModelError) -> Result<bool, RunError> {
        if !self.should_compact(CompactionReason::Overflow) {
            return Ok(false);
        }
        if let Some(limit) = overflow.request_limit {
            (self.observer)(Event::Warning(&format!(
                "this account's rate limit allows {limit} tokens in a request, so the context is \
                 kept below that"
            )));
        }
        self.compact(CompactionReason::Overflow, "").await.map(|_| true)
    }

    /// The latest prompt is long, and most of the context.
    pub(crate) fn is_prompt_long(&self) -> bool {
        self.history.unanswered().last > (self.history.tokens() / 2).max(LONG_PROMPT_TOKENS)
    }

    /// The earlier prompts that got no answer are long, and outweigh all that came before them.
    fn has_long_leftovers(&self) -> bool {
        let Unanswered { last, earlier } = self.history.unanswered();
        earlier > self.history.tokens().saturating_sub(last + earlier).max(LONG_PROMPT_TOKENS)
    }

    /// No summary makes room for a prompt that alone is larger than the window.
    fn should_compact(&self, reason: CompactionReason) -> bool {
        let window = self.model.info().context_window;
        self.control.switches().compacts
            && self.history.should_compact(reason, window)
            && window.is_none_or(|window| self.history.unanswered().last <= window)
    }
}
