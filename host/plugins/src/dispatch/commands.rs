//! Runs plugins' slash commands, and asks them for completions.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use mortise_core::{Event, Observer, RunError, ToolCall, ToolResult};
use mortise_policy::Capability;
use mortise_sandbox::{CallContext, Gate};
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::hooks::exchange;
use super::reentry::Reentry;
use super::{Dispatcher, call, changes};
use crate::PluginCommand;

/// Typing goes on meanwhile, but a later answer would help nobody.
const COMPLETION_TIME: Duration = Duration::from_secs(10);
const MAX_COMPLETIONS: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// What comes of a command.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandReply {
    /// Markdown, for the user.
    pub text: Option<String>,
    pub prompt: Option<String>,
}

#[derive(Deserialize)]
pub struct Completion {
    pub label: String,
    pub detail: Option<String>,
}

#[derive(Deserialize)]
struct Completions {
    #[serde(default)]
    completions: Vec<Completion>,
}

impl Dispatcher {
    /// If the command gives live output or calls a tool, `observer` hears of it as a call.
    pub async fn run_command(
        &self,
        PluginCommand { plugin, definition }: &PluginCommand,
        argument: &str,
        observer: Observer,
        cancel: &CancellationToken,
    ) -> Result<CommandReply> {
        let name = format!("/{}", definition.name);
        let input = json!({ "argument": argument });
        let call = Arc::new(ToolCall::parse("command", &name, &input.to_string()));
        let announced = Arc::new(Once::new());
        let beneath = announcing(&call, &observer, &announced);

        let loaded = self.loaded();
        let prepared = cancel.run_until_cancelled(loaded.prepare(&**plugin)).await;
        prepared
            .ok_or(RunError::Aborted)?
            .map_err(|cause| anyhow!("{name} did not load: {cause:#}"))?;
        let recording = self.record(&name, None);
        let time_limit = Duration::from_secs(definition.seconds.into());
        let shown = Some(Arc::clone(&call));
        let context = loaded.context(&**plugin, name.clone(), shown, &definition.needs, time_limit);
        let gate = Gate::new(CallContext {
            progress: call::progress(Arc::clone(&call), Arc::clone(&beneath), None),
            tools: Some(Arc::new(Reentry {
                loaded,
                observer: beneath,
                recording: recording.clone(),
            })),
            recording: recording.clone(),
            ..context
        });
        let start = Instant::now();
        let run = async {
            gate.ask_if_ungranted().await;
            exchange::<CommandReply>(plugin, &gate, &name, &input).await
        };
        let (reply, receipt) = match cancel.run_until_cancelled(run).await {
            Some((reply, receipt)) => (reply.map_err(|cause| anyhow!("{name} {cause}")), receipt),
            None => (Err(RunError::Aborted.into()), gate.close(true).await.receipt),
        };
        let mut result = ToolResult { receipt, is_error: reply.is_err(), ..ToolResult::default() };
        if let Some(recording) = &recording {
            *result.receipt.changes = changes::finish(recording).await;
        }
        if announced.is_completed() {
            observer(Event::ToolExecutionEnd {
                call: &call,
                result: &result,
                duration: start.elapsed(),
            });
        }
        let reply = reply?;
        anyhow::ensure!(
            reply.text.iter().chain(&reply.prompt).all(|text| text.len() <= MAX_TEXT_BYTES),
            "{name} gave over {} MiB of text",
            MAX_TEXT_BYTES >> 20
        );
        Ok(reply)
    }

    /// What could follow the words `before` in the command's argument. The user has not yet run
    /// anything, so the command can ask nothing and only read.
    pub async fn complete(&self, command: &PluginCommand, before: &str) -> Vec<Completion> {
        let PluginCommand { plugin, definition } = command;
        // A mere key does not start the compiler.
        if !definition.completes || plugin.is_uncompiled() {
            return Vec::new();
        }
        let name = format!("/{}", definition.name);
        let needs: Vec<_> = definition.needs.iter().filter_map(reading).collect();
        let work = async {
            plugin.plugin().await?;
            let context =
                self.loaded().context(&**plugin, name.clone(), None, &needs, COMPLETION_TIME);
            let gate =
                Gate::new(CallContext { is_quiet: true, time_limit: COMPLETION_TIME, ..context });
            let (reply, _) = exchange(plugin, &gate, &name, &json!({ "complete": before })).await;
            reply.map_err(|cause| anyhow!("the completion of {name} {cause}"))
        };
        match work.await {
            Ok(Completions { mut completions }) => {
                completions.truncate(MAX_COMPLETIONS);
                completions
            }
            Err(error) => {
                tracing::warn!("{error:#}");
                Vec::new()
            }
        }
    }
}

/// An observer that first reports the start of `call`, once.
fn announcing(call: &Arc<ToolCall>, observer: &Observer, announced: &Arc<Once>) -> Observer {
    let call = Arc::clone(call);
    let observer = Arc::clone(observer);
    let announced = Arc::clone(announced);
    Arc::new(move |event| {
        announced.call_once(|| observer(Event::ToolExecutionStart(&call)));
        observer(event);
    })
}

/// The part of a need that reaches nothing outside the plugin but to read it.
fn reading(need: &Capability) -> Option<Capability> {
    match need {
        Capability::Write(tree) => Some(Capability::Read(tree.clone())),
        Capability::Steer => Some(Capability::Conversation),
        Capability::Read(_) | Capability::Env(_) | Capability::State | Capability::Conversation => {
            Some(need.clone())
        }
        _ => None,
    }
}
