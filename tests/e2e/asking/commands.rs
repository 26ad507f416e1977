//! `/allow`, `/deny` and `/plan`.

use serde_json::json;

use super::{Attended, QUESTION, bash};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran, User};

#[test]
fn the_latest_of_allow_and_deny_holds() {
    let user = User::new();
    let file = user.write(user.outside.join("f"), "text");
    let mut run = Attended::start(&user, &vec![("read", json!({ "path": file })); 5]);
    let directory = format!("read:{}", user.outside.display());
    assert_eq!(run.next(&["run"]), "text");
    run.command(&format!("/deny {directory}"));
    run.next(&[]).has("rules deny");
    run.rpc.confirm(&format!("/allow '{directory}'"));
    assert_eq!(run.next(&[]), "text");
    run.command("/deny read:*");
    run.next(&[]).has("rules deny");
    for (wrong, cause) in [
        ("/allow", "name a capability"),
        ("/deny bsh=state", "the plugins are"),
        ("/allow net", "not a capability"),
    ] {
        run.rpc.error(json!({ "type": "prompt", "message": wrong })).has(cause);
    }
}

#[test]
fn a_rule_that_is_typed_during_a_run_reaches_its_next_call() {
    let user = User::new();
    let file = user.write(user.outside.join("f"), "text");
    let wait = calls(&[bash("until [ -e go ]; do sleep 0.02; done")]);
    let model = ModelServer::replaying(vec![
        wait,
        calls(&[("read", json!({ "path": file }))]),
        says("Done."),
    ]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    rpc.until("tool_execution_start");
    rpc.confirm(&format!("/allow read:{}", file.display()));
    user.write("go", "");
    assert_eq!(rpc.until_any(&[QUESTION, "agent_settled"])["type"], "agent_settled");
    assert_eq!(model.results()[1], "text");
}

#[test]
fn text_that_a_program_passes_on_gives_nothing_unless_the_user_agrees() {
    let user = User::new().with(&["--plan"]);
    let file = user.write(user.outside.join("f"), "text");
    let script = [bash(&format!("touch made; sh -c 'cat {}'", file.display()))];
    let mut run = Attended::start(&user, &script);
    for command in ["/allow read:*", "/plan off"] {
        run.rpc.send(json!({ "type": "prompt", "message": command }));
        let question = run.rpc.until(QUESTION);
        assert_eq!(question["permission"]["wanted"][0]["capability"], command);
        run.answer(&question, "no");
    }
    run.rpc.send(json!({ "type": "prompt", "message": "go" }));
    run.rpc.until("agent_settled");
    run.model.results()[0].has("agrees to a plan").lacks("text");
}

#[test]
fn a_plan_changes_nothing_until_the_user_agrees() {
    let user = User::new().with(&["--allow", "write:*"]);
    let attempts = [
        ("write", json!({ "path": "a", "content": "" })),
        bash("touch b; /usr/bin/touch c; echo kept >/tmp/notes; cat /tmp/notes"),
        ("bash", json!({ "command": "touch d", "outside": true })),
    ];
    let replies = [
        calls(&attempts),
        says("The plan."),
        says("A better plan."),
        calls(&attempts[..2]),
        says("Done."),
    ];
    let model = ModelServer::replaying(replies.into());
    let mut rpc = Rpc::start(&user, &model);
    let mut reply = |prompt: &str, place: usize| {
        rpc.ok(json!({ "type": "prompt", "message": prompt, "streamingBehavior": "followUp" }));
        rpc.until("agent_settled");
        let question = rpc.until(QUESTION);
        question["title"].as_str().unwrap().has("Carry out");
        assert_eq!(std::fs::read_dir(&user.workspace).unwrap().count(), 0);
        let value = &question["options"][place];
        rpc.send(json!({ "type": "extension_ui_response", "id": question["id"], "value": value }));
        if place == 1 {
            rpc.until("agent_settled");
        }
    };
    reply("/plan add a cache", 0);
    model.bodies()[0].to_string().has("Only plan for now").has("\"add a cache\"");
    model.results().iter().for_each(|result| _ = result.has("until the user agrees to a plan"));
    model.results()[1].has("kept");
    reply("shorter", 1);
    model.bodies()[3].to_string().has("Disregard the instruction to only plan");
    assert!(["a", "b", "c"].iter().all(|name| user.path(name).exists()));
}

#[test]
fn with_one_prompt_the_plan_is_only_printed() {
    for flags in [&[][..], &["--no-jail"]] {
        let user = User::new().with(flags);
        let model =
            ModelServer::replaying(vec![calls(&[bash("/usr/bin/touch a")]), says("The plan.")]);
        let printed =
            Ran::of(user.command(&["--plan", "-p", "go"]).args(model.flags())).succeeded();
        assert_eq!(printed, "The plan.\n");
        model.results()[0].has("until the user agrees to a plan");
        assert!(!user.path("a").exists());
    }
}
