//! What a conversation is made of.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{MAX_JSON_DEPTH, ToolResult, json_depth};

/// For one reply, and far above what models send at once. It bounds searches among the blocks.
pub const MAX_REPLY_BLOCKS: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "camelCase")]
pub enum Message {
    User(UserMessage),
    Assistant(AssistantMessage),
    ToolResult(ToolResultMessage),
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(UserMessage { content: vec![Content::text(text)], plugin: None })
    }

    /// Whether it is the user's, or a plugin's that started a run.
    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::User(UserMessage { plugin: None, .. }))
    }

    /// Without images, thinking or tool calls.
    pub fn text(&self) -> String {
        match self {
            Self::User(user) => Content::join_text(&user.content),
            Self::Assistant(reply) => reply.text(),
            Self::ToolResult(message) => message.result.text(),
        }
    }

    pub fn image_count(&self) -> u64 {
        let content = match self {
            Self::User(user) => &user.content,
            Self::Assistant(_) => return 0,
            Self::ToolResult(message) => &message.result.content,
        };
        content.iter().filter(|block| matches!(block, Content::Image { .. })).count() as u64
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UserMessage {
    pub content: Vec<Content>,
    /// The plugin that added it to a run. It is then a part of that run's prompt, and no prompt itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AssistantMessage {
    pub content: Vec<Block>,
    pub api: String,
    pub provider: String,
    pub model: String,
    /// The [`Request::prefix`](crate::Request::prefix) that this replied to.
    pub prefix: String,
    pub usage: Usage,
    pub stop_reason: StopReason,
    /// What the request said last, in place of a forced call. Later requests keep it in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    /// What the user should know of how this reply was got.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl AssistantMessage {
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResultMessage {
    pub tool_call_id: String,
    pub tool_name: String,
    #[serde(flatten)]
    pub result: ToolResult,
}

impl ToolResultMessage {
    pub fn new(call: &ToolCall, result: ToolResult) -> Self {
        Self { tool_call_id: call.id.clone(), tool_name: call.name.clone(), result }
    }
}

/// What a user or a tool shows the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Content {
    Text {
        text: String,
    },
    Image {
        /// Base64.
        data: String,
        mime_type: String,
    },
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// The text blocks of `content`, one to a line.
    pub fn join_text(content: &[Self]) -> String {
        let texts = content.iter().filter_map(|block| match block {
            Self::Text { text } => Some(text.as_str()),
            Self::Image { .. } => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

/// A part of the model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<Signature>,
    },
    Thinking {
        thinking: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<Signature>,
    },
    ToolCall(ToolCall),
}

/// What an API wants back, unchanged, with a block. It means nothing to any other model.
pub type Signature = Value;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Empty where the call is `malformed`: servers reject a history that holds broken JSON.
    pub arguments: Map<String, Value>,
    /// Why the arguments could not be read. Such a call never runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The id of the call whose tool made this one. The model's own calls have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

impl ToolCall {
    /// Reads arguments strictly, since repaired JSON could run something that was never meant.
    /// Blank text stands for no arguments.
    pub fn parse(id: impl Into<String>, name: impl Into<String>, arguments: &str) -> Self {
        // Some servers encode the object twice.
        let inner = arguments
            .starts_with('"')
            .then(|| serde_json::from_str::<String>(arguments).ok())
            .flatten();
        let parsed = match inner.as_deref().unwrap_or(arguments) {
            json if json.trim().is_empty() => Ok(Map::new()),
            json if inner.is_some()
                && let Err(error) = crate::check_json_width(json.as_bytes()) =>
            {
                Err(error.to_string())
            }
            json => serde_json::from_str(json).map_err(|error| error.to_string()),
        };
        let parsed = parsed.and_then(|fields: Map<_, _>| {
            let is_shallow = fields.values().all(|value| json_depth(value) < MAX_JSON_DEPTH);
            is_shallow
                .then_some(fields)
                .ok_or_else(|| format!("it is over {MAX_JSON_DEPTH} levels deep"))
        });
        let malformed = parsed.as_ref().err().cloned();
        let arguments = parsed.unwrap_or_default();
        Self {
            id: id.into(),
            name: name.into(),
            arguments,
            malformed,
            signature: None,
            parent: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    #[default]
    Stop,
    ToolUse,
    /// The reply was cut at the model's output limit.
    Length,
    /// The model has more to say, and wants its reply sent back as it is.
    Paused,
}

/// Token counts, none of which overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Absent where the price is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// US dollars.
    pub total: f64,
}

impl Usage {
    /// All that the model was sent, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        if let Some(cost) = other.cost {
            self.cost.get_or_insert_default().total += cost.total;
        }
    }
}
