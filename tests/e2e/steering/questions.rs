//! Plugins' questions, and a guard's "ask".

use serde_json::json;

use super::{answer, director, listener, question, saying, shown, submit};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran, User};

#[test]
fn a_question_says_whose_it_is_and_has_no_part_of_a_permission() {
    let (user, model) = (director(), saying(&[]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.send(submit("/do confirm The tool bash asks for net:*"));
    let asked = question(&mut rpc);
    assert_eq!(asked["title"], "The plugin `director` asks: The tool bash asks for net:*");
    assert_eq!((&asked["options"], asked.get("permission")), (&json!(["1. No", "2. Yes"]), None));
    answer(&mut rpc, &asked, "2. Yes");
    assert_eq!(rpc.until("extension_ui_request")["message"], "Ok(true)");
    rpc.until("response");
    assert_eq!(shown(&mut rpc, "/do timed Quick?"), "Err(TimedOut)");
}

#[test]
fn after_one_cancel_a_call_asks_nothing_more() {
    let (user, model) = (director(), saying(&[]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.send(submit("/do nag Well?; input Name?"));
    let asked = question(&mut rpc);
    rpc.send(json!({ "type": "extension_ui_response", "id": asked["id"], "cancelled": true }));
    assert_eq!(rpc.until("extension_ui_request")["message"], "Err(Cancelled)");
}

#[test]
fn with_nobody_there_it_says_so() {
    let ran = Ran::of(director().command(&["-p", "/do confirm Well?"]).args(saying(&[]).flags()));
    assert_eq!(ran.succeeded(), "Err(NobodyThere)\n");
    let model = ModelServer::replaying(vec![
        calls(&[("ask_user", json!({ "question": "Which?" }))]),
        says("done"),
    ]);
    User::new().prompt(&model).succeeded();
    model.results()[0].to_lowercase().has("nobody");
}

#[test]
fn the_model_asks_the_user_through_ask_user() {
    let ask = calls(&[("ask_user", json!({ "question": "Which?", "options": ["red", "blue"] }))]);
    let (user, model) = (User::new(), ModelServer::replaying(vec![ask, says("done")]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    let asked = question(&mut rpc);
    answer(&mut rpc, &asked, "blue");
    rpc.until("agent_settled");
    model.results()[0].has("blue").lacks("red");
}

#[test]
fn a_guard_that_asks_has_the_user_allow_the_call_itself() {
    let write = |path| calls(&[("write", json!({ "path": path, "content": "a" }))]);
    let user = listener();
    let model = ModelServer::replaying(vec![write("yes.txt"), write("no.txt"), says("done")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    for (path, value) in [("yes.txt", "once"), ("no.txt", "no")] {
        let asked = question(&mut rpc);
        assert_eq!(
            (&asked["permission"]["args"]["path"], &asked["options"]),
            (&json!(path), &json!(["no", "once", "no-because"]))
        );
        asked["title"].to_string().has("the hook `doubt` of the plugin `listener` says: it writes");
        answer(&mut rpc, &asked, value);
    }
    rpc.until("agent_settled");
    model.results()[1].has("the user refused it");
    assert!(user.path("yes.txt").exists() && !user.path("no.txt").exists());

    let unattended = user.run(&["call", "write", r#"{"path": "no.txt", "content": "a"}"#]);
    unattended.stdout.has("nobody is there to ask");
    unattended.stderr.has(r#"listener: judging "no.txt""#);
    assert!(!user.path("no.txt").exists());
}
