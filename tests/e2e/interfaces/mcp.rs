//! `mortise mcp`, with the official TypeScript SDK and over standard input.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::served::{Served, TOKEN, call, initialize, misbehave};
use crate::support::components::{repository, target_directory};
use crate::support::{BINARY, Has, Ran, User};

pub const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC";

/// No call of theirs ends by running out of time.
pub fn patient_user() -> User {
    let user = User::with_probe(&[]);
    user.configure("[limits]\ncall_seconds = 3600");
    user
}

/// Version 1 of the SDK speaks protocol 2025-11-25, and version 2 is held to 2026-07-28.
fn use_sdk(user: &User, server: &[&str]) {
    user.write("dot.png", BASE64_STANDARD.decode(PNG).unwrap());
    user.write(user.outside.join("private.txt"), "private");
    for major in ["1", "2"] {
        let mut node = user.program("node");
        node.arg(repository().join("tests/e2e/interfaces/sdk-client.mjs"));
        node.arg(target_directory().join("tools/node")).arg(major).args(server);
        assert_eq!(Ran::of(&mut node).succeeded(), "passed\n");
    }
}

#[test]
fn the_official_sdk_lists_calls_and_cancels_over_stdio() {
    let user = patient_user();
    let flags = user.flags.iter().map(String::as_str);
    let command: Vec<_> = [BINARY, "mcp", "--max-calls", "1"].into_iter().chain(flags).collect();
    use_sdk(&user, &command);
}

#[test]
fn the_official_sdk_lists_calls_and_cancels_over_http() {
    let user = patient_user();
    let server = Served::start(&user, &["--max-calls", "1"]);
    use_sdk(&user, &[&server.url, TOKEN]);
}

#[test]
fn only_the_protocol_goes_to_stdout_and_the_end_of_input_ends_the_server() {
    let user = User::new().with(&["--tools", "read"]);
    user.write(user.mortise_home.join("plugins/broken.wasm"), "not a plugin");
    user.write("a.txt", "hello");
    let messages = [
        initialize(),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        call(1, "read", json!({ "path": "a.txt" })),
        call(2, "write", json!({ "path": "a.txt", "content": "lost" })),
    ];
    let input: String = messages.iter().map(|message| format!("{message}\r\n")).collect();
    let ran = Ran::fed(&mut user.command(&["mcp"]), input);
    ran.stderr.has("broken.wasm");

    let output = ran.succeeded();
    let mut answers: Vec<Value> = output.lines().map(|it| it.parse().unwrap()).collect();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert_eq!(answers.len(), 3);
    assert_eq!(answers[1]["result"]["content"][0]["text"], "hello");
    assert_eq!(answers[2]["error"]["code"], -32602);
    assert_eq!(user.read("a.txt"), "hello");
    assert_eq!(user.run(&["mcp"]).succeeded(), "");
}

#[test]
fn the_end_of_input_does_not_wait_for_a_call_that_never_ends() {
    let input = format!("{}\n{}\n", initialize(), misbehave(1, "sleep"));
    Ran::fed(&mut patient_user().command(&["mcp"]), input).succeeded().has("started").lacks("woke");
}
