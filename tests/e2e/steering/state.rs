//! State for one session or one workspace.

use std::fs;

use serde_json::json;

use super::{director, saying, shown, submit};
use crate::interfaces::rpc_client::Rpc;
use crate::support::{Has, Ran};

#[test]
fn a_sessions_state_follows_its_branches_and_outlives_the_process() {
    let (user, model) = (director(), saying(&["one", "two"]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    shown(&mut rpc, "/do set early");
    rpc.ask("second");
    shown(&mut rpc, "/do set late");
    let session =
        rpc.ok(json!({ "type": "get_state" }))["sessionFile"].as_str().unwrap().to_owned();
    for (command, value) in [
        (json!({ "type": "clone" }), r#"Some("late")"#),
        (json!({ "type": "undo" }), r#"Some("early")"#),
        (submit("/new"), "None"),
    ] {
        rpc.ok(command);
        assert_eq!(shown(&mut rpc, "/do get"), value);
    }
    drop(rpc);
    let later =
        Ran::of(user.command(&["--session", &session, "-p", "/do get"]).args(model.flags()));
    assert_eq!(later.succeeded(), "Some(\"late\")\n");
}

#[test]
fn a_sessions_state_has_a_quota() {
    let (user, model) = (director(), saying(&[]));
    let mut rpc = Rpc::start(&user, &model);
    shown(&mut rpc, "/do fill a; fill a");
    rpc.error(submit("/do fill b")).has("quota of 1 MiB");
}

#[test]
fn a_workspaces_state_is_closed_to_any_other() {
    let (user, model) = (director(), saying(&[]));
    fs::create_dir(user.path("inner")).unwrap();
    let run = |directory, line| {
        Ran::of(user.command(&["-p", line]).args(model.flags()).current_dir(user.path(directory)))
            .succeeded()
    };
    run("inner", "/do keep mine");
    assert_eq!(run(".", "/do kept"), "None []\n");
    assert_eq!(run("inner", "/do kept"), "Some(\"mine\") [\"key\"]\n");
}
