//! The path that every call takes: validate, hooks, grants, run, bound the output.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{Message, Progress, ToolCall, ToolResult, ToolSpec, Toolbox};
use mortise_policy::Refusal;
use mortise_sandbox::RunResources;

use crate::arguments::validate;
use crate::hooks::Hooks;
use crate::rights::{Asker, Rights};
use crate::{Catalog, Consent, Discovery, Permission, Rules, Tenants, output};

pub struct PluginToolbox {
    discovery: Discovery,
    rights: Arc<Rights>,
    /// A call keeps the plugins that it started with.
    loaded: RwLock<Arc<Loaded>>,
    /// The files as they were last looked at, even if they could not be taken in.
    seen: tokio::sync::Mutex<Arc<Catalog>>,
}

struct Loaded {
    catalog: Arc<Catalog>,
    specs: Arc<[ToolSpec]>,
    hooks: Hooks,
}

impl Loaded {
    fn new(catalog: &Arc<Catalog>, rights: &Arc<Rights>) -> Arc<Self> {
        let specs = catalog.offered().map(|tool| tool.spec.clone()).collect();
        Arc::new(Self { hooks: Hooks::new(catalog, rights), catalog: Arc::clone(catalog), specs })
    }
}

impl PluginToolbox {
    pub fn new(
        catalog: Catalog,
        discovery: Discovery,
        world: RunResources,
        rules: Rules,
        consent: Consent,
        tenants: Tenants,
    ) -> Self {
        let (catalog, rights) =
            (Arc::new(catalog), Arc::new(Rights::new(world, rules, consent, tenants)));
        Self {
            discovery,
            loaded: RwLock::new(Loaded::new(&catalog, &rights)),
            rights,
            seen: catalog.into(),
        }
    }

    /// Fails if a guard is missing, broken or not granted. Until this succeeds, each call that a
    /// hook should see is blocked.
    pub async fn check_hooks(&self) -> Result<()> {
        self.loaded().hooks.check().await
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.loaded().catalog)
    }

    pub fn world(&self) -> &RunResources {
        &self.rights.world
    }

    pub fn permissions(&self) -> Vec<Permission> {
        self.rights
            .rules
            .permissions()
            .chain(self.rights.consent.permissions(&self.catalog()))
            .collect()
    }

    /// The real path of `path`, if the bundled plugins may read it. Text that a workspace supplies
    /// for the prompt goes through this, so that a link there cannot send a secret to the model.
    pub fn readable(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let catalog = self.catalog();
        let is_bundled = |name: &str| {
            catalog
                .plugins
                .iter()
                .any(|plugin| plugin.source.is_bundled() && plugin.source.name == name)
        };
        self.rights.rules.readable(path, is_bundled)
    }

    /// Gives tools the scratch space kept in `directory`, and ends their background programs.
    pub fn move_scratch(&self, directory: &Path) {
        self.rights.tenants().move_scratch(self.rights.rules.places.real(directory));
    }

    fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.loaded.read().unwrap_or_else(PoisonError::into_inner))
    }

    async fn try_call(&self, call: &ToolCall, progress: Progress) -> Result<ToolResult, String> {
        let (name, loaded) = (&call.name, self.loaded());
        let tool = loaded.catalog.find(name)?;
        let refused = |cause: String| format!("{name} did not run: {cause}");
        if let Some(cause) = &call.malformed {
            return Err(refused(format!(
                "its arguments are not a valid JSON object ({cause:.500}). Send the call again."
            )));
        }
        let arguments = validate(tool, call.arguments.clone())
            .await
            .map_err(|violations| refused(format!("its arguments are not valid.{violations}")))?;
        let arguments = loaded.hooks.before(tool, call, arguments).await.map_err(refused)?;

        let plugin = tool.plugin.plugin().await;
        let plugin = plugin.map_err(|cause| {
            refused(format!("{} did not load: {cause:#}", tool.plugin.source.label()))
        })?;
        let running = Arc::new(ToolCall { arguments, ..ToolCall::parse(&call.id, name, "") });
        let arguments = &running.arguments;
        let terms = self.rights.terms(
            &loaded.catalog,
            &tool.plugin,
            Asker { name: name.clone(), call: Some(Arc::clone(&running)) },
            &tool.needs,
            tool.time_limit,
            progress,
        );
        let json = serde_json::to_string(arguments).expect("JSON stays JSON");
        let finished = plugin.execute(terms, call.id.clone(), name.clone(), json).await;
        Ok(loaded.hooks.after(call, arguments, output::result(name, finished).await).await)
    }

    async fn take_in(&self, catalog: &Arc<Catalog>) -> Result<()> {
        // A plugin that was just installed brings its grants.
        self.rights.consent.read_again()?;
        let loaded = Loaded::new(catalog, &self.rights);
        loaded.hooks.check().await?;
        *self.loaded.write().unwrap_or_else(PoisonError::into_inner) = loaded;
        Ok(())
    }
}

#[async_trait]
impl Toolbox for PluginToolbox {
    fn specs(&self) -> Arc<[ToolSpec]> {
        Arc::clone(&self.loaded().specs)
    }

    fn recall(&self, context: &[Message]) {
        self.rights.world.seen.recall(context);
    }

    async fn call(&self, call: &ToolCall, progress: Progress) -> ToolResult {
        self.try_call(call, progress).await.unwrap_or_else(ToolResult::error)
    }

    async fn context(&self) -> Vec<String> {
        self.loaded().hooks.context().await
    }

    async fn refresh(&self) -> Vec<String> {
        let mut seen = self.seen.lock().await;
        // A directory that is gone for now, as during a clean build, changes nothing.
        let Ok(sources) = self.discovery.sources() else { return Vec::new() };
        let Some((catalog, mut news)) = seen.reload(sources).await else { return Vec::new() };
        *seen = Arc::new(catalog);
        if let Err(error) = self.take_in(&seen).await {
            news = vec![format!("the plugins stay as they were: {error:#}")];
        }
        news
    }
}
