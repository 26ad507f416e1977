//! Installing plugins, and managing what they are granted. Front ends do the asking.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use mortise_plugins::{
    Catalog, Entry, Grant, Installed, MAX_PLUGIN_BYTES, Origin, Pin, Places, Source, Tenants,
    sha256,
};
use mortise_policy::{Capability, Policy, Protection, Protections, Refusal, is_name};
use mortise_registry::{Location, Progress};
use mortise_sandbox::Scratch;

use crate::{Config, Home, Mortise, Options, UsageError, defaults, tools};

pub struct Installer {
    home: Home,
    places: Places,
    protections: Arc<Protections>,
    installed: Installed,
    mortise: Mortise,
}

/// A plugin that has been fetched and checked, and is not yet installed.
pub struct Candidate {
    pub plugin: Arc<Entry>,
    pub pin: Pin,
    /// What is installed under its name now.
    pub replaces: Option<Pin>,
    pub needs: Vec<Need>,
    /// The grants that it takes over from the version that it updates.
    pub carried: Vec<Grant>,
    /// The same bytes are already in place.
    pub is_current: bool,
    wasm: Vec<u8>,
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
                Capability::Exec(_) | Capability::Hooks | Capability::Secret { .. }
            )
    }
}

impl Installer {
    pub async fn open(
        home: &Home,
        config: &Config,
        options: Options,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let places = tools::places(home, &options)?;
        Ok(Self {
            protections: Arc::new(defaults::protections(
                home,
                &places,
                &config.plugins,
                [].into_iter(),
            )),
            installed: tools::installed(home, &places),
            mortise: Mortise::open(
                home,
                config,
                Options { inspect_only: true, ..options },
                on_compile,
            )
            .await?,
            home: home.clone(),
            places,
        })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.mortise.catalog()
    }

    pub fn pins(&self) -> Result<BTreeMap<String, Pin>> {
        self.installed.pins()
    }

    /// How `plugin` was installed, if it was.
    pub fn pin(&self, plugin: &Entry) -> Result<Option<Pin>> {
        let name = &plugin.source.name;
        Ok(self
            .pins()?
            .remove(name)
            .filter(|_| plugin.source.file() == Some(&self.installed.file(name))))
    }

    pub fn plugin(&self, name: &str) -> Result<Arc<Entry>> {
        let catalog = self.catalog();
        let found = catalog.plugins.iter().find(|plugin| plugin.source.name == name).cloned();
        found.ok_or_else(|| {
            match catalog.problems.iter().find(|problem| problem.source.name == name) {
                Some(problem) => anyhow::anyhow!("{problem}"),
                None => UsageError(format!(
                    "there is no plugin named `{name}`; `mortise plugin list` shows them"
                ))
                .into(),
            }
        })
    }

    /// Compiles and registers a file, whether or not it is among the loaded plugins.
    pub async fn inspect(
        &self,
        file: &Path,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Arc<Entry>> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let source = Source { name, origin: Origin::File(file.to_owned()) };
        Ok(Arc::new(Entry::load(self.catalog().cache(), source, on_compile).await?))
    }

    /// Fetches and checks a plugin, and changes nothing. Only an update carries grants over.
    pub async fn prepare(
        &self,
        source: &str,
        name: Option<&str>,
        expected_sha256: Option<&str>,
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
        // In this order, because an install records a plugin before it writes its file.
        let (file, is_there) = (
            self.installed.file(&name),
            self.installed.file(&name).is_symlink() || self.installed.file(&name).exists(),
        );
        let replaces = self.pins()?.remove(&name);
        ensure!(
            replaces.is_some() || !is_there,
            "{} was put there by hand; remove it, or pass --name",
            file.display()
        );

        let wasm = location.fetch(MAX_PLUGIN_BYTES, progress).await?;
        let pin = Pin { sha256: sha256(&wasm), source: location.to_string() };
        if let Some(expected) =
            expected_sha256.filter(|expected| !expected.eq_ignore_ascii_case(&pin.sha256))
        {
            bail!(
                "{location} has the SHA-256 {}, and not {expected}. Nothing was installed",
                pin.sha256
            );
        }
        let directory = tempfile::tempdir()?;
        let draft = directory.path().join(format!("{name}.wasm"));
        fs::write(&draft, &wasm)?;
        let loaded = self
            .inspect(&draft, on_compile)
            .await
            .and_then(|plugin| self.catalog().check_fit(&plugin).map(|()| plugin));
        let plugin = loaded.with_context(|| format!("cannot install {location}"))?;

        // A file that was changed after approval vouches for nothing.
        let old = self
            .plugin(&name)
            .ok()
            .filter(|old| replaces.as_ref().is_some_and(|pin| pin.sha256 == old.sha256));
        let is_current = old.is_some() && replaces.as_ref() == Some(&pin);
        let old = old.filter(|_| is_update || is_current);
        let old_needs = old.as_ref().map(|old| old.offer.needs()).unwrap_or_default();
        let needs = plugin
            .offer
            .needs()
            .into_iter()
            .map(|declared| self.need(declared, &old_needs))
            .collect();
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
            ..Grant::new(plugin, capability.clone())
        };
        let grants: Vec<_> = (carried.iter().map(|old| grant(&old.capability, old.wholesale)))
            // A protection is lifted only if the user was warned of it.
            .chain(agreed.iter().map(|need| grant(&need.capability, need.protection.is_none())))
            .chain(named.iter().map(|capability| grant(capability, false)))
            .collect();
        let (name, held) = (
            &plugin.source.name,
            grants.iter().map(|grant| grant.capability.clone()).collect::<Vec<_>>(),
        );
        ensure!(
            plugin.offer.hooks.is_empty() || held.contains(&Capability::Hooks),
            UsageError(format!(
                "`{name}` has hooks, and Mortise does not start while those are not granted; pass --allow hooks"
            ))
        );
        self.installed.put(name, wasm, pin.clone(), &grants).map(|()| held)
    }

    /// Also removes its grants and its state, which would otherwise go to the next of its name.
    pub fn remove(&self, name: &str) -> Result<()> {
        ensure!(
            is_name(name) && self.installed.remove(name)?,
            UsageError(format!("no plugin named `{name}` is installed"))
        );
        let source =
            Source { name: name.to_owned(), origin: Origin::File(self.installed.file(name)) };
        let state = Tenants::state_file(&self.home.state(), &source);
        if state.exists() {
            fs::remove_file(state)?;
        }
        Ok(())
    }

    pub fn grants(&self, plugin: &Entry) -> Result<Vec<Grant>> {
        let stored = self.installed.grants.all()?.into_iter();
        Ok(stored.filter(|grant| grant.is_for(plugin)).collect())
    }

    /// What granting `capability` to `plugin` would store. It must serve one of the plugin's needs.
    pub fn resolve_grant(&self, plugin: &Entry, capability: &Capability) -> Result<Capability> {
        let (capability, needs) = (self.resolve(capability), plugin.offer.needs());
        let serves = |need: &Capability| {
            [self.resolve(need), need.map_path(|path| self.places.real(path))]
                .iter()
                .any(|need| need.covers(&capability) || capability.covers(need))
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
                .map(|capability| Grant::new(&plugin, capability.clone()))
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
        let removed = self
            .installed
            .grants
            .remove(|grant| grant.plugin == name && overlaps(&grant.capability))?;
        ensure!(
            !removed.is_empty(),
            "`{name}` has no such stored grant; `mortise plugin info {name}` shows what it has"
        );
        Ok(removed.into_iter().map(|grant| grant.capability).collect())
    }

    /// Publishes a plugin's file, and returns where it can be installed from.
    pub async fn push(&self, plugin: &Entry, reference: &str) -> Result<String> {
        mortise_registry::push(plugin.source.read()?, reference).await
    }

    fn resolve(&self, capability: &Capability) -> Capability {
        capability.map_path(|path| {
            if path == Path::new(Scratch::GUEST_PATH) {
                path.to_owned()
            } else {
                self.places.for_grant(path)
            }
        })
    }

    fn need(&self, declared: Capability, old_needs: &[Capability]) -> Need {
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
