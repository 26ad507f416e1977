//! The hooks on a conversation's events. An event that no plugin hears costs one look at the list.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use mortise_core::{Event, Position};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Hook;
use crate::dispatch::changes;
use crate::dispatch::loaded::Loaded;
use crate::{Dispatcher, HookEvent};

const MAX_CONTEXT_CHARS: usize = 16 << 10;
/// Over ten times what a model writes.
const MAX_SUMMARY_BYTES: usize = 1 << 20;

// Unknown keys are refused, since a misspelt one would otherwise be lost in silence.

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Context {
    text: Option<String>,
    /// The released contract took this here too, and gave it no meaning.
    #[serde(rename = "isError")]
    _is_error: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reviewed {
    text: Option<String>,
    #[serde(default)]
    handled: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Objection {
    block: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Summary {
    summary: Option<String>,
}

impl Dispatcher {
    pub fn hears(&self, event: HookEvent) -> bool {
        self.loaded().hooks_on(event).next().is_some()
    }

    /// Runs the hooks on an event that they cannot change. What they do to files is undone with the
    /// prompt at `position`.
    pub async fn announce(&self, event: HookEvent, input: &Value, position: Option<Position>) {
        let loaded = self.loaded();
        for hook in loaded.hooks_on(event) {
            if let Err(cause) = self.run::<Nothing>(&loaded, hook, input, position.clone()).await {
                (self.resources().observer)(Event::Warning(&cause));
            }
        }
    }

    /// What the user sent, as the `input` hooks leave it. `None` if one has dealt with it.
    ///
    /// # Errors
    ///
    /// If one fails, since it may be there to keep something from the model.
    pub async fn review_input(&self, mut text: String, is_running: bool) -> Result<Option<String>> {
        let loaded = self.loaded();
        for hook in loaded.hooks_on(HookEvent::Input) {
            let input = json!({ "text": text, "isRunning": is_running });
            match self.run(&loaded, hook, &input, None).await {
                Ok(Reviewed { handled: true, .. }) => return Ok(None),
                Ok(Reviewed { text: new, .. }) => text = new.unwrap_or(text),
                Err(cause) => bail!("that was not sent: {cause}"),
            }
        }
        Ok(Some(text))
    }

    /// Fails if a `before-switch` hook objects, or fails itself.
    pub async fn check_switch(&self, input: &Value) -> Result<()> {
        let loaded = self.loaded();
        for hook in loaded.hooks_on(HookEvent::BeforeSwitch) {
            let reply = self.run(&loaded, hook, input, None).await;
            if let Objection { block: Some(reason) } = reply.map_err(|cause| anyhow!(cause))? {
                bail!("{hook} keeps the conversation here: {reason:.2000}");
            }
        }
        Ok(())
    }

    /// The first that a `before-compact` hook gives. With none, the model is to write it.
    pub async fn summary(&self, input: &Value, position: Option<Position>) -> Option<String> {
        let loaded = self.loaded();
        for hook in loaded.hooks_on(HookEvent::BeforeCompact) {
            let trouble = match self.run(&loaded, hook, input, position.clone()).await {
                Ok(Summary { summary: None }) => continue,
                Ok(Summary { summary: Some(it) })
                    if it.trim().is_empty() || it.len() > MAX_SUMMARY_BYTES =>
                {
                    format!(
                        "{hook} gave a summary that is empty or over {} MiB",
                        MAX_SUMMARY_BYTES >> 20
                    )
                }
                Ok(Summary { summary }) => return summary,
                Err(cause) => cause,
            };
            (self.resources().observer)(Event::Warning(&trouble));
        }
        None
    }

    async fn run<T: DeserializeOwned>(
        &self,
        loaded: &Arc<Loaded>,
        hook: &Hook,
        input: &Value,
        position: Option<Position>,
    ) -> Result<T, String> {
        let recording = self.record(&format!("hook {}", hook.definition.name), position);
        let reply = loaded.run_hook(hook, input, recording.as_ref()).await;
        if let Some(recording) = &recording {
            changes::finish(recording).await;
        }
        reply
    }
}

impl Loaded {
    pub(in crate::dispatch) async fn context_from_hooks(self: &Arc<Self>) -> Vec<String> {
        let mut texts = Vec::new();
        for hook in self.hooks_on(HookEvent::Context) {
            let text = self.run_hook(hook, &json!({}), None).await.map_or_else(
                |cause| Some(format!("[Some context is missing: {cause}]")),
                |Context { text, .. }| text,
            );
            texts.extend(text.filter(|text| !text.trim().is_empty()).map(|text| {
                match text.char_indices().nth(MAX_CONTEXT_CHARS) {
                    Some((end, _)) => {
                        format!("{}\n[Cut at {MAX_CONTEXT_CHARS} characters.]", &text[..end])
                    }
                    None => text,
                }
            }));
        }
        texts
    }
}
