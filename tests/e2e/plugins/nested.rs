//! Tools that call tools.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::server::Server;
use crate::support::{Has, Ran, User};

const QUESTION: &str = "[N]o?";

fn relay(tool: &str, arguments: Value) -> Value {
    json!({ "tool": tool, "arguments": arguments })
}

fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

/// The start and end events of a run in which the model makes these calls in one reply.
fn events(user: &User, made: &[(&str, Value)]) -> Vec<Value> {
    let model = ModelServer::replaying(vec![calls(made), says("done")]);
    let lines = Ran::of(user.command(&["--mode", "json", "go"]).args(model.flags())).succeeded();
    let events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let kinds = ["tool_execution_start", "tool_execution_end"];
    events.filter(|event| kinds.iter().any(|kind| event["type"] == *kind)).collect()
}

fn outline(events: &[Value]) -> Vec<String> {
    let describe = |event: &Value| {
        let text = |key| event[key].as_str().unwrap_or("-");
        let kind = text("type").trim_start_matches("tool_execution_");
        format!("{kind} {} in {}", text("toolCallId"), text("parentToolCallId"))
    };
    events.iter().map(describe).collect()
}

#[test]
fn a_call_needs_a_declaration_and_a_grant_and_runs_with_the_callees_rights() {
    let user = User::with_probe(&[]);
    user.write("notes.txt", "hello");
    let read = relay("read", json!({ "path": "notes.txt" }));
    user.call("relay", read.clone()).error().has("--allow probe=tool:read");

    let user = user.with(&["--allow", "probe=tool:*"]);
    let called = user.call("relay", read.clone());
    assert_eq!(called.ok(), "hello");
    assert_eq!(called.0["receipt"]["read"], json!(["notes.txt"]));
    assert_eq!(called.0["receipt"]["calls"], json!({ "read": 1 }));
    user.call("relay_to_read", relay("ls", json!({}))).error().has("did not declare it");
    user.call_with("relay", read, &["--deny", "tool:read"]).error().has("rules deny tool:read");
}

#[test]
fn a_callee_gains_nothing_from_its_caller() {
    let user = User::with_probe(&["tool:*", "read:/"]);
    let path = user.write(user.outside.join("f"), "private");
    let called = user.call("relay", relay("read", json!({ "path": path })));
    called.error().has("Denied").lacks("private");
    assert_eq!(called.0["receipt"]["denials"].as_array().unwrap().len(), 1);
}

#[test]
fn only_the_tools_on_offer_are_in_reach() {
    let user = User::with_probe(&["tool:*"]).with(&["--tools", "relay,tools_in_reach,ls,read"]);
    let in_reach = user.call_with("tools_in_reach", json!({}), &["--deny", "tool:ls"]).json();
    assert_eq!(in_reach.as_array().unwrap().len(), 3, "{in_reach}");
    in_reach.to_string().has("read").lacks(r#""ls""#);
    let write = relay("write", json!({ "path": "f", "content": "x" }));
    user.call("relay", write).error().has("--tools leaves it out");
    assert!(!user.path("f").exists());
}

#[test]
fn validation_and_hooks_apply_to_a_nested_call() {
    let user = User::with_probe(&["tool:*"]);
    let user = user.with(&["--plugins", &component("meddler"), "--allow", "meddler=hooks"]);
    let parrot = |text: Value| user.call("relay", relay("parrot", json!({ "text": text })));
    parrot(5.into()).error().has("its arguments are not valid");
    parrot("forbidden".into()).error().has("blocked it: that word is forbidden");
    assert_eq!(parrot("quiet".into()).ok(), "LOUD");

    let made = events(&user, &[("relay", relay("parrot", json!({ "text": "card 4242" })))]);
    assert_eq!(made[2]["result"]["content"][0]["text"], "card ****");
}

#[test]
fn events_name_each_call_and_its_parent_and_a_nested_call_takes_its_parents_turn() {
    let user = User::with_probe(&["tool:*"]);
    let write = relay("write", json!({ "path": "f", "content": "new" }));
    let made = events(&user, &[("relay", relay("relay", write)), ("read", json!({ "path": "f" }))]);
    assert_eq!(
        outline(&made),
        [
            "start call_0 in -",
            "start call_0/1 in call_0",
            "start call_0/1/1 in call_0/1",
            "end call_0/1/1 in call_0/1",
            "end call_0/1 in call_0",
            "end call_0 in -",
            "start call_1 in -",
            "end call_1 in -",
        ]
    );
    let receipt = &made[5]["result"]["receipt"];
    assert_eq!(receipt["calls"], json!({ "relay": 1, "write": 1 }));
    assert_eq!(receipt["written"], json!(["f"]));
    assert_eq!(made[7]["result"]["content"][0]["text"], "new");
}

#[test]
fn depth_and_fan_out_are_bounded() {
    let user = User::with_probe(&["tool:*"]);
    let parrot = relay("parrot", json!({ "text": "hi" }));
    let at_depth = |depth| (1..depth).fold(parrot.clone(), |inner, _| relay("relay", inner));
    assert_eq!(user.call("relay", at_depth(4)).ok(), "hi");
    user.call("relay", at_depth(5)).error().has("calls can be 4 deep");

    let at_once = |times| with(with(parrot.clone(), "at_once", true), "times", times);
    assert_eq!(user.call("relay", at_once(32)).ok(), "hi");
    user.call("relay", at_once(33)).error().has("32 calls are under way");
    // The bound is for all the calls beneath the first.
    user.call("relay", relay("relay", at_once(32))).error().has("32 calls are under way");
    let many = user.call("relay", with(parrot, "times", 100));
    assert_eq!(many.0["receipt"]["calls"], json!({ "parrot": 100 }));
}

#[test]
fn the_end_of_a_call_cancels_those_beneath_it() {
    let user = User::with_probe(&["tool:*"]);
    let spin = relay("relay", relay("misbehave", json!({ "how": "spin" })));
    let made = events(&user, &[("relay", with(spin, "leave_after", 1500))]);
    assert_eq!(
        outline(&made)[3..],
        ["end call_0/1/1 in call_0/1", "end call_0/1 in call_0", "end call_0 in -"]
    );
    made[3]["result"].to_string().has("Its caller cancelled this call");
    assert_eq!(made[5]["result"]["content"][0]["text"], "left");
}

#[test]
fn a_callers_time_limit_stops_the_tool_that_it_waits_for() {
    let user = User::with_probe(&["tool:*"]).with(&["--allow", "net:127.0.0.1"]);
    user.configure("[limits]\ncall_seconds = 2");
    let silent = Server::start(|_, _| std::thread::park());
    let made = events(&user, &[("relay", relay("fetch", json!({ "url": silent.url("/") })))]);
    made[2]["result"].to_string().has("Its caller cancelled this call");
    made[3]["result"]["content"].to_string().has("time limit");
    assert_eq!(made[3]["result"]["receipt"]["hosts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_nested_result_is_not_cut_to_what_a_model_reads() {
    let user = User::with_probe(&["tool:*"]);
    let text = "x".repeat(300 << 10);
    let made = events(&user, &[("relay", relay("parrot", json!({ "text": text })))]);
    assert_eq!(made[2]["result"]["content"], json!([{ "type": "text", "text": text }]));
    made[3]["result"]["content"][1].to_string().has("Output cut at 256 KiB");
}

#[test]
fn what_a_nested_call_reads_the_model_has_not_seen() {
    let user = User::with_probe(&["tool:*"]);
    user.write("theirs.txt", "the user's work");
    let write = |path| json!({ "path": path, "content": "the model's" });
    let model = ModelServer::replaying(vec![
        calls(&[(
            "relay",
            with(relay("read", json!({ "path": "theirs.txt" })), "leave_after", 500),
        )]),
        calls(&[("write", write("theirs.txt"))]),
        calls(&[("relay", relay("write", write("own.txt")))]),
        calls(&[("write", json!({ "path": "own.txt", "content": "again" }))]),
        says("done"),
    ]);
    user.prompt(&model).succeeded();
    assert_eq!(user.read("theirs.txt"), "the user's work");
    assert_eq!(user.read("own.txt"), "again");
}

#[test]
fn a_question_says_what_a_tool_grant_lends() {
    let user = User::with_probe(&["state"]);
    let arguments = relay("parrot", json!({ "text": "lent" })).to_string();
    let mut terminal = Terminal::run(user.command(&["call", "relay", &arguments]));
    terminal.expect("tool:parrot").expect("all that the tool may do").expect(QUESTION);
    terminal.type_line("o");
    assert_eq!(terminal.finish().0, 0);
}

#[test]
fn a_nested_calls_question_reaches_the_user_and_stops_every_clock_above_it() {
    let user = User::with_probe(&["tool:*"]);
    let path = user.write(user.outside.join("f"), "allowed at last");
    let arguments = relay("read", json!({ "path": path })).to_string();
    let mut terminal = Terminal::run(user.command(&["call", "relay_to_read", &arguments]));
    terminal.expect("The tool read, of the plugin files").expect(QUESTION);
    std::thread::sleep(Duration::from_millis(2500));
    terminal.type_line("o").expect("allowed at last");
}

#[test]
fn one_no_ends_the_questions_of_all_the_calls_beneath_a_call() {
    let user = User::with_probe(&["tool:*"]);
    let read = relay("read", json!({ "path": user.write(user.outside.join("f"), "") }));
    let arguments = with(with(read, "times", 20), "at_once", true).to_string();
    let mut terminal = Terminal::run(user.command(&["call", "relay", &arguments]));
    terminal.expect(QUESTION).type_line("n");
    assert_eq!(terminal.finish().1.matches(QUESTION).count(), 1);
}
