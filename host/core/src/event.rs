//! The one stream that every front end renders.

use std::sync::Arc;

use crate::{Delta, Message, ToolCall, ToolResult};

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A request is about to go to the model.
    TurnStart,
    MessageUpdate(Delta<'a>),
    /// A finished message has entered the history.
    MessageEnd(&'a Message),
    ToolExecutionStart(&'a ToolCall),
    ToolExecutionUpdate {
        call_id: &'a str,
        text: &'a str,
    },
    ToolExecutionEnd {
        call: &'a ToolCall,
        result: &'a ToolResult,
    },
}
