//! The hooks around a call. They fail closed: a call that a guard could not judge does not run.

use std::sync::Arc;

use mortise_core::{ToolCall, ToolResult};
use mortise_undo::Recording;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Hook;
use crate::dispatch::arguments::{Arguments, validate};
use crate::dispatch::loaded::Loaded;
use crate::dispatch::output::{self, Reader};
use crate::{HookEvent, Tool};

/// The call that a hook runs for. What the hook changes in files is undone with it.
#[derive(Clone, Copy)]
pub(in crate::dispatch) struct Watched<'a> {
    pub(in crate::dispatch) call: &'a ToolCall,
    pub(in crate::dispatch) recording: Option<&'a Arc<Recording>>,
}

/// What the guards make of a call that none of them blocks.
pub(in crate::dispatch) struct Judged {
    /// Every guard has accepted these.
    pub(in crate::dispatch) arguments: Arguments,
    /// Why guards want the user's yes.
    pub(in crate::dispatch) doubts: Vec<String>,
}

/// Unknown keys are refused, since a misspelt `block` would otherwise allow the call.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Verdict {
    block: Option<String>,
    ask: Option<String>,
    arguments: Option<Arguments>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Replacement {
    text: Option<String>,
    is_error: Option<bool>,
}

impl Loaded {
    /// Each rewrite is validated.
    pub(in crate::dispatch) async fn before_call(
        self: &Arc<Self>,
        tool: &Tool,
        watched: Watched<'_>,
        mut arguments: Arguments,
    ) -> Result<Judged, String> {
        let guards: Vec<_> = self.on(HookEvent::BeforeCall, &watched.call.name).collect();
        let mut last_rewriter = 0;
        let mut doubts = Vec::new();
        for (place, guard) in guards.iter().enumerate() {
            if let Some(new) = self.judge(guard, watched, &arguments, &mut doubts).await? {
                arguments = validate(tool, new).await.map_err(|violations| {
                    format!("{guard} rewrote the arguments, and they are not valid.{violations}")
                })?;
                last_rewriter = place;
            }
        }
        // The guards before the last rewrite have yet to see the arguments that will run.
        for guard in &guards[..last_rewriter] {
            if self.judge(guard, watched, &arguments, &mut doubts).await?.is_some() {
                return Err(format!(
                    "{guard} and {} disagree about the arguments.",
                    guards[last_rewriter]
                ));
            }
        }
        Ok(Judged { arguments, doubts })
    }

    async fn judge(
        self: &Arc<Self>,
        guard: &Hook,
        watched: Watched<'_>,
        arguments: &Arguments,
        doubts: &mut Vec<String>,
    ) -> Result<Option<Arguments>, String> {
        match self.run_hook(guard, &describe(watched.call, arguments), watched.recording).await? {
            Verdict { block: Some(reason), .. } => {
                tracing::info!(tool = watched.call.name, "{guard} blocked a call: {reason:.200}");
                Err(format!("{guard} blocked it: {reason:.2000}"))
            }
            Verdict { arguments: new, ask, .. } => {
                let doubt = ask.map(|reason| format!("{guard} says: {reason:.500}"));
                doubts.extend(doubt.filter(|doubt| !doubts.contains(doubt)));
                Ok(new.filter(|new| new != arguments))
            }
        }
    }

    pub(in crate::dispatch) async fn after_call(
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

    fn on<'a>(&'a self, event: HookEvent, tool: &'a String) -> impl Iterator<Item = &'a Hook> {
        self.hooks_on(event).filter(move |Hook { definition, .. }| {
            definition.tools.is_empty() || definition.tools.contains(tool)
        })
    }
}

fn describe(call: &ToolCall, arguments: &Arguments) -> Value {
    let mut input = json!({ "callId": call.id, "tool": call.name, "arguments": arguments });
    if let Some(parent) = &call.parent {
        input["parentCallId"] = parent.as_str().into();
    }
    input
}
