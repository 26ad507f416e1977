//! The servers that `mortise mcp add` and `import` keep.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use mortise_permissions::{Grant, PluginId, StoredGrants};
use mortise_plugins::{Source, sha256};
use mortise_policy::Capability;
use mortise_servers::{Implied, McpServer, McpTransport, Written, download_terms, take_keys};
use mortise_store::StoredFile;
use serde::{Deserialize, Serialize};

use super::{described_in, name_in_rules};
use crate::{Config, Home, Options, Secrets, UsageError, defaults, tools};

const FORMAT: u32 = 1;

/// The servers in the user's `mcp.json`.
pub struct McpServers {
    home: Home,
    file: StoredFile<Stored>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    mcp_servers: BTreeMap<String, Written>,
}

impl McpServers {
    pub fn of(home: &Home) -> Self {
        Self { home: home.clone(), file: StoredFile::new(home.mcp_servers(), FORMAT) }
    }

    pub fn all(&self) -> Result<Vec<McpServer>> {
        let mut all = Vec::new();
        for (name, written) in self.file.read()?.mcp_servers {
            let server = written.read(&name).with_context(|| {
                format!(
                    "cannot use the MCP server `{name}` of {}",
                    self.home.mcp_servers().display()
                )
            })?;
            all.extend(server.map(|server| self.own(server)));
        }
        Ok(all)
    }

    /// What the command line of `server` shows that it needs.
    pub fn implied(&self, server: &McpServer, options: &Options) -> Result<Implied> {
        let McpTransport::Stdio(program) = &server.transport else { return Ok(Implied::default()) };
        Ok(Implied::of(program, &tools::places(&self.home, options)?))
    }

    /// By what and with which hosts `server` is downloaded, if it is.
    pub fn download_terms(&self, server: &McpServer, options: &Options) -> Result<Option<String>> {
        let McpTransport::Stdio(program) = &server.transport else { return Ok(None) };
        Ok(download_terms(program, &tools::places(&self.home, options)?, &defaults::variables()))
    }

    /// Fails if a plugin has that name, since rules and grants would not tell the two apart.
    pub fn check_name(&self, name: &str) -> Result<()> {
        let Some(plugin) = self.namesake(name)? else { return Ok(()) };
        bail!(UsageError(format!(
            "you have a plugin named `{}`, in {}; give the server another name",
            plugin.name,
            plugin.label()
        )))
    }

    /// Moves the keys of `server` into secrets, and gives their names. One of the same name is
    /// replaced, and its home stays.
    pub fn add(&self, server: &mut McpServer) -> Result<Vec<String>> {
        let keys = take_keys(server);
        let secrets = Secrets::of(&self.home);
        keys.iter().try_for_each(|(name, key)| secrets.set(name, key))?;
        let written = Written::from(&*server);
        self.file.update(|stored| stored.mcp_servers.insert(server.name().into(), written))?;
        Ok(keys.into_keys().collect())
    }

    /// For what Mortise proposed, and the user did not name. Such a grant lifts no protection.
    pub fn grant_implied(&self, server: &McpServer, capabilities: &[Capability]) -> Result<()> {
        let plugin = PluginId { name: name_in_rules(server.name()), sha256: Some(server.digest()) };
        let grant = |it: &Capability| Grant { wholesale: true, ..Grant::new(&plugin, it.clone()) };
        self.grants().add(&capabilities.iter().map(grant).collect::<Vec<_>>())
    }

    /// Also takes away its grants, its secrets and its login. Gives its home, if it has anything
    /// there, which is left for the user.
    pub fn remove(&self, name: &str) -> Result<Option<PathBuf>> {
        // A server that was described by hand can have a plugin's name, but not its grants.
        let namesake = self.namesake(name).ok().flatten().and_then(|it| it.read().ok());
        let spared = namesake.map(|wasm| sha256(&wasm));
        let written = self.file.update(|stored| stored.mcp_servers.remove(name))?;
        ensure!(
            written.is_some(),
            UsageError(format!(
                "no MCP server named `{name}` was added; `mortise mcp list` shows them, and where each is described"
            ))
        );
        let plugin = name_in_rules(name);
        let is_spared = |grant: &Grant| spared.is_some() && grant.sha256 == spared;
        self.grants().remove(|grant| grant.plugin == plugin && !is_spared(grant))?;
        let secrets = Secrets::of(&self.home);
        let is_its = |secret: &&String| secret.starts_with(&format!("{name}."));
        secrets.names()?.iter().filter(is_its).try_for_each(|secret| secrets.remove(secret))?;

        let server = self.own(McpServer::new(name, McpTransport::Stdio(Default::default())));
        mortise_servers::Client::clear(&self.home.servers().join(server.storage_name()))
    }

    /// The plugin that always loads under the name that this server has in rules.
    fn namesake(&self, name: &str) -> Result<Option<Source>> {
        let places = tools::places(&self.home, &Options::default())?;
        let named = Config::load(&self.home)?.plugins;
        let plugins = tools::discovery(&self.home, &named, &places).sources()?;
        let name = name_in_rules(name);
        Ok(plugins.into_iter().find(|plugin| plugin.name == name))
    }

    /// A server keeps its home if the user moves it between their two files.
    fn own(&self, server: McpServer) -> McpServer {
        described_in(server, self.home.config())
    }

    fn grants(&self) -> StoredGrants {
        StoredGrants::at(self.home.grants())
    }
}
