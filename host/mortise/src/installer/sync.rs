//! Installing what `mortise.lock` lists, in two steps. The plan comes from the file alone, so
//! nothing that a stranger names is contacted, read or compiled before the user has seen it.

use std::path::{Component, Path};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mortise_permissions::Grant;
use mortise_plugins::{Arrival, Entry, Hold, MAX_PLUGIN_BYTES, Pin, Source, sha256};
use mortise_policy::{Capability, UserRule};
use mortise_registry::{Location, Progress};

use super::candidate::{HAS_HOOKS, ungranted_hook};
use super::lock_file::{self, Locked, NAME};
use super::{Installer, Need};
use crate::UsageError;

/// The plugins are held in memory until all have been checked.
const MAX_TOTAL_BYTES: usize = 1 << 30;

/// What [`Installer::sync`] would do.
pub struct SyncPlan {
    pub plugins: Vec<Planned>,
    /// The installed plugins that the lock does not list. They stay.
    pub unlisted: Vec<String>,
}

/// One plugin of the lock.
pub struct Planned {
    pub name: String,
    /// Where it would be fetched from, without any credentials.
    pub source: String,
    pub sha256: String,
    /// What it would replace, whose source is without any credentials too.
    pub replaces: Option<Pin>,
    /// The lock's grants. Those that it does not hold yet are new.
    pub grants: Vec<Need>,
    /// Grants that the user typed, each within one of the lock's.
    pub named: Vec<Capability>,
    /// What it holds beyond the lock's grants, and keeps.
    pub unlisted: Vec<Capability>,
    location: Location,
    /// The very bytes, if they are in place.
    installed: Option<Arc<Entry>>,
    held: Vec<Capability>,
}

impl Planned {
    pub fn is_installed(&self) -> bool {
        self.installed.is_some()
    }

    pub fn new_grants(&self) -> impl Iterator<Item = &Need> {
        self.grants.iter().filter(|need| need.is_new)
    }

    /// The user's own pin stays with its bytes. The lock makes none, since its next version would
    /// then be refused.
    fn pin(&self) -> Pin {
        let same = self.replaces.as_ref().filter(|old| old.sha256 == self.sha256);
        let hold = same.map_or(Hold::Free, |old| old.hold);
        Pin { sha256: self.sha256.clone(), source: self.location.to_string(), hold }
    }

    /// The grants to store, which must be enough for the plugin's hooks.
    fn grants_for(&self, plugin: &Entry, is_agreed: &dyn Fn(&Need) -> bool) -> Result<Vec<Grant>> {
        let agreed = self.new_grants().filter(|need| is_agreed(need));
        let named = self.named.iter().map(|it| Grant::new(&plugin.id(), it.clone()));
        let grants: Vec<_> = agreed.map(|need| need.agreed_for(plugin)).chain(named).collect();
        let mut held = self.held.clone();
        held.extend(grants.iter().map(|grant| grant.capability.clone()));
        let Some(need) = ungranted_hook(plugin, &held) else { return Ok(grants) };
        match self.grants.iter().find(|listed| listed.capability.covers(&need)) {
            Some(Need { capability, .. }) => {
                bail!(UsageError(format!(
                    "it {HAS_HOOKS}; pass --allow {}={capability}",
                    self.name
                )))
            }
            None => bail!("it {HAS_HOOKS}; add {need} to its grants in {NAME}"),
        }
    }
}

impl Installer {
    /// Reads the workspace's `mortise.lock`, and neither changes nor fetches anything. `allow` are
    /// grants that the user typed. With `unpin`, the lock may replace a plugin that is pinned.
    pub fn plan_sync(&self, allow: &[UserRule], unpin: bool) -> Result<SyncPlan> {
        let listed = lock_file::read(&self.places.workspace)?;
        let unlisted = self.pins()?.into_keys().filter(|name| !listed.contains_key(name)).collect();
        let mut plugins = Vec::new();
        for (name, locked) in listed {
            plugins.push(self.plan(&name, locked, unpin).with_context(|| stopped_by(&name))?);
        }
        for UserRule { plugin, capability } in allow {
            let resolved = self.resolve(capability);
            let planned = plugins.iter_mut().find(|planned| {
                plugin.as_ref() == Some(&planned.name)
                    && planned.grants.iter().any(|need| need.capability.covers(&resolved))
            });
            let Some(planned) = planned else {
                bail!(UsageError(format!(
                    "--allow takes PLUGIN=CAP here, for a plugin and a grant that {NAME} lists; \
                     check the one for {capability}"
                )));
            };
            planned.named.push(resolved);
        }
        Ok(SyncPlan { plugins, unlisted })
    }

    /// Fetches and checks every plugin, and only then installs them. Each gets its named grants,
    /// and those of the lock's for which `is_agreed`.
    pub async fn sync(
        &self,
        plan: &SyncPlan,
        is_agreed: &(dyn Fn(&Need) -> bool + Sync),
        progress: Progress<'_>,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<()> {
        let mut further_grants = Vec::new();
        let mut fetched = Vec::new();
        let mut plugins = Vec::new();
        let mut total_bytes = 0;
        for planned in &plan.plugins {
            let stopped = || stopped_by(&planned.name);
            if let Some(plugin) = &planned.installed {
                further_grants.extend(planned.grants_for(plugin, is_agreed).with_context(stopped)?);
                continue;
            }
            let (plugin, wasm) =
                self.fetch_locked(planned, progress, on_compile).await.with_context(stopped)?;
            total_bytes += wasm.len();
            ensure!(
                total_bytes <= MAX_TOTAL_BYTES,
                "nothing was installed, since the plugins are over {} GiB in all; install the \
                 largest one by one",
                MAX_TOTAL_BYTES >> 30
            );
            let grants = planned.grants_for(&plugin, is_agreed).with_context(stopped)?;
            fetched.push((planned, wasm, grants));
            plugins.push(plugin);
        }
        self.catalog().check_fit(&plugins).context("nothing was installed")?;

        let arrivals: Vec<_> = (fetched.iter())
            .map(|(planned, wasm, grants)| Arrival {
                name: &planned.name,
                wasm,
                pin: planned.pin(),
                grants: grants.clone(),
            })
            .collect();
        if !arrivals.is_empty() {
            self.installed.put(&arrivals)?;
        }
        if !further_grants.is_empty() {
            self.installed.grants.add(&further_grants)?;
        }
        Ok(())
    }

    fn plan(&self, name: &str, locked: Locked, unpin: bool) -> Result<Planned> {
        let old = self.occupant(name, "move it away")?;
        if let Some(old) = old.as_ref().filter(|old| old.sha256 != locked.sha256) {
            ensure!(
                old.hold != Hold::Pinned || unpin,
                "it is pinned to the SHA-256 {}, but {NAME} has {}. To take that, pass --unpin",
                old.sha256,
                locked.sha256
            );
        }
        let installed = (old.as_ref().filter(|old| old.sha256 == locked.sha256))
            .and_then(|old| self.intact(name, old));
        let stored = installed.as_ref().map_or(Ok(Vec::new()), |plugin| self.grants(plugin))?;
        let held: Vec<_> = stored.into_iter().map(|grant| grant.capability).collect();
        let mut grants: Vec<_> = locked.grants.into_iter().map(|it| self.need(it, &[])).collect();
        for need in &mut grants {
            need.is_new = !held.iter().any(|held| self.gives(held, &need.capability));
        }
        if let Some(plugin) = &installed {
            self.check_declared(plugin, &grants)?;
        }
        let mut unlisted = held.clone();
        unlisted.retain(|held| !grants.iter().any(|need| self.gives(&need.capability, held)));

        let listed = self.locate(&locked.source)?;
        let own = old.as_ref().and_then(|old| Location::parse(&old.source).ok());
        let old_source = own.as_ref().map(|own| own.shareable().to_string()).unwrap_or_default();
        Ok(Planned {
            name: name.to_owned(),
            source: listed.to_string(),
            sha256: locked.sha256,
            replaces: old
                .filter(|_| installed.is_none())
                .map(|old| Pin { source: old_source, ..old }),
            grants,
            named: Vec::new(),
            unlisted,
            // The lock has no credentials, but the user may have given theirs for this very URL.
            location: own.filter(|own| own.shareable() == listed).unwrap_or(listed),
            installed,
            held,
        })
    }

    fn locate(&self, source: &str) -> Result<Location> {
        if source.starts_with("./") {
            let real = self.places.real(Path::new(source));
            let climbs = Path::new(source).components().any(|part| part == Component::ParentDir);
            ensure!(
                !climbs && real.starts_with(&self.places.workspace),
                "its source, {source}, leads out of this directory"
            );
            return Ok(Location::File(real));
        }
        ensure!(
            source.contains("://"),
            "its source must be an https:// URL, an oci:// reference, or a path that starts with ./"
        );
        let location = Location::parse(source)?;
        if let Location::Url(url) = &location {
            // Before an @, a URL can also pass for another host's.
            let has_login = !url.username().is_empty() || url.password().is_some();
            ensure!(!has_login, "its source has a login in it; take that out");
        }
        Ok(location)
    }

    async fn fetch_locked(
        &self,
        Planned { name, source, sha256: locked, grants, location, .. }: &Planned,
        progress: Progress<'_>,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<(Arc<Entry>, Vec<u8>)> {
        let wasm = location.fetch(Some(locked), MAX_PLUGIN_BYTES, progress).await?;
        let found = sha256(&wasm);
        ensure!(
            found == *locked,
            "{source} has the SHA-256 {found}, and not {locked}. Ask whoever keeps {NAME} to lock \
             it again, or to put that file back"
        );
        let plugin = self.inspect_bytes(name, &wasm, on_compile).await?;
        self.check_declared(&plugin, grants).map(|()| (plugin, wasm))
    }

    fn check_declared(&self, plugin: &Entry, grants: &[Need]) -> Result<()> {
        match grants.iter().find(|need| !self.is_declared(plugin, &need.capability)) {
            Some(Need { declared, .. }) => {
                bail!("{NAME} grants it {declared}, which is more than it declares; take that out")
            }
            None => Ok(()),
        }
    }
}

fn stopped_by(name: &str) -> String {
    format!("nothing was installed, because of `{name}`")
}
