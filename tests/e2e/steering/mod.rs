//! What plugins can do in a conversation: ask, add commands, hear and steer, and use the model.

mod commands;
mod events;
mod questions;
mod state;
mod sub_agents;

use serde_json::{Value, json};

use crate::interfaces::rpc_client::Rpc;
use crate::support::User;
use crate::support::components::component;
use crate::support::model::{ModelServer, says};

fn with_plugin(name: &str, capabilities: &[&str]) -> User {
    let user = User::new().with(&["--plugins", &component(name)]);
    capabilities.iter().fold(user, |user, it| user.with(&["--allow", &format!("{name}={it}")]))
}

pub fn director() -> User {
    with_plugin("director", &["steer", "state", "model", "tool:*", "write:."])
}

fn listener() -> User {
    with_plugin("listener", &["steer", "hooks", "state"])
}

fn saying(texts: &[&str]) -> ModelServer {
    ModelServer::replaying(texts.iter().map(|text| says(text)).collect())
}

fn submit(line: &str) -> Value {
    json!({ "type": "prompt", "message": line })
}

/// Runs a command that starts no run, and gives what it showed.
#[track_caller]
fn shown(rpc: &mut Rpc, line: &str) -> String {
    let start = rpc.seen.len();
    assert_eq!(rpc.ok(submit(line))["disposition"], "handled");
    let notices = rpc.seen[start..].iter().filter(|record| record["method"] == "notify");
    notices.map(|record| record["message"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

fn answer(rpc: &mut Rpc, question: &Value, value: &str) {
    rpc.send(json!({ "type": "extension_ui_response", "id": question["id"], "value": value }));
}

/// Reads up to the next question.
fn question(rpc: &mut Rpc) -> Value {
    loop {
        let request = rpc.until("extension_ui_request");
        if request["method"] == "select" || request["method"] == "input" {
            return request;
        }
    }
}

fn tool_names(body: &Value) -> Vec<&str> {
    let tools = body["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}
