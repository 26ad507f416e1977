//! Mortise as a library: reads the user's configuration, loads plugins, and wires up an agent.

mod config;
mod defaults;
mod git;
mod home;
mod model;
mod options;
mod prompt;
mod secrets;
mod tools;

use std::sync::Arc;

use anyhow::Result;
use jiff::ZonedDateTime;
pub use mortise_agent::{Agent, Outcome};
pub use mortise_core::*;
use mortise_plugins::PluginToolbox;
pub use mortise_plugins::{Catalog, Source};
pub use mortise_policy::{Capability, UserRule};
pub use mortise_providers::ScriptedModel;

pub use crate::config::Config;
pub use crate::home::Home;
pub use crate::model::ModelOptions;
pub use crate::options::{Options, UsageError};
pub use crate::secrets::Secrets;

/// The loaded plugins, under the user's rules.
pub struct Mortise {
    toolbox: Arc<PluginToolbox>,
}

impl Mortise {
    /// Plugins that do not load are left out, and listed in the catalog's `problems`.
    /// `on_compile` is told before each plugin that is not yet in the cache.
    pub async fn open(
        home: &Home,
        config: &Config,
        options: Options,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        Ok(Self { toolbox: Arc::new(tools::open(home, config, options, on_compile).await?) })
    }

    pub fn catalog(&self) -> &Catalog {
        self.toolbox.catalog()
    }

    /// For calling tools with no model.
    pub fn tools(&self) -> &dyn Toolbox {
        &*self.toolbox
    }

    /// An agent with an empty history.
    pub fn agent(&self, model: Arc<dyn Model>) -> Agent {
        let system = prompt::system(self.toolbox.world(), &ZonedDateTime::now());
        Agent { model, tools: self.toolbox.clone(), system, history: Vec::new() }
    }
}
