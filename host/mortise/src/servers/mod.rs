//! The MCP servers of a run, from the user's files and a front end's options.

mod claude;
mod import;
mod stored;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::future::join_all;
use mortise_core::Toolbox;
use mortise_permissions::Places;
use mortise_plugins::Dispatcher;
pub use mortise_plugins::{Server, Standing};
pub use mortise_servers::{Download, Error, Implied, LoginNeeded, borrowed, take_keys};
use mortise_servers::{McpServer, Written};
use mortise_session::prompt::{Accept, read_text};
use serde_json::Value;
use url::Url;

pub use self::import::Imported;
pub use self::stored::McpServers;
use crate::{Capability, Config, Home, Mortise, Options, Secrets, UsageError};

/// Claude Code keeps its history in the same file.
const MAX_FILE_BYTES: usize = 64 << 20;

impl Mortise {
    /// Starts one of [`Catalog::servers`](crate::Catalog::servers), and takes in its tools. Gives
    /// what the user should be told of changes to them.
    pub async fn start_server(
        &self,
        server: &Arc<Server>,
        download: Download,
    ) -> Result<Vec<String>> {
        self.toolbox.start_server(server, download).await?;
        Ok(self.toolbox.refresh().await)
    }

    /// Has the user log in to a remote server, at the page that `open` is given.
    pub async fn log_in(&self, server: &Arc<Server>, open: &(dyn Fn(&Url) + Sync)) -> Result<()> {
        self.toolbox.log_in(server, open).await
    }
}

/// The servers that were added, those of the config, those of `--mcp-config`, and the front end's.
/// A later one takes the place of an earlier one of its name, but the front end's never does.
pub(crate) fn gather(
    home: &Home,
    config: &Config,
    options: &Options,
    places: &Places,
    warnings: &mut Vec<String>,
) -> Result<Vec<Arc<Server>>> {
    let mut all = McpServers::of(home).all()?;
    for (name, written) in &config.mcp_servers {
        all.extend(written.read(name)?.map(|server| described_in(server, home.config())));
    }
    for file in &options.mcp_configs {
        let file = places.absolute(file);
        let json = read_json(&file)
            .and_then(|json| entries(&json["mcpServers"]).context("it has no `mcpServers`"));
        let entries =
            json.map_err(|it| UsageError(format!("cannot use {}: {it:#}", file.display())))?;
        for (name, written) in entries {
            match written.and_then(|written| written.read(&name)) {
                Ok(server) => all.extend(server.map(|it| described_in(it, places.real(&file)))),
                Err(error) => warnings.push(left_out(&name, &error)),
            }
        }
    }
    for server in &options.mcp_servers {
        match all.iter().rfind(|own| own.name() == server.name()) {
            None => all.push(server.clone()),
            Some(own) if own.transport == server.transport => {}
            Some(own) => warnings.push(format!(
                "there are two MCP servers named `{}`, so only your own is used: the one in `mortise mcp list`",
                own.name()
            )),
        }
    }
    if all.is_empty() {
        return Ok(Vec::new());
    }

    let by_name: BTreeMap<_, _> = all.into_iter().map(|it| (it.name().to_owned(), it)).collect();
    let stored = Secrets::of(home);
    let secrets: mortise_servers::Secrets = Arc::new(move |name| stored.get(name));
    let directory = places.real(&home.servers());
    let load = |server: McpServer| {
        Arc::new(Server::new(
            name_in_rules(server.name()),
            server,
            &directory,
            Arc::clone(&secrets),
        ))
    };
    Ok(by_name.into_values().map(load).collect())
}

/// A server's name, with `mcp-` before it if a bundled plugin has that, as `fetch` and `time` do.
pub fn name_in_rules(name: &str) -> String {
    let is_taken = mortise_bundled::PLUGINS.iter().any(|plugin| plugin.name == name);
    format!("{}{name}", if is_taken { "mcp-" } else { "" })
}

/// Starts those of the servers whose tools are not known and could be wanted, all at once.
pub(crate) async fn list_new(dispatcher: &Dispatcher, options: &Options) -> Vec<String> {
    let catalog = dispatcher.catalog();
    let calls_others = |name: &str| {
        let is_call = |need: &Capability| matches!(need, Capability::Tool(_));
        catalog.find(name).is_ok_and(|tool| tool.needs.iter().any(is_call))
    };
    let called = options.called_tool.as_ref().filter(|name| !calls_others(name));
    let names = called.map(std::slice::from_ref).or(options.tools.as_deref());
    let mut warnings = Vec::new();
    let mut starts = Vec::new();
    for server in catalog.servers() {
        let name = server.description().name();
        let prefix = server.description().prefix();
        let is_named = names.map(|names| names.iter().any(|it| it.starts_with(&prefix)));
        match (server.standing(), is_named) {
            (Standing::Listed { .. }, _) | (_, Some(false)) => {}
            (Standing::Silent, None) => warnings.push(left_out(
                name,
                &anyhow!("it did not answer last time; `mortise mcp list {name}` tries again"),
            )),
            _ => starts.push(async move {
                let started = dispatcher.start_server(server, Download::Ask).await;
                started.err().map(|error| left_out(name, &error))
            }),
        }
    }
    if !starts.is_empty() {
        warnings.extend(join_all(starts).await.into_iter().flatten());
        warnings.extend(dispatcher.refresh().await);
    }
    warnings
}

fn left_out(name: &str, error: &anyhow::Error) -> String {
    format!("the MCP server `{name}` is left out: {error:#}")
}

/// The config is the user's own writing, in which a key that means nothing is a mistake.
pub(crate) fn check_config(servers: &BTreeMap<String, Written>) -> Result<()> {
    for (name, written) in servers {
        if let Some(key) = written.unknown.keys().next() {
            bail!("the MCP server `{name}` has the unknown key `{key}`");
        }
        written.read(name).with_context(|| format!("the MCP server `{name}`"))?;
    }
    Ok(())
}

fn described_in(mut server: McpServer, file: PathBuf) -> McpServer {
    server.file = Some(file);
    server
}

fn read_json(file: &Path) -> Result<Value> {
    let text = read_text(file, MAX_FILE_BYTES, Accept::Any)?;
    // The parser's own message could quote a key.
    serde_json::from_str(&text).map_err(|error| anyhow!("it is not JSON, at line {}", error.line()))
}

/// One server that cannot be read does not spoil the rest.
fn entries(servers: &Value) -> Option<Vec<(String, Result<Written>)>> {
    let read = |(name, entry): (&String, &Value)| {
        let written = serde_json::from_value(entry.clone());
        (name.clone(), written.map_err(|_| anyhow!("one of its keys has the wrong type of value")))
    };
    Some(servers.as_object()?.iter().map(read).collect())
}
