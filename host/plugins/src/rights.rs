//! Puts together the terms that a tool, hook or command runs under.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise_core::{Progress, ToolCall};
use mortise_policy::{Capability, Effect, Policy, Rule};
use mortise_sandbox::{
    Command, CommandRights, Commands, PluginResources, RunResources, Scratch, Terms,
};

use crate::consent::CallAuthority;
use crate::{Catalog, Consent, Entry, Rules, Tenants};

pub(crate) struct Rights {
    pub(crate) world: Arc<RunResources>,
    pub(crate) rules: Rules,
    pub(crate) consent: Arc<Consent>,
    tenants: Mutex<Tenants>,
}

/// The tool, hook or command that is to run, as a question names it.
pub(crate) struct Asker {
    pub(crate) name: String,
    /// The call that it runs for.
    pub(crate) call: Option<Arc<ToolCall>>,
}

impl Rights {
    pub(crate) fn new(
        world: RunResources,
        rules: Rules,
        consent: Consent,
        tenants: Tenants,
    ) -> Self {
        Self { world: Arc::new(world), rules, consent: Arc::new(consent), tenants: tenants.into() }
    }

    pub(crate) fn tenants(&self) -> MutexGuard<'_, Tenants> {
        self.tenants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `time_limit` holds unless the user set one.
    pub(crate) fn terms(
        self: &Arc<Self>,
        catalog: &Arc<Catalog>,
        plugin: &Arc<Entry>,
        asker: Asker,
        needs: &[Capability],
        time_limit: Duration,
        progress: Progress,
    ) -> Terms {
        let tenant = self.tenants().get(&plugin.source);
        let commands = CallCommands {
            rights: Arc::clone(self),
            catalog: Arc::clone(catalog),
            scratch: Arc::clone(&tenant.scratch),
            call: asker.call.clone(),
        };
        let (policy, authority) = self.authorise(plugin, asker, needs, &tenant.scratch);
        Terms {
            run: Arc::clone(&self.world),
            // A grant of any size shows that the user has already thought about this plugin.
            ask_first: !plugin.source.is_bundled()
                && policy.rules.iter().all(|rule| rule.effect == Effect::Deny),
            commands: Arc::new(commands),
            time_limit: self.world.limits.time.unwrap_or(time_limit),
            plugin: tenant,
            policy,
            authority,
            progress,
        }
    }

    fn authorise(
        &self,
        plugin: &Arc<Entry>,
        Asker { name, call }: Asker,
        needs: &[Capability],
        scratch: &Arc<Scratch>,
    ) -> (Policy, Arc<CallAuthority>) {
        let mut policy = self.rules.policy(&plugin.source, &name, needs, scratch);
        let remembered =
            self.consent.rules(plugin, scratch).into_iter().map(|rule| match rule.effect {
                Effect::Allow => Rule { effect: Effect::Remembered, ..rule },
                _ => rule,
            });
        policy.rules.extend(remembered);
        let authority = CallAuthority {
            consent: Arc::clone(&self.consent),
            plugin: Arc::clone(plugin),
            tool: name,
            call,
            scratch: Arc::clone(scratch),
            policy: policy.clone(),
        };
        (policy, Arc::new(authority))
    }
}

/// The commands, as one call meets them: they share its `/tmp`.
struct CallCommands {
    rights: Arc<Rights>,
    catalog: Arc<Catalog>,
    scratch: Arc<Scratch>,
    call: Option<Arc<ToolCall>>,
}

#[async_trait]
impl Commands for CallCommands {
    fn names(&self) -> Vec<String> {
        self.catalog.commands().map(|command| command.source.name.clone()).collect()
    }

    async fn load(&self, name: &str) -> Result<(Command, Option<CommandRights>)> {
        let entry = self
            .catalog
            .commands()
            .find(|command| command.source.name == name)
            .context("command not found")?;
        let rights = (!entry.source.is_bundled()).then(|| {
            let asker = Asker { name: format!("command {name}"), call: self.call.clone() };
            let (policy, authority) = self.rights.authorise(entry, asker, &[], &self.scratch);
            let state_file = self.rights.tenants().get(&entry.source).state_file.clone();
            let tenant = PluginResources::new(Arc::clone(&self.scratch), state_file);
            CommandRights { rules: policy.rules, authority, plugin: Arc::new(tenant) }
        });
        Ok((entry.command().await?.clone(), rights))
    }
}
