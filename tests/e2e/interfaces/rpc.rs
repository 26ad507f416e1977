//! `--mode rpc`.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::mcp::{PNG, patient_user};
use super::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::Server;
use crate::support::{Has, User};

fn command(kind: &str) -> Value {
    json!({ "type": kind })
}

fn sleeps() -> String {
    calls(&[("misbehave", json!({ "how": "sleep" }))])
}

/// A reply that makes Mortise ask for a grant.
fn reads_outside(user: &User) -> String {
    calls(&[("read", json!({ "path": user.write(user.outside.join("far.txt"), "far away") }))])
}

fn answer(question: &Value, value: &str) -> Value {
    json!({ "type": "extension_ui_response", "id": question["id"], "value": value })
}

fn last_prompt(body: &Value) -> String {
    body["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
}

#[test]
fn a_prompt_is_accepted_then_streams_and_the_end_of_input_lets_it_finish() {
    let user = User::new();
    user.write("a.txt", "the contents");
    let model =
        ModelServer::replaying(vec![calls(&[("read", json!({ "path": "a.txt" }))]), says("done")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.send(json!({ "type": "prompt", "message": "go" }));
    rpc.close_input();
    assert_eq!(rpc.until("tool_execution_end")["result"]["content"][0]["text"], "the contents");
    assert_eq!(rpc.until("agent_end")["outcome"], "answered");
    assert_eq!([&rpc.seen[0]["type"], &rpc.seen[1]["type"]], ["response", "agent_start"]);
    assert_eq!(rpc.exit_code(), Some(0));
}

#[test]
fn steering_and_follow_ups_enter_in_their_places() {
    let user = User::new();
    let model = ModelServer::replaying(vec![reads_outside(&user), says("one"), says("two")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    let question = rpc.until("extension_ui_request");

    rpc.error(json!({ "type": "prompt", "message": "lost" })).has("streamingBehavior");
    rpc.error(command("new_session")).has("busy");
    rpc.error(command("compact")).has("busy");
    rpc.ok(json!({ "type": "follow_up", "message": "b" }));
    rpc.ok(json!({ "type": "steer", "message": "a" }));
    assert_eq!(rpc.ok(command("clear_queue")), json!({ "steering": ["a"], "followUp": ["b"] }));

    rpc.ok(json!({ "type": "prompt", "message": "afterwards", "streamingBehavior": "followUp" }));
    rpc.ok(json!({ "type": "steer", "message": "turn left" }));
    let state = rpc.ok(command("get_state"));
    assert_eq!((&state["isStreaming"], &state["pendingMessageCount"]), (&json!(true), &json!(2)));
    rpc.send(answer(&question, "once"));
    rpc.until("agent_settled");

    let bodies = model.bodies();
    last_prompt(&bodies[1]).has("turn left");
    last_prompt(&bodies[2]).has("afterwards");
    assert_eq!(rpc.ok(command("get_last_assistant_text"))["text"], "two");
    assert_eq!(rpc.ok(command("get_state"))["isStreaming"], false);
}

#[test]
fn abort_answers_once_idle_so_a_prompt_can_follow_at_once() {
    let model = ModelServer::replaying(vec![sleeps(), says("again")]);
    let user = patient_user();
    let mut rpc = Rpc::start(&user, &model);
    rpc.ok(command("abort"));
    rpc.prompt("go");
    rpc.until("tool_execution_update");
    rpc.write("{\"type\":\"abort\"}\n{\"type\":\"prompt\",\"message\":\"next\"}\n");
    assert_eq!(rpc.until("agent_settled")["aborted"], true);
    assert_eq!(rpc.until("response")["command"], "abort");
    assert_eq!(rpc.until("response")["data"]["disposition"], "started");
    assert_eq!(rpc.until("agent_end")["outcome"], "answered");
}

#[test]
fn a_signal_aborts_with_closing_events() {
    let model = ModelServer(Server::start(|_, _| std::thread::park()));
    let user = User::new();
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    kill_process(Pid::from_child(&rpc.process), Signal::TERM).unwrap();
    assert_eq!(rpc.until("agent_settled")["aborted"], true);
    assert_eq!(rpc.exit_code(), Some(130));
}

#[test]
fn only_a_clear_yes_to_the_open_question_grants() {
    let user = User::new();
    let mut replies = vec![reads_outside(&user); 5];
    replies.push(says("done"));
    let model = ModelServer::replaying(replies);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");

    let abandoned = rpc.until("extension_ui_request");
    assert_eq!(abandoned["permission"]["tool"], "read");
    abandoned["permission"]["wanted"].to_string().has("read:").has("outside");
    rpc.ok(command("abort"));
    rpc.prompt("again");
    let question = rpc.until("extension_ui_request");
    for (wrong, error) in
        [(answer(&abandoned, "always"), "no question"), (answer(&question, "sure"), "once")]
    {
        rpc.send(wrong);
        rpc.until("response")["error"].to_string().has(error);
    }
    rpc.send(json!({ "type": "extension_ui_response", "id": question["id"], "cancelled": true }));
    assert_eq!(rpc.until("tool_execution_end")["isError"], true);

    let question = rpc.until("extension_ui_request");
    rpc.send(answer(&question, "run"));
    rpc.until("agent_settled");
    assert_eq!(model.results()[2..], ["far away"; 3]);
}

#[test]
fn a_question_carries_the_whole_call_also_in_its_title() {
    let user = User::new();
    let script = format!("{}\ngit reset\u{200b} --hard", "git add . && ".repeat(100));
    let arguments = json!({ "command": script, "needs": ["write:.git"] });
    let model = ModelServer::replaying(vec![calls(&[("bash", arguments.clone())])]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    let question = rpc.until("extension_ui_request");
    assert_eq!(question["permission"]["args"], arguments);
    assert_eq!(question["permission"]["toolCallId"], "call_0");
    let shown = script.replace('\n', r"\n").replace('\u{200b}', r"\u{200b}");
    question["title"].as_str().unwrap().has(&shown);
}

#[test]
fn the_end_of_input_answers_no() {
    let user = User::new();
    let model =
        ModelServer::replaying(vec![reads_outside(&user), reads_outside(&user), says("done")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    rpc.until("extension_ui_request");
    rpc.close_input();
    assert_eq!(rpc.exit_code(), Some(0));
    model.results().concat().has("Denied").lacks("far away");
}

#[test]
fn it_lists_templates_and_the_models_that_need_no_other_key() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("done")]));
    user.write(user.mortise_home.join("prompts/review.md"), "Review $1 with care");
    user.configure(
        "[providers.near]\nbase_url = 'http://127.0.0.1:1'\n[providers.near.models.tiny]",
    );
    let mut rpc = Rpc::start(&user, &model);
    assert_eq!(rpc.ok(command("get_commands"))["commands"][0]["name"], "review");
    rpc.ok(command("get_available_models")).to_string().has("tiny").lacks("anthropic");
    rpc.ask("/review lib.rs");
    last_prompt(&model.bodies()[0]).has("Review lib.rs with care");
}

#[test]
fn bad_lines_get_an_error_and_the_next_one_works() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("seen")]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.write("\u{feff}{\"type\":\"get_state\",\"id\":7}\r\n\r\n");
    assert_eq!(rpc.until("response")["id"], 7);
    for line in [&b"{\"type\":"[..], b"[]", b"\xff\xfe"] {
        rpc.write([line, b"\n"].concat());
        assert_eq!(rpc.until("response")["command"], "parse");
    }
    rpc.error(command("dance")).has("dance").has("follow_up");
    rpc.error(command("prompt")).has("message");
    rpc.error(json!({ "type": "prompt", "message": " " })).has("empty");

    let shows = |data: &str| json!({ "type": "prompt", "message": "a\u{2028}b", "images": [{ "data": data }] });
    rpc.error(shows("!")).has("Base64");
    rpc.error(shows("dGV4dA==")).has("image 1").has("PNG");
    rpc.ok(shows(PNG));
    rpc.until("agent_settled");
    last_prompt(&model.bodies()[0]).has("a\u{2028}b").has(&format!("data:image/png;base64,{PNG}"));

    rpc.prompt("the server has no reply left");
    assert_eq!(rpc.until("agent_end")["outcome"], "error");
    user.run(&["--mode", "rpc", "hello"]).failed(2).has("standard input");
}

#[test]
fn it_compacts_and_moves_between_sessions_and_models() {
    let user = User::new();
    user.configure("[compaction]\nkeep_tokens = 1");
    let model = ModelServer::replaying(["one", "two", "the summary", "three"].map(says).into());
    let mut rpc = Rpc::start(&user, &model);
    let count =
        |rpc: &mut Rpc| rpc.ok(command("get_messages"))["messages"].as_array().unwrap().len();
    rpc.error(command("compact")).has("too little");
    rpc.ask(&"first ".repeat(500));
    rpc.ask("second");
    let original = rpc.ok(command("get_state"))["sessionFile"].clone();

    let second = rpc.ok(command("get_fork_messages"))["messages"][1]["entryId"].clone();
    assert_eq!(rpc.ok(json!({ "type": "fork", "entryId": second }))["text"], "second");
    assert_eq!(count(&mut rpc), 2);
    rpc.ok(command("new_session"));
    assert_eq!(count(&mut rpc), 0);
    rpc.ok(json!({ "type": "switch_session", "sessionPath": original }));
    rpc.ok(command("clone"));
    assert_eq!(count(&mut rpc), 4);
    assert_ne!(rpc.ok(command("get_state"))["sessionFile"], original);

    let compaction = rpc.ok(json!({ "type": "compact", "customInstructions": "the numbers" }));
    compaction["summary"].to_string().has("the summary");
    model.bodies()[2].to_string().has("the numbers");

    rpc.ok(json!({ "type": "set_model", "provider": "custom", "modelId": "other" }));
    rpc.ok(json!({ "type": "set_thinking_level", "level": "high" }));
    rpc.ask("third");
    let last = &model.bodies()[3];
    assert_eq!([&last["model"], &last["reasoning_effort"]], ["other", "high"]);
}
