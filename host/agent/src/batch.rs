//! Runs the tool calls of one reply.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use mortise_core::{
    AssistantMessage, Event, Message, Observer, Outcome, RunError, StopReason, ToolCall,
    ToolChoice, ToolResult, ToolResultMessage, Toolbox,
};
use tokio_util::sync::CancellationToken;

use crate::Agent;

/// Each running call has a thread and a memory limit of its own, so their number is bounded.
const MAX_PARALLEL: usize = 8;

const CUT_SHORT: &str = "This call did not run: your reply hit the output limit, so its arguments \
                         may be incomplete. Send it again in a shorter reply.";
const TOOLS_OFF: &str =
    "This call did not run: the user has turned tools off. Answer without them.";
const NOT_STARTED: &str = "This call did not run: the user aborted.";
const STOPPED: &str = "The user aborted this call. It may have partly run.";

impl Agent<'_> {
    /// Neighbouring calls run side by side, and a sequential one runs alone. Each call gets a
    /// result, even after an abort, and they are recorded in call order as soon as they can be.
    /// Gives an outcome if the tools end the run.
    pub(crate) async fn run_batch(
        &mut self,
        reply: &AssistantMessage,
    ) -> Result<Option<Outcome>, RunError> {
        let refusal = match (reply.stop_reason, &self.settings.tool_choice) {
            (StopReason::Length, _) => Some(CUT_SHORT),
            (_, ToolChoice::None) => Some(TOOLS_OFF),
            _ => None,
        };
        let Self { tools, observer, .. } = *self;
        let batch = Batch { tools, observer, abort: self.abort.clone(), refusal };
        let parallel = |call: &ToolCall| {
            !tools.specs().iter().any(|spec| spec.name == call.name && spec.sequential)
        };
        let calls: Vec<&ToolCall> = reply.tool_calls().collect();
        let groups: Vec<&[&ToolCall]> = calls.chunk_by(|a, b| parallel(a) && parallel(b)).collect();

        // Only a sequential tool can change a file.
        if !calls.iter().all(|call| parallel(call)) {
            tools.recall(self.history.context());
        }

        let mut last_words = Vec::new();
        for group in groups {
            let runs: Vec<_> = group.iter().map(|call| batch.run(call)).collect();
            let mut results = stream::iter(runs).buffered(MAX_PARALLEL);
            while let Some(message) = results.next().await {
                last_words.extend(message.result.terminate.then(|| message.result.text()));
                self.record(&Message::ToolResult(message))?;
            }
        }
        Ok((last_words.len() == calls.len()).then(|| Outcome::Terminated(last_words.join("\n"))))
    }
}

struct Batch<'a> {
    tools: &'a dyn Toolbox,
    observer: &'a Observer,
    abort: CancellationToken,
    /// Why none of the calls may run.
    refusal: Option<&'static str>,
}

impl Batch<'_> {
    async fn run(&self, call: &ToolCall) -> ToolResultMessage {
        (self.observer)(Event::ToolExecutionStart(call));
        let start = Instant::now();
        let result = match self.refusal.or(self.abort.is_cancelled().then_some(NOT_STARTED)) {
            Some(refusal) => ToolResult::error(refusal),
            None => {
                let (observer, id) = (Arc::clone(self.observer), call.id.clone());
                let progress = move |text: &str| {
                    observer(Event::ToolExecutionUpdate { call_id: &id, parent_id: None, text })
                };
                let run = self.tools.call(call, Arc::new(progress));
                let result = self.abort.run_until_cancelled(run).await;
                result.unwrap_or_else(|| ToolResult::error(STOPPED))
            }
        };
        let duration = start.elapsed();
        (self.observer)(Event::ToolExecutionEnd { call, result: &result, duration });
        ToolResultMessage::new(call, result)
    }
}
