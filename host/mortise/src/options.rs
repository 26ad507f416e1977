//! What a front end can set for one run, on top of the config file.

use std::path::PathBuf;
use std::sync::Arc;

use mortise_core::{Approver, Observer};
use mortise_plugins::Catalog;
use mortise_policy::UserRule;
use mortise_servers::{McpServer, PREFIX};

/// By default the bundled and installed plugins work in the current directory, with the jail on and
/// nobody to ask.
///
/// ```
/// let options = mortise::Options {
///     databases: vec![("shop".into(), "shop.sqlite".into())],
///     allow: vec!["net:docs.rs".parse()?],
///     deny: vec!["write:*".parse()?],
///     ..Default::default()
/// };
/// # anyhow::Ok(())
/// ```
#[derive(Clone, Default)]
pub struct Options {
    /// The current directory by default.
    pub workspace: Option<PathBuf>,
    /// Plugin files and directories.
    pub plugins: Vec<PathBuf>,
    /// MCP servers, besides the user's own. Of two with one name, the user's is used.
    pub mcp_servers: Vec<McpServer>,
    /// Files with more of them, in the `mcpServers` JSON that agents share.
    pub mcp_configs: Vec<PathBuf>,
    /// Names, with the SQLite file or `postgres://` URL that each stands for.
    pub databases: Vec<(String, String)>,
    pub allow: Vec<UserRule>,
    pub deny: Vec<UserRule>,
    /// Offer only these tools.
    pub tools: Option<Vec<String>>,
    /// Bundled tools that a plugin may displace.
    pub replace: Vec<String>,
    /// Files that no tool may change, such as the open session.
    pub read_only: Vec<PathBuf>,
    /// Run native programs with the user's own rights.
    pub no_jail: bool,
    /// Keep no copies of what tools change.
    pub no_undo: bool,
    /// Ports in the jail to forward to this machine's loopback.
    pub publish: Vec<u16>,
    /// No tool will be called, so a guard that is broken or not granted is no reason to stop.
    pub inspect_only: bool,
    /// Leave the MCP servers whose tools are not known yet to [`Mortise::start_server`](crate::Mortise::start_server),
    /// or to a conversation's first prompt.
    pub starts_no_servers: bool,
    /// The one tool that the user is calling by hand, which their bare `allow` rules also reach.
    pub called_tool: Option<String>,
    /// A private directory to keep scratch space in. Without one, each run starts with empty space.
    pub scratch: Option<PathBuf>,
    /// The tools are served to other agents, so the bundled ones that need a conversation are left out.
    pub is_for_clients: bool,
    /// Hears plugins' notices. A conversation puts its own here.
    pub observer: Option<Observer>,
    /// Without one, whatever is not granted is denied.
    pub approver: Option<Arc<dyn Approver>>,
}

/// The request was wrong, as opposed to having failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl Options {
    /// A misspelt name would otherwise leave a tool missing, or a denial unenforced, in silence.
    /// A server that has yet to list its tools may have any of its prefix.
    pub(crate) fn check_names(
        &self,
        catalog: &Catalog,
        may_be_listed: bool,
    ) -> Result<(), UsageError> {
        let refuse = |message: String| {
            let problems: String =
                catalog.problems.iter().map(|problem| format!("\n{problem}")).collect();
            Err(UsageError(message + &problems))
        };
        for tool in
            self.tools.iter().flatten().filter(|it| !(may_be_listed && it.starts_with(PREFIX)))
        {
            if !catalog.tools.iter().any(|known| known.spec.name == *tool) {
                return refuse(format!(
                    "--tools: there is no tool named `{tool}`; `mortise plugin list` shows them all"
                ));
            }
            if let Err(reason) = catalog.find(tool) {
                return refuse(format!("--tools: {reason}"));
            }
        }
        for tool in &self.replace {
            if !catalog
                .tools
                .iter()
                .any(|known| known.spec.name == *tool && known.plugin.source.is_bundled())
            {
                return refuse(format!("--replace: there is no bundled tool named `{tool}`"));
            }
        }
        let mut rules = self.allow.iter().chain(&self.deny);
        rules.try_for_each(|rule| check_plugin_name(rule, catalog)).or_else(refuse)
    }
}

pub(crate) fn check_plugin_name(rule: &UserRule, catalog: &Catalog) -> Result<(), String> {
    match &rule.plugin {
        Some(plugin) if catalog.names().all(|name| name != plugin) => Err(format!(
            "a rule names the plugin `{plugin}`, but the plugins are: {}",
            catalog.names().collect::<Vec<_>>().join(", ")
        )),
        _ => Ok(()),
    }
}
