//! Puts a summary in the place of the older part of the context.

use mortise_core::{Compaction, CompactionReason, Model, RunError, Usage};

use super::Session;
use crate::compaction;
use crate::format::{Entry, Summary};

/// What a compaction would have summarised.
pub struct ToSummarise {
    /// Empty if there has been no compaction.
    pub earlier_summary: String,
    pub transcript: String,
}

impl Session {
    /// `None` if there is nothing to compact.
    pub fn to_summarise(
        &self,
        reason: CompactionReason,
        window: Option<u64>,
    ) -> Option<ToSummarise> {
        let plan = self.compaction.plan(&self.context, reason, window)?;
        let transcript = compaction::transcript(plan.older);
        Some(ToSummarise { earlier_summary: plan.notes.to_owned(), transcript })
    }

    /// Has `model` write the summary, unless one is given. Nothing changes unless this succeeds.
    pub async fn compact_with(
        &mut self,
        model: &dyn Model,
        reason: CompactionReason,
        focus: &str,
        summary: Option<String>,
    ) -> Result<Compaction, RunError> {
        // What is kept starts at an entry, so keeping nothing needs one that is no message.
        if self.context.is_refused
            && self.leaf.is_some_and(|at| self.tree.nodes[at].kind.is_message())
        {
            self.write(&Entry::Refusal).map_err(RunError::Session)?;
        }
        let plan = self.compaction.plan(&self.context, reason, model.info().context_window);
        let plan = plan.ok_or(RunError::NothingToCompact)?;
        let first_kept = plan.first_kept.or(self.leaf).ok_or(RunError::NothingToCompact)?;
        let (summary, usage) = match summary {
            Some(summary) => (summary, Usage::default()),
            None => compaction::summarise(model, &plan, focus).await?,
        };
        let entry = Summary {
            summary,
            first_kept_entry_id: self.tree.nodes[first_kept].id.clone(),
            tokens_before: self.context.tokens,
            result_bytes: plan.result_bytes,
            keeps_new_images: plan.result_bytes.is_some(),
            usage,
        };
        let node = self.write(&Entry::Compaction(&entry)).map_err(RunError::Session)?;
        self.move_to(Some(node)).map_err(RunError::Session)?;
        let Summary { summary, first_kept_entry_id, tokens_before, .. } = entry;
        let estimated_tokens_after = self.context.tokens;
        Ok(Compaction {
            summary,
            first_kept_entry_id,
            tokens_before,
            estimated_tokens_after,
            usage,
        })
    }
}
