//! Writing down the installed plugins so that they mean the same on a teammate's machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mortise_plugins::{Entry, MAX_PLUGIN_BYTES, Pin, sha256};
use mortise_policy::Capability;
use mortise_registry::Location;
use mortise_sandbox::Scratch;

use super::Installer;
use super::lock_file::{self, Locked, NAME};
use crate::UsageError;

/// What went into the lock, and what did not.
#[derive(Default)]
pub struct LockReport {
    pub plugins: Vec<String>,
    /// Those whose URL was written without its login, or without some of its query.
    pub shortened: Vec<String>,
    /// Each plugin's grants that are for another workspace, or for this machine alone.
    pub left_out: Vec<(String, Capability)>,
}

impl Installer {
    /// Writes the workspace's `mortise.lock`, with the plugins in `names` or else all that are
    /// installed. It contacts nobody.
    pub async fn lock(&self, names: &[String]) -> Result<LockReport> {
        let mut pins = self.pins()?;
        if let Some(name) = names.iter().find(|name| !pins.contains_key(*name)) {
            bail!(UsageError(format!("no plugin named `{name}` is installed")));
        }
        pins.retain(|name, _| names.is_empty() || names.contains(name));
        ensure!(
            !pins.is_empty(),
            UsageError(format!(
                "no plugins are installed, so {NAME} was not written; `mortise plugin install` \
                 installs one"
            ))
        );
        let mut report =
            LockReport { plugins: pins.keys().cloned().collect(), ..Default::default() };
        let mut plugins = BTreeMap::new();
        for (name, pin) in pins {
            let locked = self.locked(&name, pin, &mut report).await;
            let locked = locked.with_context(|| format!("cannot lock `{name}`"))?;
            plugins.insert(name, locked);
        }
        lock_file::write(&self.places.workspace, &plugins).map(|()| report)
    }

    async fn locked(&self, name: &str, pin: Pin, report: &mut LockReport) -> Result<Locked> {
        let plugin = self.intact(name, &pin).with_context(|| {
            format!("it has changed or does not load; run `mortise plugin update {name}`")
        })?;
        let location = Location::parse(&pin.source)?;
        let source = match &location {
            Location::File(path) => self.local_source(name, path, &pin).await?,
            Location::Url(_) | Location::Oci(_) => location.shareable().to_string(),
        };
        if location.shareable() != location {
            report.shortened.push(name.to_owned());
        }
        let mut grants = Vec::new();
        for grant in self.grants(&plugin)? {
            let parts = self.declared_parts(&plugin, &grant.capability);
            if parts.is_empty() {
                report.left_out.push((name.to_owned(), grant.capability));
            }
            grants.extend(parts);
        }
        Ok(Locked { source, sha256: pin.sha256, grants })
    }

    async fn local_source(&self, name: &str, path: &Path, pin: &Pin) -> Result<String> {
        let real = self.places.real(path);
        let relative = real.strip_prefix(&self.places.workspace).ok().with_context(|| {
            format!(
                "it came from {}, which is outside this directory, so others do not have it. Copy \
                 it here or push it, and run `mortise plugin update {name} SOURCE`; or name the \
                 plugins to lock",
                path.display()
            )
        })?;
        let wasm = Location::File(real.clone()).fetch(None, MAX_PLUGIN_BYTES, &|_, _| {}).await?;
        ensure!(
            sha256(&wasm) == pin.sha256,
            "{} has changed since it was installed; run `mortise plugin update {name}`",
            relative.display()
        );
        Ok(format!("./{}", relative.display()))
    }

    /// What `held` gives of the plugin's needs. The plugin's own words mean the same everywhere, so
    /// they are used where they fit.
    fn declared_parts(&self, plugin: &Entry, held: &Capability) -> Vec<Capability> {
        let mut needs = plugin.needs();
        if let Some(need) = needs.iter().find(|need| self.resolve(need) == *held) {
            return vec![need.clone()];
        }
        if self.is_declared(plugin, held) {
            return vec![held.map_path(|path| self.portable(path))];
        }
        needs.retain(|need| self.gives(held, &self.resolve(need)));
        needs
    }

    fn portable(&self, path: &Path) -> PathBuf {
        if path == Path::new(Scratch::GUEST_PATH) {
            return path.to_owned();
        }
        if let Ok(rest) = path.strip_prefix(&self.places.workspace) {
            // Alone, these names would be read as the home directory and as any path.
            let is_special = rest.starts_with("~") || rest == Path::new("*");
            let start = if is_special || rest.as_os_str().is_empty() { "." } else { "" };
            return Path::new(start).components().chain(rest.components()).collect();
        }
        match path.strip_prefix(&self.places.home) {
            Ok(rest) => Path::new("~").components().chain(rest.components()).collect(),
            Err(_) => path.to_owned(),
        }
    }
}
