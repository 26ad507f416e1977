//! The path that every call takes: validate, find the grants, run, bound the output.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use mortise_core::{Progress, ToolCall, ToolResult, ToolSpec, Toolbox};
use mortise_policy::{Effect, Refusal};
use mortise_sandbox::{Call, Scratch, Tenant, World};

use crate::arguments::Schema;
use crate::cache::sha256;
use crate::consent::CallAuthority;
use crate::{Catalog, Consent, Rules, Source, output};

pub struct PluginToolbox {
    catalog: Catalog,
    specs: Vec<ToolSpec>,
    world: Arc<World>,
    rules: Rules,
    consent: Arc<Consent>,
    /// By plugin name.
    tenants: HashMap<String, Arc<Tenant>>,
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
        let shared = Arc::new(new_scratch("bundled"));
        let tenants = catalog.plugins.iter().map(|plugin| {
            let identity = identity(&plugin.source);
            let scratch = if plugin.source.is_bundled() {
                Arc::clone(&shared)
            } else {
                Arc::new(new_scratch(&identity))
            };
            let tenant = Tenant::new(scratch, state_directory.join(identity + ".sqlite"));
            (plugin.source.name.clone(), Arc::new(tenant))
        });
        Self {
            tenants: tenants.collect(),
            specs: catalog.offered().map(|tool| tool.spec.clone()).collect(),
            catalog,
            world: Arc::new(world),
            rules,
            consent: Arc::new(consent),
        }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// The real path of `path`, if the bundled plugins may read it. Text that a workspace supplies
    /// for the prompt goes through this, so that a link there cannot send a secret to the model.
    pub fn readable(&self, path: &Path) -> Result<PathBuf, Refusal> {
        self.rules.readable(path)
    }

    async fn try_call(&self, call: &ToolCall, progress: Progress) -> Result<ToolResult, String> {
        let name = &call.name;
        let tool = self.catalog.find(name)?;
        if let Some(cause) = &call.malformed {
            return Err(format!(
                "{name} did not run: its arguments are not a valid JSON object ({cause:.500}). Send the call again."
            ));
        }
        let schema = tool.schema.get_or_init(|| Schema::compile(&tool.spec.parameters)).as_ref()?;
        let arguments =
            (schema.check(&tool.spec.parameters, &call.arguments)).map_err(|violations| {
                format!("{name} did not run: its arguments are not valid.{violations}")
            })?;

        let source = &tool.plugin.source;
        let tenant = Arc::clone(&self.tenants[&source.name]);
        let mut policy = self.rules.policy(source, name, &tool.needs, &tenant.scratch);
        policy.rules.extend(self.consent.rules(&tool.plugin, &tenant.scratch));
        // A grant of any size shows that the user has already thought about this plugin.
        let ask_first =
            !source.is_bundled() && policy.rules.iter().all(|rule| rule.effect == Effect::Deny);
        let authority = Arc::new(CallAuthority {
            consent: Arc::clone(&self.consent),
            plugin: Arc::clone(&tool.plugin),
            tool: name.clone(),
            scratch: Arc::clone(&tenant.scratch),
            policy: policy.clone(),
        });

        let linked = tool.plugin.linked(&self.catalog.cache).await;
        let linked =
            linked.map_err(|cause| format!("{} did not load: {cause:#}", source.label()))?;
        let call = Call {
            id: call.id.clone(),
            tool: name.clone(),
            arguments,
            policy,
            ask_first,
            authority,
            tenant,
            progress,
        };
        Ok(output::result(name, linked.execute(&self.world, call).await))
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
}

/// State and scratch space follow a plugin's path, so they outlive a rebuild but are closed to a namesake elsewhere.
fn identity(plugin: &Source) -> String {
    match plugin.file() {
        None => plugin.name.clone(),
        Some(path) => {
            format!("{}@{:.16}", plugin.name, sha256(path.as_os_str().as_encoded_bytes()))
        }
    }
}
