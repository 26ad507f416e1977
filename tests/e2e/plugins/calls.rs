//! Tool calls as the loop makes them.

use std::sync::Barrier;

use serde_json::json;

use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

#[test]
fn each_fault_is_an_error_result_and_the_loop_goes_on() {
    let user = User::with_probe(&[]);
    user.configure("[limits]\ncall_seconds = 2\nmemory_mib = 64");
    let misbehave = |how| ("misbehave", json!({ "how": how }));
    let cases = [
        (("parot", json!({})), "no tool named `parot`. The tools are: "),
        (("parrot", json!(r#"{"text":"hal"#)), "not a valid JSON object"),
        (
            ("parrot", json!(format!(r#"{{"text":{}{}}}"#, "[".repeat(99), "]".repeat(99)))),
            "levels deep",
        ),
        (("parrot", json!("[1]")), "not a valid JSON object"),
        (
            ("parrot", json!({ "text": 5 })),
            r#"text: 5 is not of type "string" (What to give back)"#,
        ),
        (("parrot", json!({ "txt": "a" })), "Its parameters are: text"),
        (misbehave("fail"), "it went wrong"),
        (misbehave("panic"), "a deliberate panic"),
        (misbehave("recurse"), "misbehave crashed"),
        (misbehave("exit"), "misbehave crashed"),
        (misbehave("allocate"), "memory limit of 64 MiB"),
        (misbehave("spin"), "time limit of 2 s"),
    ];
    let mut replies: Vec<_> =
        cases.iter().map(|(call, _)| calls(std::slice::from_ref(call))).collect();
    replies.extend([calls(&[("parrot", json!({ "text": "still here" }))]), says("done")]);
    let model = ModelServer::replaying(replies);

    assert_eq!(user.prompt(&model).succeeded(), "done\n");
    let results = model.results();
    for ((_, expected), result) in cases.iter().zip(&results) {
        result.has("Error: ").has(expected);
    }
    assert_eq!(results[cases.len()..], ["still here"]);
}

#[test]
fn the_model_is_offered_schemas_made_from_types_and_doc_comments() {
    let user = User::new().with(&["--db", "sales=shop.sqlite", "--tools", "query_sales"]);
    user.write("shop.sqlite", "");
    let model = ModelServer::replaying(vec![says("done")]);
    user.prompt(&model).succeeded();

    let tools = &model.bodies()[0]["tools"];
    assert_eq!(tools.as_array().unwrap().len(), 1);
    tools[0]["function"]["description"].as_str().unwrap().has("Units sold per SKU");
    let expected = json!({
        "type": "object",
        "properties": {
            "start": { "type": "string", "format": "date", "description": "First day, such as 2026-06-01" },
            "end": { "type": "string", "format": "date", "description": "Last day, included, such as 2026-06-30" },
            "limit": { "type": "integer", "minimum": 1, "maximum": 1000, "description": "How many SKUs to return; 10 by default" },
            "table": { "type": "string", "description": "By default orders, or the only table" },
            "columns": {
                "type": "object",
                "properties": {
                    "sku": { "type": "string", "description": "The product" },
                    "qty": { "type": "string", "description": "Units sold" },
                    "date": { "type": "string", "description": "The order's day" },
                },
                "additionalProperties": false,
                "description": "The names of the columns, where they are not sku, qty and date",
            },
            "dateOrder": {
                "type": "string",
                "enum": ["dmy", "mdy", "ymd"],
                "description": "How to read a date such as 06/07/2026, if the data does not show it. Ask the user; never guess.",
            },
        },
        "required": ["start", "end"],
        "additionalProperties": false,
    });
    assert_eq!(tools[0]["function"]["parameters"], expected);
}

#[test]
fn null_stands_for_an_argument_left_out() {
    User::new().call("current_time", json!({ "timezone": null })).ok();
}

#[test]
fn each_call_has_a_fresh_instance() {
    let model = ModelServer::replaying(vec![
        calls(&[("calls_seen", json!({}))]),
        calls(&[("calls_seen", json!({}))]),
        says("done"),
    ]);
    User::with_probe(&[]).prompt(&model).succeeded();
    assert_eq!(model.results(), ["1", "1"]);
}

#[test]
fn calls_run_side_by_side_with_results_in_call_order() {
    // No request is answered until all three have arrived.
    let all_arrived = Barrier::new(3);
    let server = Server::start(move |request, socket| {
        all_arrived.wait();
        respond(socket, 200, &[], &request.path);
    });
    let fetch = |path| ("fetch", json!({ "url": server.url(path) }));
    let model =
        ModelServer::replaying(vec![calls(&[fetch("/a"), fetch("/b"), fetch("/c")]), says("done")]);
    User::new().with(&["--allow", "net:127.0.0.1"]).prompt(&model).succeeded();
    assert_eq!(model.results(), ["/a", "/b", "/c"]);
}

#[test]
fn a_run_ends_when_every_result_of_a_batch_says_so() {
    let terminate = || ("misbehave", json!({ "how": "terminate" }));
    let model = ModelServer::replaying(vec![
        calls(&[terminate(), ("nothing", json!({}))]),
        calls(&[terminate()]),
    ]);
    User::with_probe(&[]).prompt(&model).succeeded().has("that is all");
    assert_eq!(model.bodies().len(), 2);
}

#[test]
fn a_script_replays_turns_and_quotes_results() {
    let user = User::with_probe(&[]);
    let script = json!([{ "calls": [{ "name": "parrot", "arguments": { "text": r#"{"a":[7]}"# } }], "repeat": 2 }, { "text": "got {{result/a/0}}" }]);
    user.write("turns.json", script.to_string());
    assert_eq!(user.run(&["-p", "go", "--model", "script:turns.json"]).succeeded(), "got 7\n");
}

#[test]
fn a_tools_text_cannot_command_the_terminal() {
    let user = User::with_probe(&[]);
    let arguments = json!({ "text": "a\u{1b}]0;title\u{7}\rb\u{202e}" }).to_string();
    let (_, screen) = Terminal::run(user.command(&["call", "parrot", &arguments])).finish();
    assert_eq!(screen, "a\\u{1b}]0;title\\u{7}\\rb\\u{202e}\r\n");
    Ran::of(&mut user.command(&["call", "parrot", &arguments])).succeeded().has("\u{1b}]0;title");
}

#[test]
fn the_demo_says_that_it_is_scripted_and_shows_the_querys_figures() {
    let shown = User::new().run(&["demo"]).succeeded();
    let result: serde_json::Value =
        serde_json::from_str(shown.lines().find_map(|line| line.strip_prefix("  ← ")).unwrap())
            .unwrap();
    let best = &result["rows"][0];
    shown
        .has("Order,Created at,SKU,Quantity")
        .has("the model's turns are scripted")
        .has(&format!("{} sold best", best["sku"].as_str().unwrap()))
        .has(&format!("with {} units", best["sold"]));
}

#[test]
fn the_demo_uses_a_configured_model() {
    let model = ModelServer::replaying(vec![
        calls(&[(
            "query_sales",
            json!({
                "start": "2000-01-01",
                "end": "2999-01-01",
                "columns": { "qty": "Quantity", "date": "Created at" },
            }),
        )]),
        says("A real answer."),
    ]);
    Ran::of(User::new().command(&["demo"]).args(model.flags()))
        .succeeded()
        .has("A real answer.")
        .lacks("scripted");
    model.results()[0].has("MUG-350");
}
