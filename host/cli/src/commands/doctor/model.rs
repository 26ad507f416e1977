//! Finds the model that a new session would use, and tries it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use mortise::{Config, Message, Model, ModelOptions, Models, Request};
use tokio::sync::Notify;

/// A local server may have to load the model first.
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub async fn choose(config: &Config, options: ModelOptions) -> Result<Arc<dyn Model>> {
    let models = Models::new(config, options);
    Ok(models.first(None).await?.ok_or_else(|| models.advice())?)
}

/// Sends a few words, with nothing of the user's, and hangs up at the first token.
pub async fn greet(model: &dyn Model) -> Result<String> {
    let messages = [Message::user("Say OK.")];
    let request = Request::new("Answer in one word.", &messages);
    let (start, first_token) = (Instant::now(), Notify::new());
    let on_delta = |_: mortise::Delta<'_>| first_token.notify_one();
    let outcome = tokio::select! {
        () = first_token.notified() => Ok(()),
        reply = model.reply(request, &on_delta) => reply.map(drop).map_err(Into::into),
        () = tokio::time::sleep(TIME_LIMIT) => Err(anyhow!("no answer in {} s", TIME_LIMIT.as_secs())),
    };
    outcome.context("a request failed. Check the key, the model's id and the server's address")?;
    let wait = start.elapsed().as_millis();
    model.learn_window(&[]).await;
    let window =
        model.info().context_window.map(|tokens| format!("; its window is {tokens} tokens"));
    Ok(format!("accepted; the model began to answer in {wait} ms{}", window.unwrap_or_default()))
}
