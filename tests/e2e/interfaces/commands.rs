//! Slash commands with no screen: over RPC and in print mode.

use serde_json::{Value, json};

use super::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::{Has, Ran, User};

fn prompt(message: &str) -> Value {
    json!({ "type": "prompt", "message": message })
}

fn answer(dialog: &Value, value: impl Into<Value>) -> Value {
    json!({ "type": "extension_ui_response", "id": dialog["id"], "value": value.into() })
}

fn print(user: &User, model: &ModelServer, arguments: &[&str]) -> Ran {
    Ran::of(user.command(arguments).args(model.flags()))
}

/// What a command shows, a line break after each part.
fn shown(rpc: &mut Rpc, command: &str) -> String {
    let start = rpc.seen.len();
    assert_eq!(rpc.ok(prompt(command))["disposition"], "handled");
    let notices = rpc.seen[start..].iter().filter(|record| record["method"] == "notify");
    notices.map(|record| record["message"].as_str().unwrap().to_owned() + "\n").collect()
}

#[test]
fn a_command_shows_the_same_everywhere_and_never_reaches_the_model() {
    let user = User::new().with(&["--deny", "net:example.com"]);
    let model = ModelServer::replaying(Vec::new());
    let mut rpc = Rpc::start(&user, &model);
    for (command, expected) in [
        ("/tools", "Tools\n  "),
        ("/plugins", "files (bundled)"),
        ("/PERMISSIONS", "net:example.com"),
        ("/model other", "The model is now custom/other.\n"),
        ("/thinking low", "Thinking is now low.\n"),
    ] {
        let printed = print(&user, &model, &["-p", command]).succeeded();
        assert_eq!(&shown(&mut rpc, command), printed.has(expected));
    }
    print(&user, &model, &["--mode", "json", "/tools"]).succeeded().has(r#""method":"notify""#);
    rpc.error(prompt("/thinking hard")).has("medium");
    print(&user, &model, &["-p", "/thinking hard"]).failed(1).has("medium");
    assert!(model.bodies().is_empty());
    assert_eq!(user.run(&["session", "list"]).stdout, "");
}

#[test]
fn each_front_end_lists_and_takes_only_the_commands_that_make_sense_in_it() {
    let user = User::new();
    let model = ModelServer::replaying(Vec::new());
    user.write(".mortise/prompts/review.md", "Look closely");
    user.write(".mortise/prompts/tools.md", "Shadowed");
    let help = print(&user, &model, &["-p", "/help"]).succeeded();
    help.has("/compact [FOCUS]").has("Look closely").lacks("/new").lacks("Shadowed").lacks("Ctrl");
    print(&user, &model, &["-p", "/new"]).failed(2).has("--session");
    print(&user, &model, &["-p", "/tools all"]).failed(2).has("takes nothing after it");
    let mut piped = user.command(&["-p", "/tools"]);
    Ran::fed(piped.args(model.flags()), "data").failed(2).has("piped input");

    let mut rpc = Rpc::start(&user, &model);
    shown(&mut rpc, "/help").has("/new").lacks("/quit");
    rpc.error(prompt("/quit")).has("only at the terminal");
    let commands = rpc.ok(json!({ "type": "get_commands" }))["commands"].clone();
    assert_eq!([&commands[0]["source"], &commands[1]["source"]], ["prompt", "builtin"]);
}

#[test]
fn a_programs_text_is_never_run_as_the_users_shell_command() {
    let user = User::new();
    let model = ModelServer::replaying(vec![says("done"); 4]);
    let mut rpc = Rpc::start(&user, &model);
    for text in ["!touch ran", "/api gives 500"] {
        print(&user, &model, &["-p", text]).succeeded();
        assert!(!user.path("ran").exists());
        model.bodies().pop().unwrap().to_string().has(text);
        rpc.ask(text);
        model.bodies().pop().unwrap().to_string().has(text);
    }
    assert!(!user.path("ran").exists());
}

#[test]
fn print_mode_lists_or_asks_for_a_choice_and_the_session_remembers_it() {
    let user = User::new();
    let model = ModelServer::replaying(vec![says("done"); 2]);
    print(&user, &model, &["-p", "go"]).succeeded();
    print(&user, &model, &["-c", "-p", "/thinking"]).succeeded().has("Thinking:\n  default\n");

    let mut command = user.command(&["-c", "-p", "/thinking"]);
    command.args(model.flags());
    let mut terminal = Terminal::run(command);
    terminal.expect("4. low").expect("? Thinking:").type_line("99");
    terminal.expect("a number from the list").expect("? Thinking:").type_line("4");
    terminal.finish().1.has("Thinking is now low.");
    print(&user, &model, &["-c", "-p", "again"]).succeeded();
    assert_eq!(model.bodies()[1]["reasoning_effort"], "low");
}

#[test]
fn a_commands_question_is_a_dialog_which_can_be_answered_or_aborted() {
    let user = User::new();
    let model = ModelServer::replaying(vec![says("one"), says("two")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ask("second");

    rpc.send(prompt("/tree"));
    let abandoned = rpc.until("extension_ui_request");
    rpc.error(prompt("meanwhile")).has("busy");
    rpc.send(json!({ "type": "abort" }));
    rpc.until("response")["error"].to_string().has("aborted");
    assert_eq!(rpc.until("response")["command"], "abort");
    rpc.send(answer(&abandoned, "1. › first"));
    rpc.until("response")["error"].to_string().has("no question");

    rpc.send(prompt("/tree"));
    let dialog = rpc.until("extension_ui_request");
    assert_eq!((&dialog["method"], dialog.get("permission")), (&json!("select"), None));
    rpc.send(answer(&dialog, "always"));
    rpc.until("response")["error"].to_string().has("is one of");
    rpc.send(answer(&dialog, "3. › second"));
    assert_eq!(rpc.until("response")["data"]["disposition"], "handled");
    assert_eq!(
        rpc.seen.iter().find(|it| it["method"] == "set_editor_text").unwrap()["text"],
        "second"
    );
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["messageCount"], 2);

    rpc.send(prompt("/model"));
    let dialog = rpc.until("extension_ui_request");
    rpc.send(answer(&dialog, "unlisted"));
    rpc.until("response");
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["model"]["id"], "unlisted");
}

#[test]
fn during_a_run_a_command_fails_or_waits_and_a_nested_question_names_its_parent() {
    let user = User::with_probe(&["tool:*"]);
    let path = user.write(user.outside.join("f"), "far away");
    let relay = json!({ "tool": "read", "arguments": { "path": path } });
    let model = ModelServer::replaying(vec![calls(&[("relay", relay)]), says("done")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    let question = rpc.until("extension_ui_request");
    let permission = &question["permission"];
    assert_eq!(
        [&permission["toolCallId"], &permission["parentToolCallId"]],
        ["call_0/1", "call_0"]
    );
    question["title"].to_string().has("in the call read {").has("beneath the call relay {");

    rpc.error(prompt("/new")).has("busy");
    rpc.send(json!({ "type": "prompt", "message": "/new", "streamingBehavior": "steer" }));
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["messageCount"], 2);
    rpc.send(answer(&question, "once"));
    rpc.until("agent_settled");
    assert_eq!(rpc.until("response")["data"]["disposition"], "handled");
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["messageCount"], 0);
}
