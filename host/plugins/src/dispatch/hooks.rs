//! Runs hooks. They fail closed: a call that a guard could not judge does not run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use mortise_core::{Denial, ToolCall, ToolResult, check_json_width};
use mortise_policy::Capability;
use mortise_sandbox::{CallContext, Gate};
use mortise_undo::Recording;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::arguments::{Arguments, validate};
use super::loaded::Loaded;
use super::output::{self, Reader};
use crate::{Entry, HookDefinition, HookEvent, Tool};

/// Every call waits for its hooks.
const HOOK_TIME: Duration = Duration::from_secs(10);
const MAX_CONTEXT_CHARS: usize = 16 << 10;

pub(super) struct Hook {
    plugin: Arc<Entry>,
    definition: HookDefinition,
    /// Set once `hooks` is known to be granted, by a rule or by an answer.
    is_approved: AtomicBool,
}

/// The call that a hook runs for. What the hook changes in files is undone with it.
#[derive(Clone, Copy)]
pub(super) struct Watched<'a> {
    pub(super) call: &'a ToolCall,
    pub(super) recording: Option<&'a Arc<Recording>>,
}

/// Unknown keys are refused, since a misspelt `block` would otherwise allow the call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    block: Option<String>,
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Replacement {
    text: Option<String>,
    is_error: Option<bool>,
}

impl Hook {
    pub(super) fn all_of(plugin: &Arc<Entry>) -> impl Iterator<Item = Self> {
        plugin.offer.hooks.iter().map(|definition| Self {
            plugin: Arc::clone(plugin),
            definition: definition.clone(),
            is_approved: false.into(),
        })
    }
}

impl Loaded {
    /// Fails if a guard that the user counts on is missing, broken or not granted.
    pub(super) async fn check_hooks(self: &Arc<Self>) -> Result<()> {
        let catalog = &self.catalog;
        let permissions = &self.resources.run.permissions;
        let is_guard = |name: &str| {
            permissions.rules().guards().iter().any(|guard| guard == name)
                || permissions.granted_guards().iter().any(|guard| guard == name)
        };
        if let Some(problem) =
            catalog.problems.iter().find(|problem| is_guard(&problem.source.name))
        {
            bail!("{problem}. It has hooks, so nothing runs without it; mend it or remove it");
        }
        if let Some(name) = permissions
            .rules()
            .guards()
            .into_iter()
            .find(|name| catalog.plugins.iter().all(|plugin| plugin.source.name != *name))
        {
            bail!(
                "`hooks` is granted to the plugin `{name}`, which is not there; restore it, or remove the rule or the plugin"
            );
        }
        for hook in self.hooks.iter().filter(|hook| !hook.is_approved.load(Relaxed)) {
            if let Err(denial) = self.gate_of(hook, None).require(&Capability::Hooks).await {
                let Denial { reason, flag, .. } = denial;
                let remedy = flag.map_or("Allow them".into(), |flag| format!("Pass {flag}"));
                let plugin = hook.plugin.source.label();
                bail!("{plugin} has hooks, but {reason}. {remedy}, or remove the plugin");
            }
            let siblings =
                self.hooks.iter().filter(|other| Arc::ptr_eq(&other.plugin, &hook.plugin));
            siblings.for_each(|sibling| sibling.is_approved.store(true, Relaxed));
        }
        Ok(())
    }

    /// Returns the arguments that every guard has accepted. Each rewrite is validated.
    pub(super) async fn before_call(
        self: &Arc<Self>,
        tool: &Tool,
        watched: Watched<'_>,
        mut arguments: Arguments,
    ) -> Result<Arguments, String> {
        let guards: Vec<_> = self.on(HookEvent::BeforeCall, &watched.call.name).collect();
        let mut last_rewriter = 0;
        for (place, guard) in guards.iter().enumerate() {
            if let Some(new) = self.judge(guard, watched, &arguments).await? {
                arguments = validate(tool, new).await.map_err(|violations| {
                    format!("{guard} rewrote the arguments, and they are not valid.{violations}")
                })?;
                last_rewriter = place;
            }
        }
        // The guards before the last rewrite have yet to see the arguments that will run.
        for guard in &guards[..last_rewriter] {
            if self.judge(guard, watched, &arguments).await?.is_some() {
                return Err(format!(
                    "{guard} and {} disagree about the arguments.",
                    guards[last_rewriter]
                ));
            }
        }
        Ok(arguments)
    }

    async fn judge(
        self: &Arc<Self>,
        guard: &Hook,
        watched: Watched<'_>,
        arguments: &Arguments,
    ) -> Result<Option<Arguments>, String> {
        match self.run_hook(guard, &describe(watched.call, arguments), watched.recording).await? {
            Verdict { block: Some(reason), .. } => {
                tracing::info!(tool = watched.call.name, "{guard} blocked a call: {reason:.200}");
                Err(format!("{guard} blocked it: {reason:.2000}"))
            }
            Verdict { arguments: new, .. } => Ok(new.filter(|new| new != arguments)),
        }
    }

    pub(super) async fn after_call(
        self: &Arc<Self>,
        watched: Watched<'_>,
        mut result: ToolResult,
        reader: Reader,
    ) -> ToolResult {
        let call = watched.call;
        for hook in self.on(HookEvent::AfterCall, &call.name) {
            if let Err(cause) = self.review(hook, watched, &mut result, reader).await {
                let withheld = format!("{} ran, but its result is withheld: {cause}", call.name);
                return ToolResult { receipt: result.receipt, ..ToolResult::error(withheld) };
            }
        }
        result
    }

    async fn review(
        self: &Arc<Self>,
        hook: &Hook,
        watched: Watched<'_>,
        result: &mut ToolResult,
        reader: Reader,
    ) -> Result<(), String> {
        let mut input = describe(watched.call, &watched.call.arguments);
        input["text"] = result.text().into();
        input["isError"] = result.is_error.into();
        input["details"] = result.details.clone();
        let Replacement { text, is_error } = self.run_hook(hook, &input, watched.recording).await?;
        result.is_error = is_error.unwrap_or(result.is_error);
        // Details can hold what the hook meant to take out.
        if let Some(text) = text {
            result.content = output::bound_text(text, reader).await?;
            result.details = Value::Null;
        }
        Ok(())
    }

    pub(super) async fn context_from_hooks(self: &Arc<Self>) -> Vec<String> {
        let mut texts = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.definition.event == HookEvent::Context) {
            let text = self.run_hook(hook, &json!({}), None).await.map_or_else(
                |cause| Some(format!("[Some context is missing: {cause}]")),
                |Replacement { text, .. }| text,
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

    fn on<'a>(&'a self, event: HookEvent, tool: &'a String) -> impl Iterator<Item = &'a Hook> {
        self.hooks.iter().filter(move |Hook { definition, .. }| {
            definition.event == event
                && (definition.tools.is_empty() || definition.tools.contains(tool))
        })
    }

    fn gate_of(
        self: &Arc<Self>,
        Hook { plugin, definition, .. }: &Hook,
        recording: Option<&Arc<Recording>>,
    ) -> Arc<Gate> {
        let name = format!("hook {}", definition.name);
        let context = self.context(&**plugin, name, None, &definition.needs, HOOK_TIME);
        Gate::new(CallContext { recording: recording.cloned(), ..context })
    }

    async fn run_hook<T: DeserializeOwned>(
        self: &Arc<Self>,
        hook: &Hook,
        input: &Value,
        recording: Option<&Arc<Recording>>,
    ) -> Result<T, String> {
        if !hook.is_approved.load(Relaxed) {
            return Err(format!("{hook} has not been granted `hooks`."));
        }
        let plugin = hook
            .plugin
            .plugin()
            .await
            .map_err(|cause| format!("{hook} did not load: {cause:#}"))?;
        let gate = self.gate_of(hook, recording);
        let finished =
            plugin.run_hook(&gate, hook.definition.name.clone(), input.to_string()).await;
        let denials = gate.close(!matches!(finished.outcome, Ok(Ok(_)))).await.receipt.denials;
        let denial = denials.first().map(|denial| format!("\n{denial}")).unwrap_or_default();
        let reply = finished.outcome.map_err(|fault| format!("{hook} {fault}{denial}"))?;
        let reply = reply.map_err(|message| format!("{hook} failed: {message:.2000}{denial}"))?;
        let invalid =
            |cause: String| format!("{hook} gave a reply that is not valid: {cause:.500}");
        check_json_width(reply.as_bytes()).map_err(|error| invalid(error.to_string()))?;
        serde_json::from_str(&reply).map_err(|error| invalid(error.to_string()))
    }
}

fn describe(call: &ToolCall, arguments: &Arguments) -> Value {
    let mut input = json!({ "callId": call.id, "tool": call.name, "arguments": arguments });
    if let Some(parent) = &call.parent {
        input["parentCallId"] = parent.as_str().into();
    }
    input
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the hook `{}` of the plugin `{}`", self.definition.name, self.plugin.source.name)
    }
}
