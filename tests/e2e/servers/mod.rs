//! MCP servers whose tools Mortise uses.

mod commands;
mod failures;
mod jail;
mod keys;
mod launchers;
mod offers;
mod paths;
mod real;
mod remote;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::User;
use crate::support::model::{ModelServer, calls, says};

const PYTHON: &str = "/usr/bin/python3";

/// Puts the test server where no grant reaches.
fn script(user: &User) -> PathBuf {
    user.write(user.outside.join("program/server.py"), include_str!("server.py"))
}

/// A user with the test server as `t`, and these lines in its table.
fn with_server(lines: &str) -> User {
    let user = User::new();
    user.configure(&table(&user, "t", lines));
    user
}

fn table(user: &User, name: &str, lines: &str) -> String {
    format!("[mcp_servers.{name}]\ncommand = {PYTHON:?}\nargs = [{:?}]\n{lines}\n", script(user))
}

/// A model that makes these calls of `t`, one in each reply, and then answers.
fn model_calling(tools: &[(&str, Value)]) -> ModelServer {
    let replies = tools.iter().map(|(tool, arguments)| call_of(tool, arguments.clone()));
    ModelServer::replaying(replies.chain([says("done")]).collect())
}

fn call_of(tool: &str, arguments: Value) -> String {
    calls(&[(&format!("mcp__t__{tool}"), arguments)])
}

/// The prefix keeps Mortise from taking it for a path, and so from asking.
fn at(file: impl Into<PathBuf>) -> Value {
    json!(format!("at {}", file.into().display()))
}

/// The directory of the only server.
fn directory(user: &User) -> PathBuf {
    user.mortise_home.join("servers").read_dir().unwrap().next().unwrap().unwrap().path()
}

fn starts(user: &User) -> usize {
    user.read(directory(user).join("tmp/home/starts")).len()
}
