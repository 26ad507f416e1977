//! A home that 0.1.0 wrote opens whole.

use std::fs;
use std::path::PathBuf;

use mortise::Session;
use serde_json::{Value, json};

use super::user_of_0_1_0;
use crate::support::components::{component, mimic};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

fn session_file(user: &User) -> PathBuf {
    let mut shelves = fs::read_dir(user.mortise_home.join("sessions")).unwrap().flatten();
    let shelf =
        shelves.find(|shelf| shelf.file_name().to_string_lossy().starts_with("work-")).unwrap();
    fs::read_dir(shelf.path()).unwrap().next().unwrap().unwrap().path()
}

/// Whether `now` has all that `stored` has. A later release may add fields.
fn holds(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (Value::Object(now), Value::Object(stored)) => {
            stored.iter().all(|(name, it)| holds(now.get(name).unwrap_or(&Value::Null), it))
        }
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len() && now.iter().zip(stored).all(|(now, it)| holds(now, it))
        }
        _ => now == stored,
    }
}

#[test]
fn every_message_of_the_session_is_read_in_its_place() {
    let user = user_of_0_1_0();
    user.run(&["session", "list"]).succeeded().has("What sold best?");
    let ran = user.run(&["session", "tree"]);
    assert_eq!(ran.stderr, "");
    let tree = ran.succeeded();
    let without_id = |line: &str| match line.strip_prefix("branch from ") {
        Some(id) => {
            format!("branch after {}", &tree.lines().find(|it| it.contains(id)).unwrap()[23..])
        }
        None => format!("{}{:.14}", &line[..2], &line[23..]),
    };
    let expected = "* What sold best|* [read] [bash] |* Tea sold best.|* Command exited|* Tea did.|\
        \x20 And worst?|  A dead end.|branch after Tea did.|* How many?|* Twelve boxes.|\
        * What is this? |* [read] [recall|* dot.png (image|* bytes/é = \\x00|* A dot: é ☕";
    assert_eq!(tree.lines().map(without_id).collect::<Vec<_>>().join("|"), expected);

    let file = session_file(&user);
    let entries: Vec<Value> = user.read(&file).lines().map(|it| it.parse().unwrap()).collect();
    let stored: Value = entries.iter().filter_map(|entry| entry.get("message").cloned()).collect();
    let session = Session::peek(&file).unwrap();
    let now: Value = session.messages().map(|it| json!(it.message)).collect();
    assert!(holds(&now, &stored), "{now:#}");
}

#[test]
fn the_session_goes_on_with_its_config_agent_file_and_scratch_space() {
    let user = user_of_0_1_0();
    let look = calls(&[("bash", json!({ "command": "cat /tmp/saved" }))]);
    let model = ModelServer::replaying(vec![look, says("done")]);
    let config = user.read(user.mortise_home.join("config.toml"));
    user.configure(&config.replace("http://127.0.0.1:1/v1", &model.0.url("/v1")));
    let before = user.read(session_file(&user));

    let mut command = user.command(&["-c", "-p", "And now?", "--model", "work/big", "--agent"]);
    let ran = Ran::of(command.arg(user.mortise_home.join("agent.toml")).env("WORK_KEY", "key"));
    assert_eq!(ran.stderr, "");
    assert_eq!(ran.succeeded(), "done\n");
    assert!(user.read(session_file(&user)).starts_with(&before));
    assert_eq!(model.results().pop().unwrap(), "kept\n");

    let headers = &model.0.requests()[0].headers;
    assert_eq!([&headers["authorization"], &headers["x-team"]], ["Bearer key", "sales"]);
    let body = &model.bodies()[0];
    assert_eq!([&body["model"], &body["reasoning_effort"]], ["big", "high"]);
    assert_eq!(body["temperature"], 0);
    let tools = body["tools"].as_array().unwrap().iter();
    let mut tools: Vec<_> = tools.map(|it| it["function"]["name"].as_str().unwrap()).collect();
    tools.sort();
    assert_eq!(tools, ["bash", "read", "recall"]);

    let sent = body["messages"].to_string();
    sent.has("analyst of a tea shop").has("Take every figure from a tool.").has("EUR");
    sent.has("The veteran is on duty.").lacks("A dead end").lacks("Think it over");
    let image = "data:image/png;base64,iVBORw0KGgo";
    let mut rest = &*sent;
    for part in [
        "Tea sold best, says notes.txt.",
        "Twelve boxes.",
        "What is this?",
        image,
        r#"{\"path\":\"dot.png\"}"#,
        "dot.png (image/png, 69 bytes)",
        "colour = teal",
        image,
        "A dot: é ☕",
        "And now?",
    ] {
        rest = rest.has(part).split_once(part).unwrap().1;
    }
}

#[test]
fn the_rules_grants_and_state_hold() {
    let user = user_of_0_1_0();
    let read = |path: &str| user.call("read", json!({ "path": user.write(path, "text") }));
    assert_eq!([read("../shared/a").ok(), read("../granted/a").ok()], ["text"; 2]);
    read("hr/pay").error().has("the user's rules deny");
    read("../other/a").error().has("Denied");

    let grants = format!(
        "Stored grants: state, write:{}, sql:shop, net:example.com, hooks, exec:tr\n",
        user.workspace.display()
    );
    user.run(&["plugin", "info", "veteran"]).succeeded().has("(installed from ").has(&grants);
    assert_eq!(user.call("recall", json!({})).ok(), "bytes/é = \\x00\\xff\\n\ncolour = teal");
}

#[test]
fn the_secrets_are_there() {
    let user = user_of_0_1_0();
    assert_eq!(user.run(&["secret", "list"]).succeeded(), "OTHER\nTOKEN\n");

    let server = Server::start(|_, socket| respond(socket, 200, &[], ""));
    let probe = component("probe");
    let flags =
        ["--plugins", &probe, "--allow", "net:127.0.0.1", "--allow", "secret:TOKEN@127.0.0.1"];
    let request = json!({ "url": server.url("/"), "headers": { "x-key": "{{secret:TOKEN}}" } });
    user.call_with("request", request, &flags).ok();
    assert_eq!(server.requests()[0].headers["x-key"], "tea-Token/1");
}

#[test]
fn an_install_that_may_have_been_pinned_changes_only_with_consent() {
    let user = user_of_0_1_0();
    assert_eq!(user.run(&["plugin", "update"]).succeeded(), "veteran is up to date.\n");
    // This writes the record anew, in today's format.
    user.write("other.wasm", mimic(&[&["other", r#"{"type":"object"}"#]]));
    user.run(&["plugin", "install", "other.wasm", "--yes"]).succeeded();

    user.write("../veteran.wasm", mimic(&[&["recruit", r#"{"type":"object"}"#, "state"]]));
    let refused = user.run(&["plugin", "update", "veteran"]);
    refused.stdout.has("You may have pinned that one");
    refused.failed(2).has("--sha256");
    user.call("recall", json!({})).ok();
    user.run(&["plugin", "update", "veteran", "--yes"]).succeeded();
    user.call("recruit", json!({})).ok();
}
