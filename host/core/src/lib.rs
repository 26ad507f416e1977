//! The vocabulary that Mortise's parts share: messages, events, and the traits between them.

mod event;
mod message;
mod model;
mod permission;
mod receipt;
mod tool;

pub use event::{Event, Observer};
pub use message::{
    AssistantMessage, Block, Content, Message, StopReason, ToolCall, ToolResultMessage, Usage,
    UserMessage,
};
pub use model::{Delta, Model, ModelError, Request};
pub use permission::{Answer, Approver, Question, Wanted};
pub use receipt::{Denial, Receipt};
pub use tool::{Progress, ToolResult, ToolSpec, Toolbox};
