//! The loop's view of a model.

use async_trait::async_trait;

use crate::{AssistantMessage, Message, ToolSpec};

#[async_trait]
pub trait Model: Send + Sync {
    /// Streams one reply to `on_delta` and returns it whole. Dropping the future aborts it.
    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &(dyn for<'a> Fn(Delta<'a>) + Sync),
    ) -> Result<AssistantMessage, ModelError>;
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

/// The next piece of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Thinking(&'a str),
}

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("cannot reach the model at {url}: {cause}. Check the base URL and the network")]
    Unreachable { url: String, cause: String },
    #[error("the model's server answered HTTP {status}: {message}")]
    Status { status: u16, message: String },
    #[error("the model's reply failed: {0}")]
    Reply(String),
}
