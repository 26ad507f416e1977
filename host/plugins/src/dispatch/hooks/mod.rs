//! Runs hooks: those around calls, and those on the conversation's events.

mod calls;
mod events;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, bail};
use mortise_core::{Denial, Event, Receipt, check_json_width};
use mortise_sandbox::{CallContext, Gate};
use mortise_undo::Recording;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::calls::{Judged, Watched};
use super::loaded::Loaded;
use crate::{Entry, HookDefinition, HookEvent};

pub(super) struct Hook {
    plugin: Arc<Entry>,
    definition: HookDefinition,
    /// Set once what its event needs is known to be granted, by a rule or by an answer.
    is_approved: AtomicBool,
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
        for hooks in self.hooks.chunk_by(|a, b| Arc::ptr_eq(&a.plugin, &b.plugin)) {
            self.approve(hooks).await?;
        }
        Ok(())
    }

    /// Asks in one question for what the events of one plugin's hooks need.
    async fn approve(self: &Arc<Self>, hooks: &[Hook]) -> Result<()> {
        let Some(Hook { plugin, definition, .. }) =
            hooks.iter().find(|it| !it.is_approved.load(Relaxed))
        else {
            return Ok(());
        };
        let needs = plugin.offer.needs_of_events();
        let name = format!("hook {}", definition.name);
        let gate = Gate::new(self.context(&**plugin, name, None, &needs, definition.time_limit()));
        gate.ask_for(&needs).await;
        let denials: Vec<_> = needs.iter().filter_map(|need| gate.check(need).err()).collect();
        if let Some(Denial { capability, reason, .. }) = denials.first() {
            let flags: Vec<_> =
                denials.iter().filter_map(|denial| denial.flag.as_deref()).collect();
            let remedy = if flags.is_empty() {
                "Allow them".into()
            } else {
                format!("Pass {}", flags.join(" "))
            };
            let plugin = plugin.source.label();
            bail!(
                "{plugin} has hooks, which need `{capability}`, but {reason}. {remedy}, or remove the plugin"
            );
        }
        hooks.iter().for_each(|hook| hook.is_approved.store(true, Relaxed));
        Ok(())
    }

    fn hooks_on(&self, event: HookEvent) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(move |hook| hook.definition.event == event)
    }

    fn gate_of(
        self: &Arc<Self>,
        Hook { plugin, definition, .. }: &Hook,
        recording: Option<&Arc<Recording>>,
    ) -> Arc<Gate> {
        let name = format!("hook {}", definition.name);
        let context =
            self.context(&**plugin, name, None, &definition.needs, definition.time_limit());
        Gate::new(CallContext { recording: recording.cloned(), ..context })
    }

    async fn run_hook<T: DeserializeOwned>(
        self: &Arc<Self>,
        hook: &Hook,
        input: &Value,
        recording: Option<&Arc<Recording>>,
    ) -> Result<T, String> {
        if !hook.is_approved.load(Relaxed) {
            return Err(format!("{hook} has not been granted `{}`.", hook.definition.event.need()));
        }
        // A first run links it, which is not the hook's time.
        let loaded = self.prepare(&*hook.plugin).await;
        loaded.map_err(|cause| format!("{hook} did not load: {cause:#}"))?;
        let gate = self.gate_of(hook, recording);
        let (reply, _) = exchange(&hook.plugin, &gate, &hook.definition.name, input).await;
        reply.map_err(|cause| format!("{hook} {cause}"))
    }
}

/// Runs the hook or the command `name`, and closes its gate. An error is the end of a sentence about it.
pub(super) async fn exchange<T: DeserializeOwned>(
    plugin: &Entry,
    gate: &Arc<Gate>,
    name: &str,
    input: &Value,
) -> (Result<T, String>, Receipt) {
    let finished = match plugin.plugin().await {
        Ok(linked) => linked.run_hook(gate, name.to_owned(), input.to_string()).await,
        Err(cause) => return (Err(format!("did not load: {cause:#}")), Receipt::default()),
    };
    // A crash's own text has it already.
    if !finished.printed.is_empty() && finished.outcome.is_ok() {
        let notice = Event::Notice { plugin: &plugin.source.name, text: &finished.printed };
        (gate.resources().observer)(notice);
    }
    let receipt = gate.close(!matches!(finished.outcome, Ok(Ok(_)))).await.receipt;
    let with_denial = |said: String| match receipt.denials.first().map(ToString::to_string) {
        Some(denial) if !said.contains(&denial) => format!("{said}\n{denial}"),
        _ => said,
    };
    let reply = match finished.outcome {
        Err(fault) => Err(with_denial(fault.to_string())),
        Ok(Err(message)) => Err(with_denial(format!("failed: {message:.2000}"))),
        Ok(Ok(reply)) => {
            parse(&reply).map_err(|cause| format!("gave a reply that is not valid: {cause:.500}"))
        }
    };
    (reply, receipt)
}

fn parse<T: DeserializeOwned>(reply: &str) -> Result<T, String> {
    check_json_width(reply.as_bytes()).map_err(|error| error.to_string())?;
    serde_json::from_str(reply).map_err(|error| error.to_string())
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the hook `{}` of the plugin `{}`", self.definition.name, self.plugin.source.name)
    }
}
