//! The `bash` tool.

mod calls;
mod corpus;
mod files;
mod generated;
mod jq;
mod limits;
mod listing;
mod reference;
mod screen;
mod served;
mod tool;

use serde_json::json;

use crate::support::{Called, User};

const NO_EXEC: &[&str] = &["--deny", "exec:*"];

fn bash(user: &User, command: &str) -> Called {
    user.call("bash", json!({ "command": command }))
}
