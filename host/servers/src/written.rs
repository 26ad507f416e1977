//! A server as a file describes it: the `mcpServers` JSON that agents share, and the same in TOML.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{McpEndpoint, McpOAuth, McpOffer, McpProgram, McpServer, McpTransport};

const MAX_SECONDS: u16 = 3600;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    args: Vec<Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    env: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(alias = "serverUrl", skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(alias = "http_headers", skip_serializing_if = "Map::is_empty")]
    headers: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oauth: Option<McpOAuth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offer: Option<McpOffer>,
    #[serde(alias = "tool_timeout_sec", skip_serializing_if = "Option::is_none")]
    call_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled_tools: Option<Vec<String>>,
    #[serde(alias = "disabledTools", skip_serializing_if = "Vec::is_empty")]
    disabled_tools: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disabled: Option<bool>,
    /// The keys that mean nothing here.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Written {
    /// `None` if it is turned off.
    pub fn read(&self, name: &str) -> Result<Option<McpServer>> {
        if self.enabled == Some(false) || self.disabled == Some(true) {
            return Ok(None);
        }
        ensure!(
            self.kind.as_deref() != Some("sse"),
            "it uses the old SSE transport; give the URL of its streamable HTTP endpoint, which often ends in /mcp"
        );
        let transport = match (self.command.clone(), self.url.clone()) {
            (Some(command), None) if !command.is_empty() => McpTransport::Stdio(McpProgram {
                command,
                args: self.args.iter().map(text).collect(),
                env: texts(&self.env),
                cwd: self.cwd.clone(),
            }),
            (None, Some(url)) => McpTransport::Http(McpEndpoint {
                url,
                headers: texts(&self.headers),
                oauth: self.oauth.clone().unwrap_or_default(),
            }),
            _ => bail!("give it either a `command` or a `url`"),
        };
        ensure!(
            self.call_seconds.is_none_or(|it| (1.0..=f64::from(MAX_SECONDS)).contains(&it)),
            "call_seconds is from 1 to {MAX_SECONDS}"
        );
        let mut server = McpServer::new(name, transport);
        server.offer = self.offer.unwrap_or_default();
        server.seconds = self.call_seconds.map(|seconds| seconds as u16);
        server.enabled_tools.clone_from(&self.enabled_tools);
        server.disabled_tools.clone_from(&self.disabled_tools);
        Ok(Some(server))
    }
}

impl From<&McpServer> for Written {
    fn from(server: &McpServer) -> Self {
        let values = |all: BTreeMap<String, String>| {
            all.into_iter().map(|(name, value)| (name, value.into())).collect()
        };
        let common = Self {
            offer: Some(server.offer).filter(|offer| *offer != McpOffer::Auto),
            call_seconds: server.seconds.map(f64::from),
            enabled_tools: server.enabled_tools.clone(),
            disabled_tools: server.disabled_tools.clone(),
            ..Self::default()
        };
        match server.transport.clone() {
            McpTransport::Stdio(McpProgram { command, args, env, cwd }) => Self {
                command: Some(command),
                args: args.into_iter().map(Value::from).collect(),
                env: values(env),
                cwd,
                ..common
            },
            McpTransport::Http(McpEndpoint { url, headers, oauth }) => Self {
                kind: Some("http".into()),
                url: Some(url),
                headers: values(headers),
                oauth: Some(oauth).filter(|oauth| *oauth != McpOAuth::default()),
                ..common
            },
        }
    }
}

/// People write a port or a switch without quotes.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn texts(values: &Map<String, Value>) -> BTreeMap<String, String> {
    values.iter().map(|(name, value)| (name.clone(), text(value))).collect()
}
