//! The vocabulary that Mortise's parts share: messages, events, and the traits between them.

mod event;
mod history;
mod json;
mod limit;
mod message;
mod model;
mod permission;
mod receipt;
mod schedule;
mod session_state;
mod sighting;
mod text;
mod tool;
mod totals;

pub use event::{Event, Observer};
pub use history::{
    Compaction, CompactionReason, History, Mend, Milestone, Outcome, Position, RunError, Unanswered,
};
pub use json::{JsonShape, MAX_JSON_DEPTH, MAX_JSON_VALUES, TooWide, check_json_width, json_depth};
pub use limit::Limit;
pub use message::{
    AssistantMessage, Block, Content, Cost, MAX_REPLY_BLOCKS, Message, Signature, StopReason,
    ToolCall, ToolResultMessage, Usage, UserMessage,
};
pub use model::{
    AnswerSchema, BYTES_PER_TOKEN, Delta, IMAGE_TOKENS, Model, ModelError, ModelInfo, OnDelta,
    Recovery, Request, Suspect, ThinkingLevel, ToolChoice,
};
pub use permission::{Answer, Approver, Inquirer, Inquiry, InquiryReply, Question, Wanted};
pub use receipt::{Denial, FileChanges, MAX_RECEIPT_ENTRIES, Receipt};
pub use schedule::{Scheduler, Turn};
pub use session_state::{SessionState, StateChange, StateIsFull};
pub use sighting::{Evidence, Sighting};
pub use text::{json_line, random};
pub use tool::{Caller, PendingResult, Progress, ToolResult, ToolSpec, Toolbox};
pub use totals::{Dollars, Totals};
