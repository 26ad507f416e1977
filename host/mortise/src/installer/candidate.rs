//! Installing, in two steps: a plugin is fetched and checked, and after the user's answer stored.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mortise_permissions::Grant;
use mortise_plugins::{Arrival, Entry, Hold, MAX_PLUGIN_BYTES, Pin, Source, sha256};
use mortise_policy::{Capability, Policy, Protection, Refusal, is_name};
use mortise_registry::{Location, Progress};

use super::Installer;
use crate::{UsageError, temporary_directory};

pub(super) const HAS_HOOKS: &str =
    "has hooks, and Mortise does not start while those are not granted";

/// A plugin that has been fetched and checked, and is not yet installed.
pub struct Candidate {
    pub plugin: Arc<Entry>,
    pub pin: Pin,
    /// What is installed under its name now.
    pub replaces: Option<Pin>,
    pub needs: Vec<Need>,
    /// The grants that it takes over from the version that it updates.
    pub carried: Vec<Grant>,
    /// The same bytes are already in place, under the same record.
    pub is_current: bool,
    wasm: Vec<u8>,
}

impl Candidate {
    /// Whether it replaces bytes that the user may have pinned, so that they must be asked.
    pub fn may_break_a_pin(&self) -> bool {
        self.pin.hold != Hold::Pinned
            && (self.replaces.as_ref())
                .is_some_and(|old| old.hold == Hold::Unknown && old.sha256 != self.pin.sha256)
    }
}

/// What the user said about the bytes to install.
#[derive(Clone, Copy, Debug)]
pub enum Pinning<'a> {
    /// Nothing, so a pin that the installed plugin has still holds.
    Keep,
    /// They must have this SHA-256, now and at each update.
    To(&'a str),
    Unpin,
}

impl Pinning<'_> {
    /// The record for the bytes that came from `location`, if they may replace `old`.
    fn judge(self, location: &Location, sha256: String, old: Option<&Pin>) -> Result<Pin> {
        let hold = match (self, old) {
            (Self::To(expected), _) => {
                ensure!(
                    expected.eq_ignore_ascii_case(&sha256),
                    "{location} has the SHA-256 {sha256}, and not {expected}. Nothing was installed"
                );
                Hold::Pinned
            }
            (Self::Unpin, _) => Hold::Free,
            (Self::Keep, _) if location.is_immutable() => Hold::Pinned,
            (Self::Keep, Some(old)) if old.sha256 == sha256 => old.hold,
            (Self::Keep, Some(old)) => {
                ensure!(
                    old.hold != Hold::Pinned,
                    "it is pinned to the SHA-256 {}, but {location} has {sha256}. Nothing was \
                     installed. To take other bytes, pass their hash as --sha256, or --unpin",
                    old.sha256
                );
                Hold::Free
            }
            (Self::Keep, None) => Hold::Free,
        };
        Ok(Pin { sha256, source: location.to_string(), hold })
    }
}

pub struct Need {
    /// As the plugin wrote it.
    pub declared: Capability,
    /// What a grant of it would be, in this workspace.
    pub capability: Capability,
    /// The default protection that a grant would lift.
    pub protection: Option<Protection>,
    /// The version that it updates did not declare it.
    pub is_new: bool,
}

impl Need {
    /// Whether only a user who has seen or typed it can grant it.
    pub fn must_be_named(&self) -> bool {
        self.protection.is_some()
            || self.capability.may_show_credential()
            || matches!(
                self.capability,
                Capability::Exec(_)
                    | Capability::Tool(_)
                    | Capability::Hooks
                    | Capability::Model
                    | Capability::Conversation
                    | Capability::Steer
                    | Capability::Secret { .. }
            )
    }

    /// A protection is lifted only if the user was warned of it.
    pub(super) fn agreed_for(&self, plugin: &Entry) -> Grant {
        let wholesale = self.protection.is_none();
        Grant { wholesale, ..Grant::new(&plugin.id(), self.capability.clone()) }
    }
}

impl Installer {
    /// Fetches and checks a plugin, and changes nothing. Only an update carries grants over.
    pub async fn prepare(
        &self,
        source: &str,
        name: Option<&str>,
        pinning: Pinning<'_>,
        is_update: bool,
        progress: Progress<'_>,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Candidate> {
        let location = Location::parse(source).map_err(|error| UsageError(format!("{error:#}")))?;
        let name = name.map_or_else(|| location.name(), String::from);
        ensure!(
            is_name(&name),
            UsageError(format!(
                "`{name}` cannot name a plugin; pass --name with letters, digits, _, - and . only"
            ))
        );
        let replaces = self.occupant(&name, "remove it, or pass --name")?;
        let wasm = location.fetch(None, MAX_PLUGIN_BYTES, progress).await?;
        let pin = pinning.judge(&location, sha256(&wasm), replaces.as_ref())?;
        let loaded = self.inspect_bytes(&name, &wasm, on_compile).await.and_then(|plugin| {
            self.catalog().check_fit(std::slice::from_ref(&plugin)).map(|()| plugin)
        });
        let plugin = loaded.with_context(|| format!("cannot install {location}"))?;

        // A file that was changed after approval vouches for nothing.
        let old = self
            .plugin(&name)
            .ok()
            .filter(|old| replaces.as_ref().is_some_and(|pin| pin.sha256 == old.sha256));
        let is_current = old.is_some() && replaces.as_ref() == Some(&pin);
        let is_same = |old: &Pin| old.sha256 == pin.sha256 && old.source == pin.source;
        let old = old.filter(|_| is_update || replaces.as_ref().is_some_and(is_same));
        let old_needs = old.as_deref().map(proposed).unwrap_or_default();
        let needs = proposed(&plugin).into_iter().map(|it| self.need(it, &old_needs)).collect();
        let mut carried = old.map_or(Ok(Vec::new()), |old| self.grants(&old))?;
        carried.retain(|grant| self.resolve_grant(&plugin, &grant.capability).is_ok());
        Ok(Candidate { plugin, pin, replaces, needs, carried, is_current, wasm })
    }

    /// `named` are grants that the user typed, and `agreed` the needs that they said yes to.
    /// Returns all that the plugin now holds.
    pub fn install(
        &self,
        candidate: &Candidate,
        named: Vec<Capability>,
        agreed: &[&Need],
    ) -> Result<Vec<Capability>> {
        let Candidate { plugin, pin, carried, wasm, .. } = candidate;
        let grant = |capability: &Capability, wholesale| Grant {
            wholesale,
            ..Grant::new(&plugin.id(), capability.clone())
        };
        let grants: Vec<_> = (carried.iter().map(|old| grant(&old.capability, old.wholesale)))
            .chain(agreed.iter().map(|need| need.agreed_for(plugin)))
            .chain(named.iter().map(|capability| grant(capability, false)))
            .collect();
        let name = &plugin.source.name;
        let held: Vec<_> = grants.iter().map(|grant| grant.capability.clone()).collect();
        if let Some(need) = ungranted_hook(plugin, &held) {
            bail!(UsageError(format!("`{name}` {HAS_HOOKS}; pass --allow {need}")));
        }
        self.installed.put(&[Arrival { name, wasm, pin: pin.clone(), grants }]).map(|()| held)
    }

    /// What is installed as `name`. A file that no install wrote is an error, with `remedy`.
    pub(super) fn occupant(&self, name: &str, remedy: &str) -> Result<Option<Pin>> {
        // In this order, because an install records a plugin before it writes its file.
        let file = self.installed.file(name);
        let is_there = file.symlink_metadata().is_ok();
        let pin = self.pins()?.remove(name);
        ensure!(pin.is_some() || !is_there, "{} was put there by hand; {remedy}", file.display());
        Ok(pin)
    }

    pub(super) async fn inspect_bytes(
        &self,
        name: &str,
        wasm: &[u8],
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Arc<Entry>> {
        let directory = temporary_directory()?;
        let draft = directory.path().join(format!("{name}.wasm"));
        fs::write(&draft, wasm)?;
        self.inspect(&draft, on_compile).await
    }

    pub(super) fn need(&self, declared: Capability, old_needs: &[Capability]) -> Need {
        let capability = self.resolve(&declared);
        let protection =
            match Policy::new(vec![capability.clone()], Vec::new(), Arc::clone(&self.protections))
                .decide(&capability)
            {
                Err(Refusal::Protected(protection)) => Some(protection),
                _ => None,
            };
        // A broader need covers a protected path in name only.
        let is_new = !old_needs.iter().any(|old| {
            *old == declared || (protection.is_none() && self.resolve(old).covers(&capability))
        });
        Need { declared, capability, protection, is_new }
    }
}

/// A plain component's needs are only the most that it could ever be granted, so it asks for none.
fn proposed(plugin: &Entry) -> Vec<Capability> {
    if plugin.offer.is_plain { Vec::new() } else { plugin.offer.needs() }
}

/// What one of the plugin's hooks needs in order to run at all, and `held` does not give.
pub(super) fn ungranted_hook(plugin: &Entry, held: &[Capability]) -> Option<Capability> {
    let mut needs = plugin.offer.needs_of_events().into_iter();
    needs.find(|need| !held.iter().any(|capability| capability.covers(need)))
}
