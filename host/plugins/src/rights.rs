//! Puts together the terms that a tool, hook or command runs under.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise_core::Progress;
use mortise_policy::{Capability, Effect, Policy};
use mortise_sandbox::{Command, CommandRights, Commands, Scratch, Tenant, Terms, World};

use crate::cache::sha256;
use crate::consent::CallAuthority;
use crate::{Catalog, Consent, Entry, Rules, Source};

pub(crate) struct Rights {
    pub(crate) world: Arc<World>,
    pub(crate) rules: Rules,
    pub(crate) consent: Arc<Consent>,
    commands: Vec<Arc<Entry>>,
    /// By plugin name.
    tenants: HashMap<String, Arc<Tenant>>,
}

impl Rights {
    pub(crate) fn new(
        catalog: &Catalog,
        world: World,
        rules: Rules,
        consent: Consent,
        state_directory: &Path,
        new_scratch: impl Fn(&str) -> Scratch,
    ) -> Self {
        let shared = Arc::new(new_scratch("bundled"));
        let tenants = catalog.plugins.iter().map(|plugin| {
            let identity = identity(&plugin.source);
            let scratch = if plugin.source.is_bundled() {
                Arc::clone(&shared)
            } else {
                Arc::new(new_scratch(&identity))
            };
            let tenant = Tenant::new(scratch, state_directory.join(identity + ".sqlite"));
            (plugin.source.name.clone(), Arc::new(tenant))
        });
        let commands =
            catalog.plugins.iter().filter(|plugin| plugin.offer.is_command).cloned().collect();
        Self {
            tenants: tenants.collect(),
            commands,
            world: Arc::new(world),
            rules,
            consent: Arc::new(consent),
        }
    }

    /// `time_limit` holds unless the user set one.
    pub(crate) fn terms(
        self: &Arc<Self>,
        plugin: &Arc<Entry>,
        tool: &str,
        needs: &[Capability],
        time_limit: Duration,
        progress: Progress,
    ) -> Terms {
        let tenant = Arc::clone(&self.tenants[&plugin.source.name]);
        let (policy, authority) = self.authorise(plugin, tool, needs, &tenant.scratch);
        Terms {
            world: Arc::clone(&self.world),
            // A grant of any size shows that the user has already thought about this plugin.
            ask_first: !plugin.source.is_bundled()
                && policy.rules.iter().all(|rule| rule.effect == Effect::Deny),
            commands: Arc::new(CallCommands {
                rights: Arc::clone(self),
                scratch: Arc::clone(&tenant.scratch),
            }),
            time_limit: self.world.limits.time.unwrap_or(time_limit),
            tenant,
            policy,
            authority,
            progress,
        }
    }

    fn authorise(
        &self,
        plugin: &Arc<Entry>,
        tool: &str,
        needs: &[Capability],
        scratch: &Arc<Scratch>,
    ) -> (Policy, Arc<CallAuthority>) {
        let mut policy = self.rules.policy(&plugin.source, tool, needs, scratch);
        policy.rules.extend(self.consent.rules(plugin, scratch));
        let authority = CallAuthority {
            consent: Arc::clone(&self.consent),
            plugin: Arc::clone(plugin),
            tool: tool.to_owned(),
            scratch: Arc::clone(scratch),
            policy: policy.clone(),
        };
        (policy, Arc::new(authority))
    }
}

/// The commands, as one call meets them: they share its `/tmp`.
struct CallCommands {
    rights: Arc<Rights>,
    scratch: Arc<Scratch>,
}

#[async_trait]
impl Commands for CallCommands {
    fn names(&self) -> Vec<String> {
        self.rights.commands.iter().map(|command| command.source.name.clone()).collect()
    }

    async fn load(&self, name: &str) -> Result<(Command, Option<CommandRights>)> {
        let entry = self
            .rights
            .commands
            .iter()
            .find(|command| command.source.name == name)
            .context("command not found")?;
        let rights = (!entry.source.is_bundled()).then(|| {
            let (policy, authority) =
                self.rights.authorise(entry, &format!("command {name}"), &[], &self.scratch);
            let tenant = Tenant::new(
                Arc::clone(&self.scratch),
                self.rights.tenants[name].state_file.clone(),
            );
            CommandRights { rules: policy.rules, authority, tenant: Arc::new(tenant) }
        });
        Ok((entry.command().await?.clone(), rights))
    }
}

/// State and scratch space follow a plugin's path, so they outlive a rebuild but are closed to a
/// namesake elsewhere.
fn identity(plugin: &Source) -> String {
    match plugin.file() {
        None => plugin.name.clone(),
        Some(path) => {
            format!("{}@{:.16}", plugin.name, sha256(path.as_os_str().as_encoded_bytes()))
        }
    }
}
