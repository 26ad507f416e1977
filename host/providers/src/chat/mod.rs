//! OpenAI chat completions, and the many servers that imitate it.

mod reply;
mod request;

use std::pin::pin;

use async_trait::async_trait;
use futures_util::StreamExt;
use mortise_core::{AssistantMessage, Delta, Model, ModelError, Request};

use self::reply::Reply;
use crate::Endpoint;

pub struct ChatModel {
    pub endpoint: Endpoint,
    pub id: String,
}

#[async_trait]
impl Model for ChatModel {
    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: &(dyn for<'a> Fn(Delta<'a>) + Sync),
    ) -> Result<AssistantMessage, ModelError> {
        let mut events =
            pin!(self.endpoint.events("chat/completions", request::body(&self.id, request)).await?);
        let mut reply = Reply::default();
        while let Some(data) = events.next().await {
            match data {
                Ok(data) if data == "[DONE]" => break,
                Ok(data) => reply.add(&data, on_delta)?,
                // Only the usage can still have been on its way.
                Err(_) if reply.is_finished() => break,
                Err(error) => return Err(error),
            }
        }
        reply.finish()
    }
}
