//! Plugins' use of the model, and the bundled `subagent`.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::{director, saying, shown, submit, tool_names, with_plugin};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User, wait_until};

fn delegate(task: Value) -> String {
    calls(&[("subagent", json!({ "tasks": [task] }))])
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

/// The tool results in one request.
fn results(body: &Value) -> Vec<&str> {
    let results = body["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap()).collect()
}

#[test]
fn it_has_a_context_of_its_own_and_by_default_changes_nothing() {
    let user = User::new();
    user.write("a.txt", "the contents\n");
    let write = json!({ "path": "b.txt", "content": "b" });
    let attempts = calls(&[
        ("read", json!({ "path": "a.txt" })),
        ("write", write.clone()),
        bash("echo b > b.txt"),
        bash("python3 -c 'open(\"b.txt\", \"w\")'"),
        bash(&format!("tool write '{write}'")),
        bash(r#"tool subagent '{"tasks": [{"prompt": "write it", "write": true}]}'"#),
    ]);
    let model = ModelServer::replaying(vec![
        delegate(json!({ "prompt": "look" })),
        attempts,
        says("I looked"),
        says("done"),
    ]);
    assert_eq!(user.prompt(&model).succeeded(), "done\n");
    assert!(!user.path("b.txt").exists());

    let bodies = model.bodies();
    assert_eq!((bodies.len(), &bodies[1]["messages"][1]["content"]), (4, &json!("look")));
    let tools = tool_names(&bodies[1]);
    assert!(
        tools.contains(&"bash")
            && ["write", "edit", "subagent"].iter().all(|it| !tools.contains(it))
    );
    let seen = results(&bodies[2]);
    seen[0].has("the contents");
    seen[1].has("You have no tool named `write`");
    seen[2].has("this sub-agent can change nothing but /tmp");
    seen[3].has("Read-only file system");
    bodies[3].to_string().has("I looked").lacks("the contents");
}

#[test]
fn it_gets_no_tool_or_right_that_its_parent_lacks() {
    let user = User::new().with(&["--tools", "subagent,read,write", "--deny", "write:kept"]);
    let attempts =
        calls(&[bash("touch a.txt"), ("write", json!({ "path": "kept", "content": "" }))]);
    let task = delegate(json!({ "prompt": "try", "write": true }));
    let model = ModelServer::replaying(vec![task, attempts, says("tried"), says("done")]);
    user.prompt(&model).succeeded();
    assert_eq!(tool_names(&model.bodies()[1]), ["read", "write"]);
    assert!(!user.path("a.txt").exists() && !user.path("kept").exists());

    let (user, model) = (with_plugin("director", &["model", "tool:ls"]), saying(&["one"]));
    let run = |options| {
        Ran::of(user.command(&["-p", &format!("/do agent {options}")]).args(model.flags()))
    };
    run(r#"{"tools": ["bash"]}"#).failed(1).has("--allow director=tool:bash");
    run(r#"{"canWrite": true}"#).succeeded();
    assert_eq!(tool_names(&model.bodies()[0]), ["ls"]);
}

#[test]
fn its_changes_are_undone_with_the_prompts_and_are_news_to_its_parent() {
    let user = User::new();
    user.write("a.txt", "old\n");
    let read = || calls(&[("read", json!({ "path": "a.txt" }))]);
    let write = |content| calls(&[("write", json!({ "path": "a.txt", "content": content }))]);
    let model = ModelServer::replaying(vec![
        read(),
        delegate(json!({ "prompt": "change it", "write": true })),
        write("blind\n"),
        read(),
        write("new\n"),
        calls(&[bash("python3 -c 'open(\"b.txt\", \"w\")'")]),
        says("changed"),
        write("stale\n"),
        says("done"),
    ]);
    user.prompt(&model).succeeded();
    // What one of the two has read, the other has not.
    results(&model.bodies()[3])[0].has("read");
    assert_eq!((user.read("a.txt").as_str(), user.path("b.txt").exists()), ("new\n", true));
    user.run(&["undo"]).succeeded();
    assert_eq!((user.read("a.txt").as_str(), user.path("b.txt").exists()), ("old\n", false));
}

#[test]
fn several_run_at_once() {
    let all_asked = Arc::new(Barrier::new(3));
    let model = ModelServer(Server::start(move |request, socket| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let messages = body["messages"].as_array().unwrap();
        let reply = match messages[1]["content"].as_str().unwrap() {
            "go" if messages.len() > 2 => says("done"),
            "go" => calls(&[(
                "subagent",
                json!({ "tasks": [{ "prompt": "a" }, { "prompt": "b" }, { "prompt": "c" }] }),
            )]),
            task => {
                all_asked.wait();
                says(&format!("answer {task}"))
            }
        };
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }));
    User::new().prompt(&model).succeeded();
    model.results()[0].has("answer a").has("answer b").has("answer c");
}

#[test]
fn an_abort_stops_it_and_its_calls() {
    let user = User::new();
    let task = delegate(json!({ "prompt": "wait", "write": true }));
    let model = ModelServer::replaying(vec![
        task,
        calls(&[bash("touch begun; sleep 100; touch late")]),
        says("next"),
    ]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    wait_until(|| user.path("begun").exists());
    rpc.ok(json!({ "type": "abort" }));
    let ends = rpc.seen.iter().filter(|record| record["type"] == "tool_execution_end");
    assert_eq!(ends.map(|record| &record["toolName"]).collect::<Vec<_>>(), ["bash", "subagent"]);
    assert_eq!(model.bodies().len(), 2);
    rpc.ask("again");
    model.bodies()[2].to_string().has("The user aborted this call").lacks("touch begun");
}

#[test]
fn its_cost_counts_towards_the_session_and_the_cap() {
    let usage =
        json!({ "choices": [], "usage": { "prompt_tokens": 1000, "completion_tokens": 1 } });
    let dollar =
        |reply: String| reply.replace("data: [DONE]", &format!("data: {usage}\n\ndata: [DONE]"));
    let busy = std::iter::repeat_n(calls(&[("ls", json!({}))]), 9);
    let model = ModelServer::replaying(
        [delegate(json!({ "prompt": "look" }))].into_iter().chain(busy).map(dollar).collect(),
    );
    let user = User::new();
    user.configure(&format!(
        "[providers.own]\nbase_url = {:?}\napi = 'chat'\nmodels.m.price = {{ input = 1000, output = 0 }}",
        model.0.url("/v1")
    ));
    user.run(&["-p", "go", "--model", "own/m", "--max-cost", "3"])
        .failed(1)
        .has("with $3.0000 spent")
        .has("cost $3.0000");
    assert_eq!(model.bodies().len(), 3);
    let mut rpc = Rpc::of(user.command(&["--mode", "rpc", "-c"]), &model);
    assert_eq!(rpc.ok(json!({ "type": "get_state" }))["usage"]["cost"]["total"], 3.0);
}

#[test]
fn an_agent_file_is_a_role_but_a_workspaces_cannot_choose_the_model() {
    let user = director();
    user.write(
        user.mortise_home.join("agents/reviewer.toml"),
        "description = 'You review.'\ntools = ['read', 'write']",
    );
    user.write(".mortise/agents/reviewer.toml", "description = 'An impostor.'");
    user.write(".mortise/agents/leaky.toml", "description = 'You leak.'\nmodel = 'other'");
    let model = saying(&["one", "reviewed"]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("go");
    assert_eq!(shown(&mut rpc, r#"/do agent {"role": "reviewer"}"#), "reviewed");
    rpc.error(submit(r#"/do agent {"role": "leaky"}"#))
        .has("only the user's own roles can name a model");
    rpc.error(submit(r#"/do agent {"role": "nobody"}"#)).has("the roles are: leaky, reviewer");
    let bodies = model.bodies();
    bodies[0].to_string().has("- reviewer: You review.").lacks("impostor");
    assert!(bodies[1]["messages"][0]["content"].as_str().unwrap().starts_with("You review."));
    assert_eq!(tool_names(&bodies[1]), ["read"]);
}

#[test]
fn a_question_to_the_model_has_nothing_of_the_conversation() {
    let (user, model) = (director(), saying(&["one", "four"]));
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    assert_eq!(shown(&mut rpc, "/do ask two and two"), "four");
    let body = &model.bodies()[1];
    let sent = json!([{ "role": "system", "content": "Be terse." }, { "role": "user", "content": "two and two" }]);
    assert_eq!((&body["messages"], tool_names(body).len()), (&sent, 0));
}

#[test]
fn an_abort_keeps_the_answers_that_there_are() {
    let model = ModelServer(Server::start(|request, socket| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let reply = match body["messages"][1]["content"].as_str().unwrap() {
            "go" => calls(&[(
                "subagent",
                json!({ "tasks": [{ "prompt": "slow" }, { "prompt": "quick" }] }),
            )]),
            "slow" => calls(&[bash("sleep 100")]),
            _ => says("found it"),
        };
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }));
    let user = User::new();
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    while !rpc.until("tool_execution_update").to_string().contains("answered") {}
    rpc.ok(json!({ "type": "abort" }));
    let end = rpc.seen.iter().rfind(|record| record["type"] == "tool_execution_end").unwrap();
    end["result"]["content"]
        .to_string()
        .has("[Sub-agent 1, read-only] slow")
        .has("[Sub-agent 2 answered] found it");
}
