//! The loop's view of tools.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Content, Message, Receipt, Sighting, ToolCall};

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
    /// refuse to replace what it has not seen. A toolbox that wraps another must pass this on.
    fn recall(&self, _context: &[Message]) {}

    /// Runs one call. Whatever goes wrong is an error result. Dropping the future stops the tool.
    async fn call(&self, call: &ToolCall, progress: Progress) -> ToolResult;

    /// Runtime context from plugins, for one prompt. It is never stored.
    async fn context(&self) -> Vec<String> {
        Vec::new()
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
