//! What `subagent` and `ask_user` make of answers, and what they cost each request.

use serde_json::{Value, json};

use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

/// The result of `subagent`, where a task is a number of characters to answer with.
fn delegated(tasks: Value) -> String {
    let model = ModelServer(Server::start(move |request, socket| {
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        let messages = body["messages"].as_array().unwrap();
        let reply = match messages[1]["content"].as_str().unwrap() {
            "go" if messages.len() > 2 => says("done"),
            "go" => calls(&[("subagent", json!({ "tasks": tasks }))]),
            "fail" => return respond(socket, 400, &[], "out of order"),
            length => says(&"é".repeat(length.parse().unwrap())),
        };
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }));
    User::new().prompt(&model).succeeded();
    model.results().remove(0)
}

#[test]
fn answers_share_a_page_and_a_failure_loses_no_other() {
    let prompts = ["40000", "fail", "3", "30000"].map(|prompt| json!({ "prompt": prompt }));
    let unknown = json!({ "prompt": "1", "role": "nobody" });
    let result = delegated(prompts.into_iter().chain([unknown]).collect());
    assert!((48 << 10..=50 << 10).contains(&result.len()), "{}", result.len());
    let sections: Vec<_> = result.split("\n\n").collect();
    sections[0].has("[Task 1]\né").has("more bytes");
    sections[1].has("[Task 2 failed]").has("out of order");
    assert_eq!(sections[2], "[Task 3]\nééé");
    assert_eq!(sections[0].matches('é').count(), sections[3].matches('é').count());
    sections[4].has("[Task 5 failed]").has("nobody");
}

#[test]
fn a_ninth_task_is_refused() {
    delegated(vec![json!({ "prompt": "1" }); 9].into()).has("not valid").lacks("[Task");
}

#[test]
fn the_user_can_type_another_answer_or_close_the_question() {
    let ask = |question: &str| {
        calls(&[("ask_user", json!({ "question": question, "options": ["red"] }))])
    };
    let model = ModelServer::replaying(vec![
        ask("Which?"),
        ask("Now?"),
        ask(&"?".repeat(2001)),
        says("done"),
    ]);
    let user = User::new();
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    for value in [Some("2. Type another answer"), Some("teal"), None] {
        let id = &rpc.until("extension_ui_request")["id"];
        let cancelled = value.is_none();
        rpc.send(json!({ "type": "extension_ui_response", "id": id, "value": value, "cancelled": cancelled }));
    }
    rpc.until("agent_settled");
    let results = model.results();
    assert_eq!(results[0], "teal");
    results[1].has("closed the question");
    results[2].has("1 to 2000 characters");
}

#[test]
fn the_first_request_is_under_8_kb() {
    let model = ModelServer::replaying(vec![says("done")]);
    User::new().prompt(&model).succeeded();
    let body = String::from_utf8(model.0.requests().remove(0).body).unwrap();
    body.has(r#""name":"subagent""#).has(r#""name":"ask_user""#);
    assert!(body.len() < 8000, "{}", body.len());
}
