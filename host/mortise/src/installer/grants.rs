//! Showing, giving and taking back a plugin's stored grants.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mortise_permissions::Grant;
use mortise_plugins::Entry;
use mortise_policy::{Capability, Policy, Rule};
use mortise_sandbox::Scratch;

use super::Installer;
use crate::UsageError;

impl Installer {
    pub fn grants(&self, plugin: &Entry) -> Result<Vec<Grant>> {
        let stored = self.installed.grants.all()?.into_iter();
        Ok(stored.filter(|grant| grant.is_for(&plugin.id())).collect())
    }

    /// What granting `capability` to `plugin` would store. It must serve one of the plugin's needs.
    pub fn resolve_grant(&self, plugin: &Entry, capability: &Capability) -> Result<Capability> {
        let (capability, needs) = (self.resolve(capability), plugin.needs());
        let serves = |need: &Capability| {
            [self.resolve(need), need.map_path(|path| self.places.real(path))]
                .iter()
                .any(|need| need.declares(&capability) || capability.covers(need))
        };
        let name = &plugin.source.name;
        ensure!(
            plugin.offer.is_command || needs.iter().any(serves),
            UsageError(format!("`{name}` did not declare {capability}, so it could never use it"))
        );
        Ok(capability)
    }

    pub fn grant(&self, name: &str, capabilities: &[Capability]) -> Result<Vec<Capability>> {
        let plugin = self.plugin(name)?;
        let resolved = capabilities
            .iter()
            .map(|capability| self.resolve_grant(&plugin, capability))
            .collect::<Result<Vec<_>>>()?;
        self.installed.grants.add(
            &resolved
                .iter()
                .map(|capability| Grant::new(&plugin.id(), capability.clone()))
                .collect::<Vec<_>>(),
        )?;
        Ok(resolved)
    }

    /// Removes each stored grant that gives any part of `capabilities`, or all if there are none.
    pub fn revoke(&self, name: &str, capabilities: &[Capability]) -> Result<Vec<Capability>> {
        let unwanted: Vec<_> =
            capabilities.iter().map(|capability| self.resolve(capability)).collect();
        let overlaps = |held: &Capability| {
            unwanted.is_empty() || unwanted.iter().any(|one| one.covers(held) || held.covers(one))
        };
        let is_bundled = mortise_bundled::PLUGINS.iter().any(|plugin| plugin.name == name);
        let is_held = |grant: &Grant| grant.plugin == name || (is_bundled && grant.is_shared());
        let removed =
            self.installed.grants.remove(|grant| is_held(grant) && overlaps(&grant.capability))?;
        ensure!(
            !removed.is_empty(),
            "`{name}` has no such stored grant; `mortise plugin info {name}` shows what it has"
        );
        Ok(removed.into_iter().map(|grant| grant.capability).collect())
    }

    /// Whether `capability`, which is resolved, is within what `plugin` declared. A command declares
    /// nothing, and is held to the shell's rights.
    pub(super) fn is_declared(&self, plugin: &Entry, capability: &Capability) -> bool {
        let covers = |need: &Capability| self.resolve(need).covers(capability);
        !capability.comes_with_exec()
            && (plugin.offer.is_command || plugin.needs().iter().any(covers))
    }

    /// Unlike [`Capability::covers`], this knows that a broad grant reaches neither a protected
    /// path nor this machine.
    pub(super) fn gives(&self, held: &Capability, wanted: &Capability) -> bool {
        if held == wanted {
            return true;
        }
        let rules = vec![Rule::allow(held.clone())];
        let policy = Policy::new(vec![wanted.clone()], rules, Arc::clone(&self.protections));
        let is_local = matches!(wanted, Capability::Net(host) if host.is_loopback());
        policy.decide(wanted).is_ok_and(|permit| !(permit.public_only && is_local))
    }

    pub(super) fn resolve(&self, capability: &Capability) -> Capability {
        capability.map_path(|path| {
            if path == Path::new(Scratch::GUEST_PATH) {
                path.to_owned()
            } else {
                self.places.for_grant(path)
            }
        })
    }
}
