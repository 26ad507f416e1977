//! Mortise as a library: reads the user's configuration, loads plugins, and wires up an agent.
//! Start at [`Conversation`] to run prompts, at [`driver`] to write a front end, or at [`Mortise`]
//! to call tools with no model.

mod config;
mod conversation;
mod defaults;
pub mod driver;
mod home;
mod installer;
mod json;
mod json_lines;
mod model;
mod options;
mod plugin_texts;
mod prompt;
mod prompt_history;
mod roles;
mod secrets;
pub mod servers;
mod sessions;
mod skills;
mod sweep;
mod tools;
pub mod undo;
pub mod wording;

use std::sync::Arc;

use anyhow::Result;
pub use mortise_agent::{QueueMode, Switches};
pub use mortise_core::*;
pub use mortise_permissions::{Basis, Grant, Permission};
use mortise_plugins::Dispatcher;
pub use mortise_plugins::{Catalog, Entry, Hold, Offer, Pin, Source, compile_if_asked};
pub use mortise_policy::{Capability, UserRule};
pub use mortise_providers::{Api, Price, ScriptedModel};
pub use mortise_servers::{McpEndpoint, McpOAuth, McpOffer, McpProgram, McpServer, McpTransport};
pub use mortise_session::prompt::{Input, MAX_INPUT_BYTES, PromptCommand};
pub use mortise_session::{Listing, Session, StoredEntry, TreeMessage};

pub use crate::config::{Config, TerminalSettings};
pub use crate::conversation::{Conversation, Handle, Setup, State};
pub use crate::home::Home;
pub use crate::installer::{Candidate, Installer, LockReport, Need, Pinning, Planned, SyncPlan};
pub use crate::json::{JsonEvents, message_json};
pub use crate::json_lines::JsonLines;
pub use crate::model::{KnownModel, ModelOptions, Models, Offering};
pub use crate::options::{Options, UsageError};
pub use crate::prompt_history::{PastPrompt, PromptHistory};
pub use crate::secrets::Secrets;
pub use crate::sessions::{SessionChoice, Sessions};
pub use crate::sweep::temporary_directory;

/// The loaded plugins, under the user's rules. Dropping it sweeps up after past runs, now and then.
///
/// ```no_run
/// use std::sync::Arc;
///
/// use mortise::{Config, Home, Mortise, Options, ToolCall};
///
/// # async fn example() -> anyhow::Result<()> {
/// let home = Home::locate()?;
/// let mortise = Mortise::open(&home, &Config::load(&home)?, Options::default(), &|_| {}).await?;
///
/// let call = ToolCall::parse("1", "grep", r#"{"pattern": "TODO"}"#);
/// let result = mortise.tools().call(&call, Arc::new(|_live_output| {})).await;
/// println!("{}\n({} files read)", result.text(), result.receipt.read.len());
/// # Ok(())
/// # }
/// ```
pub struct Mortise {
    toolbox: Arc<Dispatcher>,
    home: Home,
    warnings: Vec<String>,
}

impl Mortise {
    /// Plugins that do not load are left out, with a warning.
    /// `on_compile` is told before each plugin that is not yet in the cache.
    ///
    /// # Errors
    ///
    /// A [`UsageError`] if `options` name a plugin, tool or database that is not there. Any other
    /// error means that the home cannot be used, or that a guard is missing, broken or not granted.
    pub async fn open(
        home: &Home,
        config: &Config,
        options: Options,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let (toolbox, of_servers) = tools::open(home, config, options, on_compile).await?;
        let catalog = toolbox.catalog();
        // Not an error, since that plugin may be one that only some runs load.
        let strays = config
            .deny
            .iter()
            .filter_map(|rule| rule.plugin.as_deref())
            .filter(|name| !catalog.names().any(|known| known == *name));
        let strays = strays.map(|name| format!("config.toml denies something to the plugin `{name}`, but there is none of that name"));
        let warnings = catalog
            .problems
            .iter()
            .map(ToString::to_string)
            .chain(strays)
            .chain(of_servers)
            .collect();
        Ok(Self { toolbox: Arc::new(toolbox), home: home.clone(), warnings })
    }

    /// What the user should be told of the plugins that were loaded at the start.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.toolbox.catalog()
    }

    /// The rules and grants in force.
    pub fn permissions(&self) -> Vec<Permission> {
        self.toolbox.permissions()
    }

    /// The name of each bound database, and its dialect of SQL: `sqlite` or `postgres`.
    pub fn databases(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.toolbox.resources().databases.iter().map(|(name, it)| (name.as_str(), it.dialect()))
    }

    /// For calling tools with no model.
    pub fn tools(&self) -> &dyn Toolbox {
        &*self.toolbox
    }
}

impl Drop for Mortise {
    fn drop(&mut self) {
        sweep::sweep_if_due(&self.home);
    }
}
