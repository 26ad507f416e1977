//! The installed plugins and their grants. Front ends do the asking.

mod candidate;
mod grants;
mod lock;
mod lock_file;
mod sync;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mortise_permissions::Places;
use mortise_plugins::{Catalog, Entry, Installed, Origin, Pin, Source};
use mortise_policy::{Protections, is_name};

pub use self::candidate::{Candidate, Need, Pinning};
pub use self::lock::LockReport;
pub use self::sync::{Planned, SyncPlan};
use crate::{Config, Home, Mortise, Options, UsageError, defaults, tools};

/// Installs, updates and removes plugins. Nothing changes until [`Installer::install`].
///
/// ```no_run
/// use mortise::{Config, Home, Installer, Options, Pinning};
///
/// # async fn example(home: &Home, config: &Config) -> anyhow::Result<()> {
/// let installer = Installer::open(home, config, Options::default(), &|_| {}).await?;
/// let source = "word-count.wasm";
/// let candidate = installer.prepare(source, None, Pinning::Keep, false, &|_, _| {}, &|_| {}).await?;
/// let harmless: Vec<_> = candidate.needs.iter().filter(|need| !need.must_be_named()).collect();
/// installer.install(&candidate, Vec::new(), &harmless)?;
/// # Ok(())
/// # }
/// ```
pub struct Installer {
    home: Home,
    places: Places,
    protections: Arc<Protections>,
    installed: Installed,
    mortise: Mortise,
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

    /// Whether `plugin` is the file that an install of its name writes, and not a namesake.
    pub fn is_in_store(&self, plugin: &Entry) -> bool {
        plugin.source.file() == Some(&self.installed.file(&plugin.source.name))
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

    /// The plugin that an install of `name` wrote, if it loads and has not been changed since.
    fn intact(&self, name: &str, pin: &Pin) -> Option<Arc<Entry>> {
        let plugin = self.plugin(name).ok()?;
        (self.is_in_store(&plugin) && plugin.sha256 == pin.sha256).then_some(plugin)
    }

    /// Compiles and registers a file, whether or not it is among the loaded plugins.
    pub async fn inspect(
        &self,
        file: &Path,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Arc<Entry>> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let source = Source { name, origin: Origin::File(file.to_owned()) };
        Ok(Arc::new(Entry::load_compiled(self.catalog().cache(), source, on_compile).await?))
    }

    /// Also removes its grants and its state, which would otherwise go to the next of its name.
    pub fn remove(&self, name: &str) -> Result<()> {
        ensure!(
            is_name(name) && self.installed.remove(name)?,
            UsageError(format!("no plugin named `{name}` is installed"))
        );
        let source =
            Source { name: name.to_owned(), origin: Origin::File(self.installed.file(name)) };
        let state = source.state_file(&self.home.state());
        if state.exists() {
            fs::remove_file(state)?;
        }
        Ok(())
    }

    /// Publishes a plugin's file, and returns where it can be installed from.
    pub async fn push(&self, plugin: &Entry, reference: &str) -> Result<String> {
        mortise_registry::push(plugin.source.read()?, reference).await
    }
}
