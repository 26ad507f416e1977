//! Runs the tool calls of one reply.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use mortise_core::{
    AssistantMessage, Caller, Event, Message, Outcome, RunError, Scheduler, StopReason, ToolCall,
    ToolChoice, ToolResult, ToolResultMessage,
};

use crate::Agent;

const CUT_SHORT: &str = "This call did not run: your reply hit the output limit, so its arguments \
                         may be incomplete. Send it again in a shorter reply.";
const TOOLS_OFF: &str =
    "This call did not run: the user has turned tools off. Answer without them.";

impl Agent<'_> {
    /// Each call gets a result, even after an abort, and they are recorded in call order as soon as
    /// they can be. Gives an outcome if the tools end the run.
    pub(crate) async fn run_batch(
        &mut self,
        reply: &AssistantMessage,
    ) -> Result<Option<Outcome>, RunError> {
        let calls: Vec<&ToolCall> = reply.tool_calls().collect();
        match (reply.stop_reason, &self.settings.tool_choice) {
            (StopReason::Length, _) => self.refuse(&calls, CUT_SHORT).map(|()| None),
            (_, ToolChoice::None) => self.refuse(&calls, TOOLS_OFF).map(|()| None),
            _ => self.run_calls(&calls).await,
        }
    }

    async fn run_calls(&mut self, calls: &[&ToolCall]) -> Result<Option<Outcome>, RunError> {
        // Only a sequential tool can change a file. One that is not in the request may be such.
        let specs = self.tools.specs();
        let spec = |call: &ToolCall| specs.iter().find(|spec| spec.name == call.name);
        let may_change = calls.iter().any(|call| spec(call).is_none_or(|spec| spec.sequential));
        if may_change {
            self.tools.recall(self.history.context());
        }

        let caller = Caller {
            scheduler: Scheduler::in_order(),
            observer: Arc::clone(self.observer),
            cancel: self.abort.clone(),
            position: may_change.then(|| self.history.position()).flatten(),
        };
        let mut results: FuturesOrdered<_> =
            calls.iter().map(|&call| self.tools.dispatch(call.clone(), &caller)).collect();
        let mut last_words = Vec::new();
        for call in calls {
            let mut result = results.next().await.expect("each call has a result");
            last_words.extend(result.terminate.then(|| result.text()));
            let instructions = self.history.instructions_for(call, &result);
            result.content.extend(instructions);
            self.record(&Message::ToolResult(ToolResultMessage::new(call, result)))?;
        }
        Ok((last_words.len() == calls.len()).then(|| Outcome::Terminated(last_words.join("\n"))))
    }

    fn refuse(&mut self, calls: &[&ToolCall], reason: &str) -> Result<(), RunError> {
        calls.iter().try_for_each(|call| {
            let result = ToolResult::error(reason);
            let duration = Duration::ZERO;
            (self.observer)(Event::ToolExecutionStart(call));
            (self.observer)(Event::ToolExecutionEnd { call, result: &result, duration });
            self.record(&Message::ToolResult(ToolResultMessage::new(call, result)))
        })
    }
}
