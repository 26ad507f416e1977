//! The events that plugins hear, and those that they can change.

use serde_json::json;

use super::{listener, saying, shown, submit, with_plugin};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran};

#[test]
fn events_come_in_order_and_a_message_sent_while_settling_joins_the_run() {
    let user = listener();
    let model =
        ModelServer::replaying(vec![calls(&[("ls", json!({}))]), says("nearly"), says("done")]);
    let ran = user.prompt(&model);
    let heard: Vec<_> =
        ran.stderr.lines().filter_map(|line| line.strip_prefix("listener: ")).collect();
    let expected = "session-start start|prompt 1 go|turn-start 1|turn-end 1 ls|turn-start 2|turn-end 2|\
                    prompt 2 [From the plugin listener] go on|turn-start 3|turn-end 3|settled answered done|exit";
    assert_eq!(heard.join("|"), expected);
    assert_eq!(ran.succeeded(), "done\n");
}

#[test]
fn what_follows_a_plugins_message_is_undone_with_the_users_prompt() {
    let touch = |file: &str| calls(&[("bash", json!({ "command": format!("touch {file}") }))]);
    let user = listener();
    let model = ModelServer::replaying(vec![touch("a"), says("nearly"), touch("b"), says("done")]);
    user.prompt(&model).succeeded();
    assert!(user.path("b").exists());
    let mut rpc = Rpc::of(user.command(&["--mode", "rpc", "-c"]), &model);
    assert_eq!(rpc.ok(json!({ "type": "undo" }))["text"], "go");
    assert!(!user.path("a").exists() && !user.path("b").exists());
}

#[test]
fn a_plugin_that_keeps_a_run_going_stops_at_the_limit_on_turns() {
    let (user, model) = (listener().with(&["--max-turns", "2"]), saying(&["nearly"; 5]));
    user.prompt(&model).failed(1).has("settled max").has("limit of 2 turn");
    assert_eq!(model.bodies().len(), 2);
}

#[test]
fn mortise_does_not_start_without_what_a_hooks_event_needs() {
    let user = with_plugin("listener", &["conversation"]);
    user.prompt(&saying(&[]))
        .failed(1)
        .has("has hooks")
        .has("--allow listener=steer --allow listener=hooks,");
}

#[test]
fn input_is_changed_or_taken_and_is_not_sent_if_its_hook_fails() {
    let (user, model) = (listener(), saying(&["fail"]));
    let run = |text| Ran::of(user.command(&["-p", text]).args(model.flags()));
    assert_eq!(run("ping").succeeded(), "");
    run("crash").failed(1).has("that was not sent").has("as told");
    assert!(model.bodies().is_empty());
    user.run(&["session", "list"]).stdout.lacks("ping");

    let ran = run("it is hunter2");
    ran.stderr.has("warning: the hook `turn_end` of the plugin `listener` failed: as told");
    assert_eq!(ran.succeeded(), "fail\n");
    assert_eq!(model.bodies()[0]["messages"][1]["content"], "it is [a password]");
}

#[test]
fn a_plugin_hears_of_another_session_or_model_and_can_keep_the_conversation_where_it_is() {
    let (user, model) = (listener(), saying(&["one", "two"]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ok(json!({ "type": "new_session" }));
    rpc.ok(submit("/model other"));
    rpc.ask("stay");
    json!(rpc.seen)
        .to_string()
        .has("session-start new")
        .has("model-change custom/other")
        .has("prompt 1 stay");
    for (command, reason) in [(submit("/new"), "new"), (json!({ "type": "clone" }), "fork")] {
        rpc.error(command).has("keeps the conversation here: not").has(reason);
    }
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["messageCount"], 2);
}

#[test]
fn a_plugin_can_write_the_summary() {
    let (user, model) = (listener(), saying(&[&"long ".repeat(200), "two", "three"]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ask("second");
    shown(&mut rpc, "/compact mine").has("after-compact my summary of [User] first");
    rpc.ask("third");
    let bodies = model.bodies();
    assert_eq!(bodies.len(), 3);
    bodies[2].to_string().has("my summary of").lacks("long long");
}
