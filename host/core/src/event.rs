//! The one stream that every front end renders.

use std::sync::Arc;
use std::time::Duration;

use crate::{
    Compaction, CompactionReason, Delta, Message, ModelError, Outcome, RunError, ToolCall,
    ToolResult, Usage,
};

/// Called on whichever thread the event happens, so it must not block for long.
pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    AgentStart,
    AgentEnd(Result<&'a Outcome, &'a RunError>),
    /// A turn is one reply and the results of its calls.
    TurnStart,
    TurnEnd,
    /// A request is about to go to the model. Deltas that got no `MessageEnd` are void.
    ReplyStart,
    MessageUpdate(Delta<'a>),
    /// A finished message has entered the history.
    MessageEnd(&'a Message),
    /// What one request used, whatever it was for and whether or not its reply is kept.
    Usage(&'a Usage),
    /// A call that a tool makes has a `parent`, and starts and ends while that runs.
    ToolExecutionStart(&'a ToolCall),
    ToolExecutionUpdate {
        call_id: &'a str,
        parent_id: Option<&'a str>,
        text: &'a str,
    },
    ToolExecutionEnd {
        call: &'a ToolCall,
        result: &'a ToolResult,
        duration: Duration,
    },
    /// All that is waiting now.
    QueueUpdate {
        steering: &'a [Message],
        follow_ups: &'a [Message],
    },
    CompactionStart(CompactionReason),
    CompactionEnd {
        reason: CompactionReason,
        result: Result<&'a Compaction, &'a RunError>,
    },
    AutoRetryStart {
        attempt: u32,
        max_attempts: u32,
        delay: Duration,
        error: &'a ModelError,
    },
    AutoRetryEnd {
        attempt: u32,
        error: Option<&'a ModelError>,
    },
    /// Something that the user should know, though work goes on.
    Warning(&'a str),
    /// A plugin's own text for the user. Show it under the plugin's name.
    Notice {
        plugin: &'a str,
        text: &'a str,
    },
    /// A plugin's item in the status line, which `None` removes.
    Status {
        plugin: &'a str,
        text: Option<&'a str>,
    },
}
