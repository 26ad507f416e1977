//! Runs hooks. They fail closed: a call that a guard could not judge does not run.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, bail};
use mortise_core::{Content, ToolCall, ToolResult, check_json_width};
use mortise_policy::Capability;
use mortise_sandbox::Terms;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::arguments::{Arguments, validate};
use crate::rights::{Asker, Rights};
use crate::{Catalog, Entry, HookDefinition, HookEvent, Tool, output};

/// Every call waits for its hooks.
const HOOK_TIME: Duration = Duration::from_secs(10);
const MAX_CONTEXT_CHARS: usize = 16 << 10;

pub(crate) struct Hooks {
    rights: Arc<Rights>,
    catalog: Arc<Catalog>,
    /// In the order of their plugins.
    all: Vec<Hook>,
}

struct Hook {
    plugin: Arc<Entry>,
    definition: HookDefinition,
    /// Set once `hooks` is known to be granted, by a rule or by an answer.
    is_approved: AtomicBool,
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

impl Hooks {
    pub(crate) fn new(catalog: &Arc<Catalog>, rights: &Arc<Rights>) -> Self {
        let all = catalog.plugins.iter().flat_map(|plugin| {
            let hook = |definition: &HookDefinition| Hook {
                plugin: Arc::clone(plugin),
                definition: definition.clone(),
                is_approved: false.into(),
            };
            plugin.offer.hooks.iter().map(hook)
        });
        Self { all: all.collect(), rights: Arc::clone(rights), catalog: Arc::clone(catalog) }
    }

    /// Fails if a guard that the user counts on is missing, broken or not granted.
    pub(crate) async fn check(&self) -> Result<()> {
        let catalog = &self.catalog;
        let is_guard = |name: &str| {
            self.rights.rules.guards().any(|guard| guard == name)
                || self.rights.consent.guards().iter().any(|guard| guard == name)
        };
        if let Some(problem) =
            catalog.problems.iter().find(|problem| is_guard(&problem.source.name))
        {
            bail!("{problem}. It has hooks, so nothing runs without it; mend it or remove it");
        }
        if let Some(name) = self
            .rights
            .rules
            .guards()
            .find(|&name| catalog.plugins.iter().all(|plugin| plugin.source.name != name))
        {
            bail!(
                "`hooks` is granted to the plugin `{name}`, which is not there; restore it, or remove the rule or the plugin"
            );
        }
        for hook in self.all.iter().filter(|hook| !hook.is_approved.load(Relaxed)) {
            let Terms { policy, authority, .. } = self.terms(hook);
            if let Err(refusal) = policy.decide(&Capability::Hooks)
                && !(refusal.is_open()
                    && authority.ask(&[(Capability::Hooks, refusal.clone())]).await)
            {
                let (plugin, flag) =
                    (hook.plugin.source.label(), authority.flag(Capability::Hooks));
                bail!("{plugin} has hooks, but {refusal}. Pass {flag}, or remove the plugin");
            }
            let siblings = self.all.iter().filter(|other| Arc::ptr_eq(&other.plugin, &hook.plugin));
            siblings.for_each(|sibling| sibling.is_approved.store(true, Relaxed));
        }
        Ok(())
    }

    /// Returns the arguments that every guard has accepted. Each rewrite is validated.
    pub(crate) async fn before(
        &self,
        tool: &Tool,
        call: &ToolCall,
        mut arguments: Arguments,
    ) -> Result<Arguments, String> {
        let guards: Vec<_> = self.on(HookEvent::BeforeCall, &call.name).collect();
        let mut last_rewriter = 0;
        for (place, guard) in guards.iter().enumerate() {
            if let Some(new) = self.judge(guard, call, &arguments).await? {
                arguments = validate(tool, new).await.map_err(|violations| {
                    format!("{guard} rewrote the arguments, and they are not valid.{violations}")
                })?;
                last_rewriter = place;
            }
        }
        // The guards before the last rewrite have yet to see the arguments that will run.
        for guard in &guards[..last_rewriter] {
            if self.judge(guard, call, &arguments).await?.is_some() {
                return Err(format!(
                    "{guard} and {} disagree about the arguments.",
                    guards[last_rewriter]
                ));
            }
        }
        Ok(arguments)
    }

    async fn judge(
        &self,
        guard: &Hook,
        call: &ToolCall,
        arguments: &Arguments,
    ) -> Result<Option<Arguments>, String> {
        let input = json!({ "callId": call.id, "tool": call.name, "arguments": arguments });
        match self.run(guard, &input).await? {
            Verdict { block: Some(reason), .. } => {
                Err(format!("{guard} blocked it: {reason:.2000}"))
            }
            Verdict { arguments: new, .. } => Ok(new.filter(|new| new != arguments)),
        }
    }

    pub(crate) async fn after(
        &self,
        call: &ToolCall,
        arguments: &Arguments,
        mut result: ToolResult,
    ) -> ToolResult {
        for hook in self.on(HookEvent::AfterCall, &call.name) {
            let input = json!({
                "callId": call.id, "tool": call.name, "arguments": arguments,
                "text": result.text(), "isError": result.is_error, "details": result.details,
            });
            match self.run(hook, &input).await {
                Ok(Replacement { text, is_error }) => {
                    result.is_error = is_error.unwrap_or(result.is_error);
                    // Details can hold what the hook meant to take out.
                    if let Some(text) = text {
                        result.content = output::bound_text(text).await;
                        result.details = Value::Null;
                    }
                }
                Err(cause) => {
                    let content = vec![Content::text(format!(
                        "{} ran, but its result is withheld: {cause}",
                        call.name
                    ))];
                    return ToolResult {
                        content,
                        is_error: true,
                        receipt: result.receipt,
                        ..ToolResult::default()
                    };
                }
            }
        }
        result
    }

    pub(crate) async fn context(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for hook in self.all.iter().filter(|hook| hook.definition.event == HookEvent::Context) {
            let text = self.run(hook, &json!({})).await.map_or_else(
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
        self.all.iter().filter(move |Hook { definition, .. }| {
            definition.event == event
                && (definition.tools.is_empty() || definition.tools.contains(tool))
        })
    }

    fn terms(&self, Hook { plugin, definition, .. }: &Hook) -> Terms {
        let asker = Asker { name: format!("hook {}", definition.name), call: None };
        Terms {
            ask_first: false,
            ..self.rights.terms(
                &self.catalog,
                plugin,
                asker,
                &definition.needs,
                HOOK_TIME,
                Arc::new(|_| {}),
            )
        }
    }

    async fn run<T: DeserializeOwned>(&self, hook: &Hook, input: &Value) -> Result<T, String> {
        if !hook.is_approved.load(Relaxed) {
            return Err(format!("{hook} has not been granted `hooks`."));
        }
        let plugin = hook
            .plugin
            .plugin()
            .await
            .map_err(|cause| format!("{hook} did not load: {cause:#}"))?;
        let finished = plugin
            .run_hook(self.terms(hook), hook.definition.name.clone(), input.to_string())
            .await;
        let denial = finished
            .receipt
            .denials
            .first()
            .map(|denial| format!("\n{denial}"))
            .unwrap_or_default();
        let reply = finished.outcome.map_err(|fault| format!("{hook} {fault}{denial}"))?;
        let reply = reply.map_err(|message| format!("{hook} failed: {message:.2000}{denial}"))?;
        let invalid =
            |cause: String| format!("{hook} gave a reply that is not valid: {cause:.500}");
        check_json_width(reply.as_bytes()).map_err(|error| invalid(error.to_string()))?;
        serde_json::from_str(&reply).map_err(|error| invalid(error.to_string()))
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the hook `{}` of the plugin `{}`", self.definition.name, self.plugin.source.name)
    }
}
