//! Asks a server what it serves, and with what context window. That of a server which the user
//! runs depends on how it was started, so no catalogue can know it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mortise_core::{Message, ModelError, ModelInfo};
use serde_json::{Value, json};

use crate::{RemoteModel, Server};

const ANSWER_TIME: Duration = Duration::from_secs(3);
/// Ollama reads the model from disk before it answers.
const LOAD_TIME: Duration = Duration::from_secs(300);
/// A server may know the window only once a request has loaded the model.
const MAX_ATTEMPTS: u32 = 4;
/// No window in use is much smaller. Below it, a server of unknown kind is not bothered.
const SMALL_CONTEXT: u64 = 2000;

#[derive(Default)]
pub(crate) struct Window {
    learnt: OnceLock<ModelInfo>,
    /// With the account's limit on a request as its window.
    limited: OnceLock<ModelInfo>,
    attempts: AtomicU32,
}

impl RemoteModel {
    /// With the smallest window that is known.
    pub(crate) fn current_info(&self) -> &ModelInfo {
        let known = self.window.learnt.get().unwrap_or(&self.info);
        let size = |info: &ModelInfo| info.context_window.unwrap_or(u64::MAX);
        self.window.limited.get().filter(|limited| size(limited) < size(known)).unwrap_or(known)
    }

    pub(crate) fn limit_window(&self, tokens: u64) {
        _ = self
            .window
            .limited
            .set(ModelInfo { context_window: Some(tokens), ..self.info.clone() });
    }

    /// The ids of the models that the server offers.
    pub async fn served(&self) -> Result<Vec<String>, ModelError> {
        let answer = self.endpoint.query("models", None, ANSWER_TIME).await?;
        Ok(list(&answer["data"]).iter().filter_map(|it| Some(it["id"].as_str()?.into())).collect())
    }

    pub(crate) async fn ask_for_window(&self, history: &[Message]) {
        if self.info.context_window.is_some() || self.window.learnt.get().is_some() {
            return;
        }
        let server = self.provider.server.or(self.endpoint.server());
        if (server.is_none() && counted(history) < SMALL_CONTEXT)
            || self.window.attempts.fetch_add(1, Ordering::Relaxed) >= MAX_ATTEMPTS
        {
            return;
        }
        let may_load = !history.is_empty();
        let found = match server {
            Some(Server::Ollama) => self.ollama_window(may_load).await,
            Some(Server::LmStudio) => self.lm_studio_window().await,
            Some(Server::LlamaCpp | Server::Vllm) => self.listed_window().await,
            None => self.any_window().await,
        };
        if let Some(tokens) = found.filter(|&tokens| tokens > 0) {
            _ = self
                .window
                .learnt
                .set(ModelInfo { context_window: Some(tokens), ..self.info.clone() });
        }
    }

    /// A request has been answered by now, so once is enough.
    async fn any_window(&self) -> Option<u64> {
        self.window.attempts.store(MAX_ATTEMPTS, Ordering::Relaxed);
        let found =
            tokio::join!(self.listed_window(), self.ollama_window(true), self.lm_studio_window());
        found.0.or(found.1).or(found.2)
    }

    /// llama.cpp serves its one model under any name.
    async fn listed_window(&self) -> Option<u64> {
        let answer = self.get("models").await?;
        let model = match list(&answer["data"]) {
            [only] => only,
            models => models.iter().find(|model| model["id"] == self.info.id)?,
        };
        model["meta"]["n_ctx"].as_u64().or(model["max_model_len"].as_u64())
    }

    async fn lm_studio_window(&self) -> Option<u64> {
        let answer = self.get("../api/v0/models").await?;
        let model = list(&answer["data"]).iter().find(|model| model["id"] == self.info.id)?;
        model["loaded_context_length"].as_u64()
    }

    /// Ollama lists only the models in memory. A request with no prompt puts one there.
    async fn ollama_window(&self, may_load: bool) -> Option<u64> {
        let id = self.info.id.trim_end_matches(":latest");
        let window = |running: &Value| {
            let name = |model: &Value| model["name"].as_str().unwrap_or_default().to_owned();
            let is_ours =
                |model: &&Value| name(model).trim_end_matches(":latest").eq_ignore_ascii_case(id);
            list(&running["models"]).iter().find(is_ours)?["context_length"].as_u64()
        };
        let running = self.get("../api/ps").await.filter(|answer| answer["models"].is_array())?;
        if window(&running).is_some() || !may_load {
            return window(&running);
        }
        let load = json!({ "model": self.info.id, "stream": false });
        self.endpoint.query("../api/generate", Some(load), LOAD_TIME).await.ok()?;
        window(&self.get("../api/ps").await?)
    }

    async fn get(&self, path: &str) -> Option<Value> {
        self.endpoint.query(path, None, ANSWER_TIME).await.ok()
    }
}

/// The size of the context at the latest reply, by the server's count.
fn counted(history: &[Message]) -> u64 {
    let latest = history.iter().rev().find_map(|message| match message {
        Message::Assistant(reply) => Some(reply.usage),
        _ => None,
    });
    latest.map_or(0, |usage| usage.prompt().saturating_add(usage.output))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
