//! Reads the servers of other agents.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mortise_permissions::Places;
use mortise_servers::{McpOffer, McpServer, McpTransport, Written};
use mortise_session::prompt::{Accept, read_text};
use serde_json::Value;

use super::claude::Restrictions;
use super::{MAX_FILE_BYTES, entries, read_json};
use crate::{Home, Options, UsageError, config, tools};

/// Each with the variable that moves its directory, that directory in the home, its file there, and
/// its file in a workspace.
const AGENTS: [(&str, &str, &str, &str, &str); 4] = [
    ("claude", "CLAUDE_CONFIG_DIR", "", ".claude.json", ".mcp.json"),
    ("codex", "CODEX_HOME", ".codex", "config.toml", ".codex/config.toml"),
    ("cursor", "", ".cursor", "mcp.json", ".cursor/mcp.json"),
    ("pi", "PI_CODING_AGENT_DIR", ".pi/agent", "mcp.json", ".pi/mcp.json"),
];

/// These say nothing that Mortise needs.
const IDLE_KEYS: [&str; 4] =
    ["description", "startup_timeout_ms", "startup_timeout_sec", "transport"];

/// What was found, of which nothing is stored or started yet.
#[derive(Default)]
pub struct Imported {
    /// Each names its file.
    pub servers: Vec<McpServer>,
    /// What is left out, and why.
    pub notes: Vec<String>,
}

impl Imported {
    /// `from` is an agent's name or a file, and by default every agent. A file in the workspace is
    /// somebody else's writing, and is read only if it is named.
    pub fn find(home: &Home, options: &Options, from: Option<&str>) -> Result<Self> {
        let places = tools::places(home, options)?;
        let mut found = Self::default();
        let agents: Vec<_> =
            AGENTS.iter().filter(|it| from.is_none_or(|from| from == it.0)).collect();
        if let Some(file) = from.filter(|_| agents.is_empty()) {
            let file = places.absolute(Path::new(file));
            ensure!(
                file.exists(),
                UsageError(format!(
                    "there is no {}; name a file, or claude, codex, cursor or pi",
                    file.display()
                ))
            );
            found.read(&file, &places)?;
        }
        for (_, variable, directory, file, in_workspace) in agents {
            let moved = Some(variable).filter(|it| !it.is_empty()).and_then(std::env::var_os);
            let file = moved.map_or(places.home.join(directory), PathBuf::from).join(file);
            if file.exists()
                && let Err(error) = found.read(&file, &places)
            {
                found.notes.push(format!("{error:#}"));
            }
            let local = places.workspace.join(in_workspace);
            if local.exists() && local != file {
                found.notes.push(format!(
                    "{in_workspace} is this workspace's own file. If you trust it, run `mortise mcp import {in_workspace}`"
                ));
            }
        }
        Ok(found)
    }

    fn read(&mut self, file: &Path, places: &Places) -> Result<()> {
        let workspace = &places.workspace;
        let json = match file.extension().is_some_and(|it| it == "toml") {
            true => read_text(file, MAX_FILE_BYTES, Accept::Regular)
                .and_then(|it| config::parse_versioned(&it, u32::MAX)),
            false => read_json(file),
        };
        let json: Value = json.with_context(|| format!("cannot use {}", file.display()))?;
        // Claude Code keeps what the user added in a project in their own file.
        let project = &json["projects"][&*workspace.to_string_lossy()];
        let tables = [&project["mcpServers"], &json["mcpServers"], &json["mcp_servers"]];
        let is_pis = file.iter().any(|name| name == ".pi");
        let restrictions = self.restrictions_on(file, places);
        for (name, written) in tables.into_iter().filter_map(entries).flatten() {
            let server = written.and_then(|written| {
                let denied = restrictions.denied_tools(&name, &mut self.notes)?;
                let mut server = self.convert(&name, written, is_pis)?;
                server.disabled_tools.extend(denied);
                Ok(server)
            });
            match server {
                Ok(server) if self.servers.iter().any(|other| other.name() == server.name()) => {
                    self.notes.push(format!(
                        "`{name}` of {} is left out: its name is taken",
                        file.display()
                    ));
                }
                Ok(server) => self.servers.push(super::described_in(server, file.to_owned())),
                Err(error) => self.notes.push(format!("`{name}` is left out: {error:#}")),
            }
        }
        Ok(())
    }

    fn restrictions_on(&mut self, file: &Path, places: &Places) -> Restrictions {
        let [(_, variable, _, own, in_workspace), ..] = AGENTS;
        if !file.ends_with(own) && !file.ends_with(in_workspace) {
            return Restrictions::default();
        }
        let moved = std::env::var_os(variable).map(PathBuf::from);
        let own = match file.ends_with(own) {
            true => file.to_owned(),
            false => moved.as_ref().unwrap_or(&places.home).join(own),
        };
        let directory = moved.unwrap_or_else(|| places.home.join(".claude"));
        Restrictions::read(&own, &directory, &places.workspace, &mut self.notes)
    }

    fn convert(&mut self, name: &str, mut written: Written, is_pis: bool) -> Result<McpServer> {
        let mut server = written.read(name)?.context("it is turned off")?;
        let mut take = |key: &str| written.unknown.remove(key).unwrap_or_default();
        let variable = |name: &Value| Some(format!("${{{}}}", name.as_str()?));
        let values = match &mut server.transport {
            McpTransport::Stdio(program) => {
                for passed in
                    take("env_vars").as_array().into_iter().flatten().filter_map(Value::as_str)
                {
                    program.env.insert(passed.into(), format!("${{{passed}:-}}"));
                }
                &mut program.env
            }
            McpTransport::Http(endpoint) => {
                if let Some(token) = variable(&take("bearer_token_env_var")) {
                    endpoint.headers.insert("Authorization".into(), format!("Bearer {token}"));
                }
                for (header, name) in take("env_http_headers").as_object().into_iter().flatten() {
                    endpoint.headers.extend(variable(name).map(|value| (header.clone(), value)));
                }
                &mut endpoint.headers
            }
        };
        if is_pis {
            for (key, value) in values {
                if value.starts_with('!') {
                    bail!(
                        "its {key} comes from a command, which Mortise does not run; add it with `mortise mcp add`"
                    );
                }
                *value = with_braces(value);
            }
            let seconds = take("timeout").as_u64().filter(|it| (1..=3600).contains(it));
            server.seconds = seconds.map(|seconds| seconds as u16).or(server.seconds);
            match take("exposure").as_str() {
                Some("direct") => server.offer = McpOffer::Direct,
                Some("hidden") => bail!("it is hidden"),
                _ => {}
            }
        }
        let lost = written.unknown.keys().filter(|key| !IDLE_KEYS.contains(&key.as_str()));
        self.notes
            .extend(lost.map(|key| format!("`{name}` has `{key}`, which is not carried over")));
        Ok(server)
    }
}

/// pi also takes `$NAME` for a variable, and `$$` for a dollar sign.
fn with_braces(mut text: &str) -> String {
    let mut braced = String::new();
    while let Some((before, rest)) = text.split_once('$') {
        braced += before;
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        text = match &rest[..end] {
            "" => {
                braced.push('$');
                rest.strip_prefix('$').unwrap_or(rest)
            }
            name => {
                braced += &format!("${{{name}}}");
                &rest[end..]
            }
        };
    }
    braced + text
}
