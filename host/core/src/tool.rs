//! Tools, as their callers see them.

use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{Content, Event, Message, Observer, Position, Receipt, Scheduler, Sighting, ToolCall};

#[async_trait]
pub trait Toolbox: Send + Sync {
    /// The tools on offer.
    fn specs(&self) -> Arc<[ToolSpec]>;

    /// Takes in plugins that have changed, and says what happened. If there is news, the tools on
    /// offer may be different.
    async fn refresh(&self) -> Vec<String> {
        Vec::new()
    }

    /// Says what the model had before it when it made the calls that follow, so that tools can
    /// refuse to replace what it has not seen.
    fn recall(&self, _context: &[Message]) {}

    /// Says that the model is taking its time, so that work which a call might wait for can begin in
    /// the background.
    fn prepare(&self) {}

    /// Puts a call in its caller's queue, at once. The future waits for its turn, runs it and
    /// reports it. Whatever goes wrong is an error result. Dropping the future stops the tool.
    fn dispatch(&self, call: ToolCall, caller: &Caller) -> PendingResult;

    /// Runs one call that waits for no other.
    async fn call(&self, call: &ToolCall, progress: Progress) -> ToolResult {
        let caller = Caller::with_progress(Scheduler::in_order(), progress);
        self.dispatch(call.clone(), &caller).await
    }

    /// Runtime context from plugins, for one prompt. It is never stored.
    async fn context(&self) -> Vec<String> {
        Vec::new()
    }
}

pub type PendingResult = Pin<Box<dyn Future<Output = ToolResult> + Send>>;

/// Whoever makes calls: the model, a client or another tool.
///
/// ```
/// use std::sync::Arc;
///
/// use mortise_core::{Caller, Scheduler, ToolCall, ToolResult, Toolbox};
///
/// /// The `ls` waits for the `write`, which is sequential.
/// async fn write_then_list(tools: &dyn Toolbox) -> (ToolResult, ToolResult) {
///     let caller = Caller::with_progress(Scheduler::in_order(), Arc::new(|_| {}));
///     let write = ToolCall::parse("1", "write", r#"{"path": "a.txt", "content": "a"}"#);
///     let list = ToolCall::parse("2", "ls", "{}");
///     tokio::join!(tools.dispatch(write, &caller), tools.dispatch(list, &caller))
/// }
/// ```
#[derive(Clone)]
pub struct Caller {
    pub scheduler: Scheduler,
    /// Hears of the start, live output and end of each call, and of the calls beneath it.
    pub observer: Observer,
    /// Stops the calls, each of which still gives a result.
    pub cancel: CancellationToken,
    /// Where in a conversation the calls are made, so that an undo can take back a whole prompt.
    pub position: Option<Position>,
}

impl Caller {
    /// A caller that wants to hear only live output, and cancels nothing.
    pub fn with_progress(scheduler: Scheduler, progress: Progress) -> Self {
        let observer = move |event: Event<'_>| {
            if let Event::ToolExecutionUpdate { text, parent_id: None, .. } = event {
                progress(text);
            }
        };
        Self {
            scheduler,
            observer: Arc::new(observer),
            cancel: CancellationToken::new(),
            position: None,
        }
    }
}

/// Receives a running tool's live output, on the tool's thread.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// Calls keep their place in call order instead of running beside others.
    pub sequential: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub content: Vec<Content>,
    pub is_error: bool,
    /// For front ends. The model sees neither this nor the receipt.
    #[serde(default)]
    pub details: Value,
    #[serde(default)]
    pub receipt: Receipt,
    /// What the call let the model know of files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Sighting>,
    /// The end of what the tool printed, for its author.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub printed: String,
    /// The run ends when every result of a batch sets this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terminate: bool,
}

impl ToolResult {
    pub fn error(message: impl Into<String>) -> Self {
        Self { content: vec![Content::text(message)], is_error: true, ..Self::default() }
    }

    pub fn text(&self) -> String {
        Content::join_text(&self.content)
    }
}
