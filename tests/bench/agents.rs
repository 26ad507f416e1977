//! The three agents: how each is started, and how a scripted model talks to it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Map, Value, json};

use crate::support::User;
use crate::support::model::stream;

pub const PYTHON: &str = "/usr/bin/python3";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Mortise,
    Pi,
    Codex,
}

pub const AGENTS: [Agent; 3] = [Agent::Mortise, Agent::Pi, Agent::Codex];

/// A tool's name and its arguments. Codex's code mode takes a string in place of an object.
pub type Call = (&'static str, Value);

impl Agent {
    /// With its defaults: its sandbox on if it has one, and its session saved.
    pub fn command(self, user: &User, url: &str, prompt: &str) -> Command {
        let mut command = match self {
            Self::Mortise => user.command(&["--base-url", url, "--model", "scripted", "-p"]),
            Self::Pi => pi(user, url),
            Self::Codex => codex(user, url),
        };
        command.arg(prompt).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn shell(self, command: &str) -> Call {
        match self {
            Self::Mortise | Self::Pi => ("bash", json!({ "command": command })),
            Self::Codex => ("exec_command", json!({ "cmd": command })),
        }
    }

    /// The event stream of a call, or with none of the final answer.
    pub fn reply(self, call: Option<&Call>, turn: usize) -> String {
        let id = format!("call_{turn}");
        match self {
            Self::Mortise | Self::Pi => chat_reply(call, &id),
            Self::Codex => responses_reply(call, &id),
        }
    }
}

fn pi(user: &User, url: &str) -> Command {
    user.write(
        "../.pi/agent/settings.json",
        r#"{"enableAnalytics":false,"enableInstallTelemetry":false,"cacheWarming":"off"}"#,
    );
    let model = json!({ "id": "scripted", "contextWindow": 10_000_000 });
    let provider =
        json!({ "baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [model] });
    user.write(
        "../.pi/agent/models.json",
        json!({ "providers": { "mock": provider } }).to_string(),
    );
    let mut pi = user.program(peers().join("pi/node_modules/.bin/pi").to_str().unwrap());
    pi.envs([("PI_OFFLINE", "1"), ("PI_SKIP_VERSION_CHECK", "1"), ("PI_TELEMETRY", "0")]);
    pi.args(["--offline", "--model", "mock/scripted", "-p"]);
    pi
}

fn codex(user: &User, url: &str) -> Command {
    user.write("../.codex/config.toml", include_str!("codex.toml").replace("URL", url));
    let platform = fs::read_dir(codex_package()).unwrap().next().unwrap().unwrap().path();
    let mut codex = user.program(platform.join("bin/codex").to_str().unwrap());
    codex.args(["exec", "--skip-git-repo-check"]);
    codex
}

pub fn peers() -> PathBuf {
    std::env::var_os("MORTISE_PEERS").expect("run this through scripts/bench").into()
}

pub fn codex_package() -> PathBuf {
    let packages = fs::read_dir(peers().join("codex/node_modules/@openai")).unwrap();
    packages
        .map(|entry| entry.unwrap().path().join("vendor"))
        .find(|vendor| vendor.exists())
        .unwrap()
}

/// For Mortise and pi, which read the same JSON.
pub fn describe_servers(user: &User, servers: Map<String, Value>) {
    user.write("../.pi/agent/mcp.json", json!({ "mcpServers": servers }).to_string());
    user.write(
        user.mortise_home.join("mcp.json"),
        json!({ "version": 1, "mcpServers": servers }).to_string(),
    );
}

fn chat_reply(call: Option<&Call>, id: &str) -> String {
    let Some((name, arguments)) = call else {
        return stream(&[json!({ "content": "done" })], "stop");
    };
    let function = json!({ "name": name, "arguments": arguments.to_string() });
    let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
    stream(&[json!({ "tool_calls": [call] })], "tool_calls")
}

fn responses_reply(call: Option<&Call>, id: &str) -> String {
    let item = match call {
        Some((name, Value::String(input))) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Some((name, arguments)) => {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] })
        }
    };
    let events = [
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ];
    events.map(|event| format!("data: {event}\n\n")).concat()
}

/// The text of each tool result in a request of either API.
pub fn results(request: &[u8]) -> Vec<String> {
    let request: Value = serde_json::from_slice(request).unwrap();
    let history = request["messages"].as_array().or(request["input"].as_array()).unwrap();
    let text = |item: &Value| match &item[if item["role"] == "tool" { "content" } else { "output" }]
    {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => Some(parts.iter().filter_map(|it| it["text"].as_str()).collect()),
        _ => None,
    };
    history.iter().filter_map(text).collect()
}
