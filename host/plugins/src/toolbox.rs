//! The path that every call takes: validate, hooks, grants, run, bound the output.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{Progress, ToolCall, ToolResult, ToolSpec, Toolbox};
use mortise_policy::Refusal;
use mortise_sandbox::{Scratch, World};

use crate::arguments::Schema;
use crate::hooks::Hooks;
use crate::rights::Rights;
use crate::{Catalog, Consent, Rules, output};

pub struct PluginToolbox {
    catalog: Catalog,
    specs: Vec<ToolSpec>,
    rights: Arc<Rights>,
    hooks: Hooks,
}

impl PluginToolbox {
    /// `new_scratch` is called once for the bundled plugins together and once for each other.
    pub fn new(
        catalog: Catalog,
        world: World,
        rules: Rules,
        consent: Consent,
        state_directory: &Path,
        new_scratch: impl Fn(&str) -> Scratch,
    ) -> Self {
        let rights =
            Arc::new(Rights::new(&catalog, world, rules, consent, state_directory, new_scratch));
        let specs = catalog.offered().map(|tool| tool.spec.clone()).collect();
        Self { hooks: Hooks::new(&catalog, Arc::clone(&rights)), catalog, specs, rights }
    }

    /// Fails if a guard is missing, broken or not granted. Until this succeeds, each call that a
    /// hook should see is blocked.
    pub async fn check_hooks(&self) -> Result<()> {
        self.hooks.check(&self.catalog).await
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn world(&self) -> &World {
        &self.rights.world
    }

    /// The real path of `path`, if the bundled plugins may read it. Text that a workspace supplies
    /// for the prompt goes through this, so that a link there cannot send a secret to the model.
    pub fn readable(&self, path: &Path) -> Result<PathBuf, Refusal> {
        self.rights.rules.readable(path)
    }

    async fn try_call(&self, call: &ToolCall, progress: Progress) -> Result<ToolResult, String> {
        let name = &call.name;
        let tool = self.catalog.find(name)?;
        let refused = |cause: String| format!("{name} did not run: {cause}");
        if let Some(cause) = &call.malformed {
            return Err(refused(format!(
                "its arguments are not a valid JSON object ({cause:.500}). Send the call again."
            )));
        }
        let schema = tool.schema.get_or_init(|| Schema::compile(&tool.spec.parameters)).as_ref()?;
        let validate = |arguments| schema.check(&tool.spec.parameters, arguments);
        let arguments = validate(call.arguments.clone())
            .map_err(|violations| refused(format!("its arguments are not valid.{violations}")))?;
        let arguments = self.hooks.before(call, arguments, validate).await.map_err(refused)?;

        let plugin = tool.plugin.plugin().await;
        let plugin = plugin.map_err(|cause| {
            refused(format!("{} did not load: {cause:#}", tool.plugin.source.label()))
        })?;
        let terms = self.rights.terms(&tool.plugin, name, &tool.needs, tool.time_limit, progress);
        let json = serde_json::to_string(&arguments).expect("JSON stays JSON");
        let finished = plugin.execute(terms, call.id.clone(), name.clone(), json).await;
        Ok(self.hooks.after(call, &arguments, output::result(name, finished)).await)
    }
}

#[async_trait]
impl Toolbox for PluginToolbox {
    fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    async fn call(&self, call: &ToolCall, progress: Progress) -> ToolResult {
        self.try_call(call, progress).await.unwrap_or_else(ToolResult::error)
    }

    async fn context(&self) -> Vec<String> {
        self.hooks.context().await
    }
}
