//! The conversation goes back with the files.

use serde_json::json;

use super::{native, runs};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

/// Each prompt appends a line to `log`, but for the third.
fn model() -> ModelServer {
    let second = [runs(&native("echo two >>log")), runs("echo 2 >>log")];
    let replies =
        [&[runs("echo one >log"), says("1")][..], &second, &[says("2"), says("3"), says("4")]];
    ModelServer::replaying(replies.concat())
}

fn prompts(rpc: &mut Rpc) -> Vec<String> {
    let listed = rpc.ok(json!({ "type": "get_fork_messages" }));
    listed["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["text"].as_str().unwrap().into())
        .collect()
}

#[test]
fn undo_goes_back_a_prompt_at_a_time_and_redo_returns_also_after_a_restart() {
    let user = User::new();
    let model = model();
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ask("second");
    rpc.ok(json!({ "type": "get_diff" }))["diff"].as_str().unwrap().has("\n one\n+two\n+2\n");
    rpc.ok(json!({ "type": "get_diff", "session": true }))["diff"]
        .as_str()
        .unwrap()
        .has("+one\n+two");
    rpc.ask("third");

    assert_eq!(
        rpc.ok(json!({ "type": "undo" })),
        json!({ "files": [], "left": [], "text": "third" })
    );
    let planned = rpc.ok(json!({ "type": "undo", "dryRun": true }));
    assert_eq!(user.read("log"), "one\ntwo\n2\n");
    assert_eq!(rpc.ok(json!({ "type": "undo" })), planned);
    assert_eq!(planned["files"], json!([{ "path": "log", "action": "revert" }]));
    assert_eq!(user.read("log"), "one\n");
    drop(rpc);

    let user = user.with(&["-c"]);
    let mut rpc = Rpc::start(&user, &model);
    assert_eq!(prompts(&mut rpc), ["first"]);
    rpc.ok(json!({ "type": "prompt", "message": "/undo" }));
    assert!(!user.path("log").exists());
    rpc.error(json!({ "type": "undo" })).has("nothing to undo");
    (0..3).for_each(|_| drop(rpc.ok(json!({ "type": "redo" }))));
    assert_eq!(user.read("log"), "one\ntwo\n2\n");
    assert_eq!(prompts(&mut rpc), ["first", "second", "third"]);
    rpc.error(json!({ "type": "redo" })).has("nothing to redo");
}

#[test]
fn the_command_takes_the_session_back_too() {
    let user = User::new();
    let model = model();
    let ask =
        |text: &str| Ran::of(user.command(&["-c", "-p", text]).args(model.flags())).succeeded();
    ask("first");
    ask("second");
    user.run(&["diff"]).succeeded().has("+two").lacks("+one");
    user.run(&["diff", "--session"]).succeeded().has("+one");
    user.run(&["undo"]).stderr.has("now matches the files");
    assert_eq!(user.read("log"), "one\n");
    ask("instead");
    model.bodies().pop().unwrap().to_string().has("first").lacks("second");

    // The conversation has gone on, so it stays where it is.
    user.run(&["redo"]).stderr.lacks("has moved");
    assert_eq!(user.read("log"), "one\ntwo\n2\n");
}

#[test]
fn a_fork_can_undo_what_its_parent_did() {
    let user = User::new();
    let model = model();
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ok(json!({ "type": "clone" }));
    rpc.ok(json!({ "type": "undo" }));
    assert!(!user.path("log").exists());
}
