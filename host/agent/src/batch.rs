//! Runs the tool calls of one reply.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use mortise_core::{
    AssistantMessage, Event, Observer, StopReason, ToolCall, ToolResult, ToolResultMessage, Toolbox,
};

/// Each running call has a thread and a memory limit of its own, so their number is bounded.
const MAX_PARALLEL: usize = 8;

/// Neighbouring calls run side by side, and a sequential one runs alone. Results are in call order.
pub(crate) async fn run(
    tools: &dyn Toolbox,
    reply: &AssistantMessage,
    observer: &Observer,
) -> Vec<ToolResultMessage> {
    let parallel = |call: &ToolCall| {
        !tools.specs().iter().any(|spec| spec.name == call.name && spec.sequential)
    };
    let calls: Vec<&ToolCall> = reply.tool_calls().collect();
    let groups: Vec<&[&ToolCall]> = calls.chunk_by(|a, b| parallel(a) && parallel(b)).collect();

    let mut results = Vec::with_capacity(calls.len());
    for group in groups {
        let runs: Vec<_> =
            group.iter().map(|call| run_one(tools, call, reply.stop_reason, observer)).collect();
        results.extend(stream::iter(runs).buffered(MAX_PARALLEL).collect::<Vec<_>>().await);
    }
    results
}

async fn run_one(
    tools: &dyn Toolbox,
    call: &ToolCall,
    stop_reason: StopReason,
    observer: &Observer,
) -> ToolResultMessage {
    observer(Event::ToolExecutionStart(call));
    let result = if stop_reason == StopReason::Length {
        ToolResult::error(
            "This call did not run: your reply hit the output limit, so its arguments may be \
             incomplete. Send it again in a shorter reply.",
        )
    } else {
        let (observer, id) = (Arc::clone(observer), call.id.clone());
        let progress =
            move |text: &str| observer(Event::ToolExecutionUpdate { call_id: &id, text });
        tools.call(call, Arc::new(progress)).await
    };
    observer(Event::ToolExecutionEnd { call, result: &result });
    ToolResultMessage { tool_call_id: call.id.clone(), tool_name: call.name.clone(), result }
}
