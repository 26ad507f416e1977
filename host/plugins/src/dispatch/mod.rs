//! The dispatcher: the one way to a tool, for the model, for clients and for other tools.

mod arguments;
mod backend;
mod call;
mod changes;
mod commands;
mod effort;
mod filter;
mod hooks;
mod images;
mod loaded;
mod output;
mod partial;
mod reentry;
mod repair;
mod servers;

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{
    Caller, Message, PendingResult, Position, Receipt, ToolCall, ToolSpec, Toolbox,
};
use mortise_permissions::Permission;
use mortise_policy::Refusal;
use mortise_sandbox::{Gate, Job, RunResources};
use mortise_undo::{Recording, Undo};
use parking_lot::RwLock;

pub(crate) use self::arguments::Schema;
pub(crate) use self::backend::{Backend, Ran};
pub use self::commands::{CommandReply, Completion};
use self::loaded::Loaded;
use crate::{Catalog, Discovery, Resources, Tool, ToolChoices};

/// Work to do after each call that is not nested, before its caller gets the result.
pub type AfterCall =
    Arc<dyn Fn(&Receipt) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

pub struct Dispatcher {
    discovery: Discovery,
    resources: Arc<Resources>,
    undo: Option<Arc<Undo>>,
    after_call: AfterCall,
    loaded: RwLock<Arc<Loaded>>,
    /// The files as they were last looked at, even if they could not be taken in.
    latest: tokio::sync::Mutex<Arc<Catalog>>,
}

impl Dispatcher {
    pub fn new(
        catalog: Catalog,
        discovery: Discovery,
        resources: Resources,
        undo: Option<Arc<Undo>>,
        after_call: AfterCall,
    ) -> Self {
        let catalog = Arc::new(catalog);
        let resources = Arc::new(resources);
        let loaded = RwLock::new(Loaded::new(&catalog, &resources));
        Self { discovery, resources, undo, after_call, loaded, latest: catalog.into() }
    }

    /// Fails if a guard is missing, broken or not granted. Until this succeeds, each call that a
    /// hook should see is blocked.
    pub async fn check_hooks(&self) -> Result<()> {
        self.loaded().check_hooks().await
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.loaded().catalog)
    }

    /// `None` if undo is off.
    pub fn undo(&self) -> Option<&Arc<Undo>> {
        self.undo.as_ref()
    }

    pub fn resources(&self) -> &RunResources {
        &self.resources.run
    }

    pub fn tool_choices(&self) -> &ToolChoices {
        &self.resources.tool_choices
    }

    pub fn permissions(&self) -> Vec<Permission> {
        let plugins: Vec<_> = self.catalog().plugins.iter().map(|plugin| plugin.id()).collect();
        self.resources().permissions.list(&plugins)
    }

    /// The real path of `path`, if the bundled plugins may read it. Text that a workspace supplies
    /// for the prompt goes through this, so that a link there cannot send a secret to the model.
    pub fn readable(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let catalog = self.catalog();
        let is_bundled = |name: &str| {
            let mut sources = catalog.plugins.iter().map(|plugin| &plugin.source);
            sources.any(|source| source.is_bundled() && source.name == name)
        };
        self.resources().permissions.rules().readable(path, is_bundled)
    }

    /// What tools have left running, oldest first.
    pub fn jobs(&self) -> Vec<Arc<Job>> {
        self.resources.jobs()
    }

    /// Gives tools the scratch space kept in `directory`, and ends their background programs.
    pub fn move_scratch(&self, directory: &Path) {
        self.resources.move_scratch(directory);
    }

    fn loaded(&self) -> Arc<Loaded> {
        Arc::clone(&self.loaded.read())
    }

    /// For all that `name` is about to change in files. `None` if undo is off.
    fn record(&self, name: &str, position: Option<Position>) -> Option<Arc<Recording>> {
        self.undo.as_ref().map(|undo| undo.record(name, position).into())
    }

    async fn take_in(&self, catalog: &Arc<Catalog>) -> Result<()> {
        // A plugin that was just installed brings its grants.
        self.resources().permissions.read_again()?;
        let loaded = Loaded::new(catalog, &self.resources);
        loaded.check_hooks().await?;
        *self.loaded.write() = loaded;
        self.tool_choices()
            .retain(|plugin| catalog.plugins.iter().any(|it| it.source.name == plugin));
        Ok(())
    }
}

/// In this order, so that what background programs do up to their end is recorded.
impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.catalog().servers().for_each(|server| server.client.end());
        self.resources.end_programs();
        self.undo.iter().for_each(|undo| undo.close());
    }
}

#[async_trait]
impl Toolbox for Dispatcher {
    fn specs(&self) -> Arc<[ToolSpec]> {
        self.loaded().specs()
    }

    fn recall(&self, context: &[Message]) {
        self.resources().seen.recall(context);
    }

    /// Only for the bundled shell, since each plugin has a jail of its own.
    fn prepare(&self) {
        let loaded = self.loaded();
        let is_shell = |tool: &&Tool| tool.plugin.source.is_bundled() && tool.runs_programs();
        if let Some(tool) = loaded.catalog.offered().find(is_shell) {
            let name = tool.spec.name.clone();
            let context = loaded.context(tool.backend(), name, None, &tool.needs, tool.time_limit);
            Gate::new(context).prepare_for_programs(self.undo.as_deref());
        }
    }

    fn dispatch(&self, call: ToolCall, caller: &Caller) -> PendingResult {
        let recording = self.record(&call.name, caller.position.clone());
        let pending = call::dispatch(self.loaded(), call, caller.clone(), None, recording);
        let after_call = Arc::clone(&self.after_call);
        Box::pin(async move {
            // The turn lasts through this, so the next call cannot start before the caller has
            // had the chance to store the result.
            let (result, _turn) = pending.await;
            after_call(&result.receipt).await;
            result
        })
    }

    async fn context(&self) -> Vec<String> {
        let loaded = self.loaded();
        [
            loaded.catalog.server_context(),
            loaded.catalog.command_context(),
            loaded.context_from_hooks().await,
        ]
        .concat()
    }

    async fn refresh(&self) -> Vec<String> {
        let mut latest = self.latest.lock().await;
        // A directory that is gone for now, as during a clean build, changes nothing.
        let Ok(sources) = self.discovery.sources() else { return Vec::new() };
        let Some((catalog, mut news)) = latest.reload(sources).await else { return Vec::new() };
        *latest = Arc::new(catalog);
        if let Err(error) = self.take_in(&latest).await {
            news = vec![format!("the plugins stay as they were: {error:#}")];
        }
        news
    }
}
