//! What the user says of a server: how to reach it, and how to offer its tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// How the name of every server's tool and prompt starts.
pub const PREFIX: &str = "mcp__";

/// This leaves a tool 25 of the 64 characters that every model API takes.
const MAX_NAME_LENGTH: usize = 32;

/// An MCP server whose tools Mortise uses. In any text of its transport, `{{secret:NAME}}` stands
/// for a stored secret and `${NAME}` for a variable.
///
/// ```
/// use mortise_servers::{McpProgram, McpServer, McpTransport};
///
/// let program = McpProgram { command: "mcp-server-time".into(), ..McpProgram::default() };
/// let server = McpServer::new("World clock", McpTransport::Stdio(program));
/// assert_eq!(server.name(), "World-clock");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpServer {
    name: String,
    pub transport: McpTransport,
    pub offer: McpOffer,
    /// The time limit of a call. By default two minutes.
    pub seconds: Option<u16>,
    /// If given, its only tools. These are its own names for them, and a final `*` is any ending.
    pub enabled_tools: Option<Vec<String>>,
    /// Tools that are left out, named in the same way.
    pub disabled_tools: Vec<String>,
    /// The file that describes it. Its home and its login are closed to a namesake from another.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum McpTransport {
    /// A program, which runs in a jail of its own.
    Stdio(McpProgram),
    /// Streamable HTTP.
    Http(McpEndpoint),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct McpProgram {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The workspace by default.
    pub cwd: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct McpEndpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub oauth: McpOAuth,
}

/// For a server that does not let clients register themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct McpOAuth {
    /// A registered client's id, or the URL of its metadata document.
    #[serde(alias = "client_id", skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    #[serde(alias = "client_secret", skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// Where on loopback the browser comes back to. Any free port by default.
    #[serde(alias = "callback_port", skip_serializing_if = "Option::is_none")]
    pub callback_port: Option<u16>,
}

/// How the model comes by a server's tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum McpOffer {
    /// Directly while all such servers have few tools between them.
    #[default]
    Auto,
    /// In each request.
    Direct,
    /// Through the shell's `tool` command.
    Shell,
}

impl McpServer {
    /// Whatever a tool's name cannot hold becomes `-`.
    pub fn new(name: &str, transport: McpTransport) -> Self {
        let legal = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
        let name: String = name.chars().map(legal).take(MAX_NAME_LENGTH).collect();
        // Two underscores end a server's name, so with them one server could pass for another.
        let name = name.replace("__", "_-");
        let name = match name.trim_matches(['-', '_']) {
            "" => "server",
            name => name,
        };
        Self {
            name: name.into(),
            transport,
            offer: McpOffer::Auto,
            seconds: None,
            enabled_tools: None,
            disabled_tools: Vec::new(),
            file: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// How the names of its tools and prompts start.
    pub fn prefix(&self) -> String {
        format!("{PREFIX}{}__", self.name)
    }

    /// Whether the user leaves in the tool that the server calls `tool`.
    pub fn enables(&self, tool: &str) -> bool {
        let matches =
            |it: &String| it.strip_suffix('*').map_or(it == tool, |it| tool.starts_with(it));
        self.enabled_tools.as_ref().is_none_or(|all| all.iter().any(matches))
            && !self.disabled_tools.iter().any(matches)
    }

    /// Changes with what is run or reached. Stored grants hold for one digest, as for one build of
    /// a plugin.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(&self.transport).unwrap_or_default()))
    }

    /// Names the directory of its home, log and login, which outlast a change to its description.
    pub fn storage_name(&self) -> String {
        let place = match &self.file {
            Some(file) => file.as_os_str().as_encoded_bytes().to_vec(),
            None => self.target().into_bytes(),
        };
        format!("{}@{:.16}", self.name, hex::encode(Sha256::digest(place)))
    }

    /// All that can hold a secret or a variable.
    pub(crate) fn texts(&self) -> Vec<&str> {
        let texts: Vec<&String> = match &self.transport {
            McpTransport::Stdio(McpProgram { command, args, env, cwd }) => {
                [command].into_iter().chain(args).chain(env.values()).chain(cwd).collect()
            }
            McpTransport::Http(McpEndpoint { url, headers, oauth }) => {
                let client = oauth.client_id.iter().chain(&oauth.client_secret);
                [url].into_iter().chain(headers.values()).chain(client).collect()
            }
        };
        texts.into_iter().map(String::as_str).collect()
    }

    /// Its command line or URL, with no secret filled in.
    pub fn target(&self) -> String {
        match &self.transport {
            McpTransport::Stdio(McpProgram { command, args, .. }) => {
                [command].into_iter().chain(args).map(String::as_str).collect::<Vec<_>>().join(" ")
            }
            McpTransport::Http(endpoint) => endpoint.url.clone(),
        }
    }
}
