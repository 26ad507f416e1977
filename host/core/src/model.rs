//! The loop's view of a model.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{AssistantMessage, Message, ToolSpec};

#[async_trait]
pub trait Model: Send + Sync {
    fn info(&self) -> &ModelInfo;

    /// Whether its replies come with a cost, billed or worked out from a price.
    fn knows_cost(&self) -> bool {
        false
    }

    /// Asks the server for the context window, if that is unknown and matters for a request with
    /// this history. [`Self::info`] then has it.
    async fn learn_window(&self, _history: &[Message]) {}

    /// Streams one reply to `on_delta` and returns it whole. Dropping the future aborts it.
    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError>;

    /// This model, for a series of requests whose messages only grow while their `prefix` stays
    /// the same. It can then keep what it has written of them. `None` if that would gain nothing.
    fn series(&self) -> Option<Box<dyn Model + '_>> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub provider: String,
    pub id: String,
    /// In tokens, where it is known.
    pub context_window: Option<u64>,
}

impl fmt::Display for ModelInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider, self.id)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    /// Each reply is followed by one result for each of its calls, in call order.
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
    pub tool_choice: &'a ToolChoice,
    /// `None` leaves it to the provider.
    pub thinking: Option<ThinkingLevel>,
    /// A digest of the system prompt, the tools and the latest compaction. Thinking can be signed
    /// together with all that came before it, so it is sent back only under the same digest.
    pub prefix: &'a str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ToolChoice {
    #[default]
    Auto,
    None,
    Required,
    Tool(String),
}

impl ToolChoice {
    pub fn is_forced(&self) -> bool {
        matches!(self, Self::Required | Self::Tool(_))
    }
}

impl From<&str> for ToolChoice {
    fn from(text: &str) -> Self {
        match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "none" => Self::None,
            "required" => Self::Required,
            _ => Self::Tool(text.into()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl ThinkingLevel {
    pub const ALL: [Self; 7] =
        [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    pub fn name(self) -> &'static str {
        ["off", "minimal", "low", "medium", "high", "xhigh", "max"][self as usize]
    }
}

impl FromStr for ThinkingLevel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let level = Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(text));
        level.ok_or_else(|| format!("the levels are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

pub type OnDelta<'a> = &'a (dyn Fn(Delta<'_>) + Sync + 'a);

/// The next piece of a reply. `index` is its block's place in the finished message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text { index: usize, text: &'a str },
    Thinking { index: usize, text: &'a str },
    CallStart { index: usize, id: &'a str, name: &'a str },
    Arguments { index: usize, text: &'a str },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub message: String,
    pub recovery: Recovery,
}

/// What could make a failed request succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    None,
    /// Sending it again, no sooner than the server asked.
    Retry(Option<Duration>),
    /// A shorter context.
    Compact,
}

impl ModelError {
    pub fn fatal(message: impl Into<String>) -> Self {
        Self { message: message.into(), recovery: Recovery::None }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), recovery: Recovery::Retry(None) }
    }
}
