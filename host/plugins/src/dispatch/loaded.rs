//! The plugins in use at one time. A call, and those beneath it, keep the ones that it started with.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise_core::{Event, ToolCall, ToolSpec};
use mortise_permissions::Asker;
use mortise_policy::Capability;
use mortise_sandbox::{CallContext, CommandComponent, CommandOwner, Commands};

use super::Backend;
use super::hooks::Hook;
use crate::{Catalog, Resources, Tool};

pub(super) struct Loaded {
    pub(super) catalog: Arc<Catalog>,
    specs: Arc<[ToolSpec]>,
    reachable: OnceLock<Arc<[ToolSpec]>>,
    /// In the order of their plugins.
    pub(super) hooks: Vec<Hook>,
    pub(super) resources: Arc<Resources>,
}

impl Loaded {
    pub(super) fn new(catalog: &Arc<Catalog>, resources: &Arc<Resources>) -> Arc<Self> {
        Arc::new(Self {
            specs: catalog.offered().map(|tool| tool.spec.clone()).collect(),
            reachable: OnceLock::new(),
            hooks: catalog.plugins.iter().flat_map(Hook::all_of).collect(),
            catalog: Arc::clone(catalog),
            resources: Arc::clone(resources),
        })
    }

    /// What the model is offered.
    pub(super) fn specs(&self) -> Arc<[ToolSpec]> {
        self.chosen(&self.specs)
    }

    /// What a tool can call, which can be more than that.
    pub(super) fn reachable(&self) -> Arc<[ToolSpec]> {
        let specs = || self.catalog.reachable().map(|tool| tool.spec.clone()).collect();
        self.chosen(self.reachable.get_or_init(specs))
    }

    fn chosen(&self, specs: &Arc<[ToolSpec]>) -> Arc<[ToolSpec]> {
        let choices = &self.resources.tool_choices;
        if choices.is_empty() {
            return Arc::clone(specs);
        }
        specs.iter().filter(|spec| choices.left_out_by(&spec.name).is_none()).cloned().collect()
    }

    /// The tool of this name, if it can be called now, or else what to do instead.
    pub(super) fn find(&self, name: &str) -> Result<&Tool, String> {
        let tool = self.catalog.find(name)?;
        match self.resources.tool_choices.left_out_by(name) {
            Some(plugin) => Err(format!(
                "The tool `{name}` is not offered: the plugin `{plugin}` has turned it off for now."
            )),
            None => Ok(tool),
        }
    }

    /// Does what a first use would otherwise wait for, and tells the user if that will be long.
    pub(super) async fn prepare(&self, backend: &dyn Backend) -> Result<()> {
        if backend.is_uncompiled() {
            let plugin = &backend.source().name;
            (self.resources.run.observer)(Event::Notice {
                plugin, text: "Compiling, this once…"
            });
        }
        backend.prepare().await
    }

    /// What the tool or hook called `name` runs with, but for what only a tool has. `time_limit`
    /// holds unless the user set one.
    pub(super) fn context<'a>(
        self: &Arc<Self>,
        backend: &dyn Backend,
        name: String,
        call: Option<Arc<ToolCall>>,
        needs: &'a [Capability],
        time_limit: Duration,
    ) -> CallContext<'a> {
        let run = Arc::clone(&self.resources.run);
        let plugin = self.resources.of(backend.source());
        let scratch = plugin.scratch.real_path().map(ToOwned::to_owned);
        CallContext {
            asker: Asker { plugin: backend.id(), name, call, scratch, is_read_only: false },
            time_limit: run.limits.time.unwrap_or(time_limit),
            commands: Some(Arc::clone(self) as _),
            run,
            plugin,
            needs,
            progress: Arc::new(|_| {}),
            tools: None,
            recording: None,
            parent: None,
            is_quiet: false,
        }
    }
}

#[async_trait]
impl Commands for Loaded {
    fn names(&self) -> Vec<String> {
        self.catalog.commands().map(|command| command.source.name.clone()).collect()
    }

    async fn load(&self, name: &str) -> Result<(CommandComponent, Option<CommandOwner>)> {
        let mut commands = self.catalog.commands();
        let entry = commands.find(|it| it.source.name == name).context("command not found")?;
        let owner = (!entry.source.is_bundled()).then(|| CommandOwner {
            plugin: entry.id(),
            state_file: entry.source.state_file(&self.resources.state_directory),
        });
        self.prepare(&**entry).await?;
        Ok((entry.command().await?.clone(), owner))
    }
}
