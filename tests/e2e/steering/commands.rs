//! Plugins' slash commands, skills and templates, and what a plugin can have done.

use std::fs;

use serde_json::json;

use super::{director, saying, shown, submit, tool_names, with_plugin};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran};

#[test]
fn a_command_is_listed_and_never_takes_the_place_of_one_of_mortises() {
    let (user, model) = (director(), saying(&[]));
    let mut rpc = Rpc::start(&user, &model);
    let listed = rpc.ok(json!({ "type": "get_commands" })).to_string();
    listed
        .has(r#""name":"do","description":"Does as it is told.","source":"extension""#)
        .has("director:help");
    shown(&mut rpc, "/help").has("/do ACTION").lacks("the plugin's help");
    assert_eq!(shown(&mut rpc, "/director:help"), "the plugin's help");
    rpc.error(submit("/do fly")).has("/do failed: no action fly");
}

#[test]
fn a_command_starts_a_run_by_its_prompt_or_by_a_message_that_says_whose_it_is() {
    let (user, model) = (director(), saying(&["one", "two"]));
    user.write("secret.txt", "decoy");
    let run = |line| Ran::of(user.command(&["-p", line]).args(model.flags())).succeeded();
    assert_eq!(
        [run("/do prompt look at @secret.txt"), run("/do send I agree")],
        ["one\n", "two\n"]
    );
    let bodies = model.bodies();
    assert_eq!(bodies[0]["messages"][1]["content"], "look at @secret.txt");
    assert_eq!(bodies[1]["messages"][1]["content"], "[From the plugin director] I agree");
}

#[test]
fn a_plugin_can_have_only_the_harmless_commands_run() {
    let (user, model) = (director(), saying(&["one"]));
    let mut rpc = Rpc::start(&user, &model);
    for line in [
        "/allow net:*",
        "/plan off",
        "/publish 80",
        "/undo",
        "!touch x",
        "/model script:a.json",
        "/do get",
    ] {
        rpc.error(submit(&format!("/do run {line}"))).has("a plugin cannot run");
    }
    rpc.ask("first");
    rpc.error(submit("/do run /new; fly"));
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["messageCount"], 2);
    shown(&mut rpc, "/do run /new; run /name Second; draft !rm -r .").has("A new session");
    let draft = rpc.seen.iter().find(|record| record["method"] == "set_editor_text").unwrap();
    assert_eq!(draft["text"], " !rm -r .");
    let state = rpc.ok(json!({ "type": "get_state" }));
    assert_eq!((&state["sessionName"], &state["messageCount"]), (&json!("Second"), &json!(0)));
}

#[test]
fn a_tool_that_a_plugin_leaves_out_cannot_be_reached_until_the_session_changes() {
    let user = director();
    let write = json!({ "path": "a.txt", "content": "a" });
    let script = json!({ "command": format!("tool write '{write}'") });
    let model = ModelServer::replaying(vec![
        calls(&[("write", write), ("bash", script)]),
        says("done"),
        says("again"),
    ]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.error(submit("/do tools raed")).has("no tool named `raed`");
    shown(&mut rpc, "/do tools read bash");
    rpc.ask("go");
    assert_eq!(tool_names(&model.bodies()[0]), ["read", "bash"]);
    model.results()[0].has("the plugin `director` has turned it off");
    assert!(!user.path("a.txt").exists());
    shown(&mut rpc, "/new");
    rpc.ask("go");
    assert!(tool_names(&model.bodies()[2]).contains(&"write"));
}

#[test]
fn a_command_can_call_tools_is_undone_and_can_be_aborted() {
    let (user, model) = (director(), saying(&[]));
    let mut rpc = Rpc::start(&user, &model);
    shown(&mut rpc, "/do write made.txt; call ls").has("made.txt");
    let starts = rpc.seen.iter().filter(|record| record["type"] == "tool_execution_start");
    assert_eq!(starts.map(|record| &record["toolName"]).collect::<Vec<_>>(), ["/do", "ls"]);

    rpc.send(submit("/do status asleep; sleep; write late.txt"));
    assert_eq!(rpc.until("extension_ui_request")["statusText"], "asleep");
    rpc.send(json!({ "type": "abort" }));
    rpc.until("response")["error"].to_string().has("aborted");
    rpc.close_input();
    assert_eq!(rpc.exit_code(), Some(0));
    user.run(&["undo"]).succeeded().has("made.txt");
    assert_eq!(fs::read_dir(user.path(".")).unwrap().count(), 0);
}

#[test]
fn reading_the_conversation_is_not_steering_it() {
    let (user, model) = (with_plugin("director", &["conversation"]), saying(&["one"]));
    let run = |line| Ran::of(user.command(&["-c", "-p", line]).args(model.flags()));
    Ran::of(user.command(&["-p", "first"]).args(model.flags())).succeeded();
    assert_eq!(run("/do messages").succeeded(), "first;one;\n");
    run("/do send more").failed(1).has("--allow director=steer");
    let denied = director().with(&["--deny", "conversation"]);
    Ran::of(denied.command(&["-p", "/do send more"]).args(model.flags()))
        .failed(1)
        .has("deny conversation");
}

#[test]
fn a_plugins_skill_can_be_read_and_its_template_typed() {
    let (user, model) = (director(), saying(&["one"]));
    Ran::of(user.command(&["-p", "/greet Ada"]).args(model.flags())).succeeded();
    let messages = &model.bodies()[0]["messages"];
    assert_eq!(messages[1]["content"], "Say hello to Ada.");
    let (_, rest) = messages[0]["content"].as_str().unwrap().split_once("- tidy (").unwrap();
    let (path, _) = rest.split_once("): How to tidy up").unwrap();
    user.call("read", json!({ "path": path })).ok().has("Put things away.");
    user.call("write", json!({ "path": path, "content": "" })).error();
}

#[test]
fn a_program_does_not_run_blind_in_a_workspace_that_its_plugin_was_not_granted() {
    let user = with_plugin("director", &["exec:ls", "write:~/elsewhere"]);
    user.write("a.txt", "");
    let run = |flags: &[&str]| {
        Ran::of(user.command(&["-p", "/do exec ls"]).args(saying(&[]).flags()).args(flags))
    };
    run(&[]).failed(1).has("--allow director=write:.");
    run(&["--allow", "director=read:."]).succeeded().has("a.txt");
}
