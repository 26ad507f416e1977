//! The loop's view of a model.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AssistantMessage, Block, Content, Message, ToolSpec, Usage};

/// The usual rule of thumb, for where a server has not counted.
pub const BYTES_PER_TOKEN: u64 = 4;
/// Providers scale images down to about this many tokens.
pub const IMAGE_TOKENS: u64 = 1500;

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
    /// The session's id, by which a provider finds its cache. Empty for a request that stands alone.
    pub session: &'a str,
    /// About how many tokens the messages take, or 0 if that is not known.
    pub context_tokens: u64,
    pub output_schema: Option<AnswerSchema<'a>>,
}

impl<'a> Request<'a> {
    /// A request that stands alone, with no tools.
    pub fn new(system: &'a str, messages: &'a [Message]) -> Self {
        Self {
            system,
            messages,
            tools: &[],
            tool_choice: &ToolChoice::Auto,
            thinking: None,
            prefix: "",
            session: "",
            context_tokens: 0,
            output_schema: None,
        }
    }

    /// Of the system prompt and all that was said, without thinking or calls.
    pub fn text_bytes(&self) -> u64 {
        let shown = |it: &Content| if let Content::Text { text } = it { text.len() } else { 0 };
        let said = |it: &Block| if let Block::Text { text, .. } = it { text.len() } else { 0 };
        let bytes = self.messages.iter().map(|message| match message {
            Message::User(user) => user.content.iter().map(shown).sum::<usize>(),
            Message::Assistant(reply) => reply.content.iter().map(said).sum(),
            Message::ToolResult(message) => message.result.content.iter().map(shown).sum(),
        });
        (self.system.len() + bytes.sum::<usize>()) as u64
    }

    /// About how many tokens it has in all, even if no server has counted the prompt and tools.
    pub fn estimated_tokens(&self) -> u64 {
        let bytes = |tool: &ToolSpec| tool.description.len() + tool.parameters.to_string().len();
        let tools = self.tools.iter().map(bytes).sum::<usize>() as u64;
        self.context_tokens.max((self.text_bytes() + tools).div_ceil(BYTES_PER_TOKEN))
    }
}

/// The JSON Schema of the final answer. A model holds its answer to it if it can.
#[derive(Clone, Copy, Debug)]
pub struct AnswerSchema<'a> {
    pub schema: &'a Value,
    /// This very reply is to be the answer, so no harm is done if the schema rules out calls.
    pub is_due: bool,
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

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub message: String,
    pub recovery: Recovery,
    /// What the reply that failed has used, by the server's count or else by an estimate.
    pub usage: Usage,
    /// The most tokens that the account may put in one request, if that is what was exceeded. With
    /// [`Recovery::Retry`] that is only suspected, and is believed once no wait has helped.
    pub request_limit: Option<u64>,
}

/// What could make a failed request succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    None,
    /// Sending it again, no sooner than the server asked.
    Retry(Option<Duration>),
    /// Sending it again, but only once: each try is paid for, and may take long.
    RetryOnce,
    /// A shorter context.
    Compact,
    /// Leaving something out of the context.
    Mend(Suspect),
    /// Another key.
    NewKey,
}

/// What a server's refusal points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspect {
    Image,
    /// What was said, as judged by a filter or by the model.
    Words,
    Unknown,
}

impl ModelError {
    pub fn new(message: impl Into<String>, recovery: Recovery) -> Self {
        Self { message: message.into(), recovery, usage: Usage::default(), request_limit: None }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(message, Recovery::None)
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(message, Recovery::Retry(None))
    }
}
