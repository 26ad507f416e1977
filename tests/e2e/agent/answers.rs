//! `--output-schema`: the final answer is JSON that is valid under it, or the run fails.

use serde_json::{Value, json};

use super::mock::{APIS, Mock, messages, refusal, user};
use super::wire::{chat, reads, says};
use crate::support::{Has, User};

const GOOD: &str = r#"{"count": 12345678901234567890}"#;

fn closed() -> Value {
    let properties = json!({ "count": { "type": "integer" } });
    json!({ "type": "object", "properties": properties, "required": ["count"], "additionalProperties": false })
}

fn wanting(schema: &Value) -> User {
    let user = user();
    user.write("schema.json", schema.to_string());
    user.with(&["--output-schema", "schema.json"])
}

/// Where each API takes a schema as a constraint.
fn constraint<'a>(api: &str, body: &'a Value) -> Option<&'a Value> {
    body.pointer(match api {
        "chat" => "/response_format/json_schema/schema",
        "responses" => "/text/format/schema",
        "messages" => "/output_config/format/schema",
        _ => "/generationConfig/responseJsonSchema",
    })
}

#[test]
fn an_answer_that_does_not_fit_is_corrected_on_every_api() {
    for api in APIS {
        let wrong = [says(api, "It is 3."), says(api, r#"{"count":"3"}"#)];
        let replies = [&[reads(api, "a.txt")], &wrong[..], &[says(api, GOOD)]].concat();
        let model = Mock::new(api, replies);
        assert_eq!(model.run(&wanting(&closed()), &["-p", "go"]).succeeded().trim(), GOOD);
        model.body(0).to_string().has("valid under this JSON Schema").has("additionalProperties");
        model.last().to_string().has("it is not JSON").has(r#"/count: \"3\" is not of type"#);
        // An unknown server may be unable to call tools under a constraint.
        let constrained: Vec<_> =
            model.bodies().iter().map(|it| constraint(api, it).is_some()).collect();
        assert_eq!(constrained, [false, false, true, true], "{api}");
    }
}

#[test]
fn an_answer_that_never_fits_fails_the_run_and_is_not_printed() {
    for api in APIS {
        let model = Mock::answering(api, move |_| says(api, r#"{"count":1,"more":2}"#).into());
        let ran = model.run(&wanting(&closed()), &["-p", "go"]);
        assert_eq!((ran.stdout.as_str(), model.count()), ("", 3));
        ran.failed(1).has("does not fit the output schema").has("more");
    }
    let cut = Mock::new("chat", [chat(&[json!({ "content": r#"{"cou"# })], "length")]);
    let ran = cut.run(&wanting(&closed()), &["-p", "go"]);
    assert_eq!(ran.stdout, "");
    ran.failed(1).has("output limit");
    let wrong = Mock::new("chat", [says("chat", "no")]);
    let ran = wrong.run(&wanting(&closed()), &["-p", "go", "--max-turns", "1"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), ""));
}

#[test]
fn a_code_fence_is_taken_off_the_answer() {
    let model = Mock::new("chat", [says("chat", &format!("```json\n{GOOD}\n```\n"))]);
    let events = model.events(&wanting(&closed()), &["go"]);
    assert_eq!(messages(&events, "assistant")[0]["content"][0]["text"], GOOD);
}

#[test]
fn a_model_that_takes_a_schema_beside_tools_gets_it_if_its_api_can_enforce_it() {
    let mut bounded = closed();
    bounded["properties"]["count"]["minimum"] = 1.into();
    for api in APIS {
        for (schema, answer, is_sent) in [
            (closed(), GOOD, true),
            (bounded.clone(), GOOD, api != "messages"),
            (json!({ "type": "array", "items": { "minimum": 1 } }), "[1]", api == "gemini"),
        ] {
            let (user, model) = (wanting(&schema), Mock::new(api, [says(api, answer)]));
            user.configure(&(model.as_provider("own") + "models.m.structured_output = true"));
            user.run(&["-p", "go", "--model", "own/m"]).succeeded();
            let body = model.last();
            assert_eq!(constraint(api, &body), is_sent.then_some(&schema), "{api} {schema}");
            let is_strict = matches!(api, "chat" | "responses") && schema == closed();
            assert_eq!(body.to_string().contains(r#""strict":true"#), is_strict);
        }
    }
}

#[test]
fn a_server_that_refuses_the_constraint_is_asked_without_it() {
    for api in APIS {
        let model = Mock::answering(api, move |body| match constraint(api, body) {
            Some(_) => refusal(400, "Invalid schema for response_format"),
            None => says(api, GOOD).into(),
        });
        let ran = model.run(&wanting(&closed()), &["-p", "go", "--tool-choice", "none"]);
        assert_eq!((ran.succeeded().trim(), model.count()), (GOOD, 2));
    }
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_before_any_request() {
    let model = Mock::new("chat", [says("chat", GOOD)]);
    let elsewhere = json!({ "$ref": model.server.url("/schema.json") }).to_string();
    for (text, cause) in [
        ("{", "it is not JSON"),
        (r#"{"type":"integr"}"#, "it is not a JSON Schema"),
        ("[]", "it is not a JSON Schema"),
        (&elsewhere, "it is not a JSON Schema"),
    ] {
        let user = wanting(&closed());
        user.write("schema.json", text);
        model.run(&user, &["-p", "go"]).failed(2).has("schema.json").has(cause);
    }
    model.run(&user(), &["-p", "go", "--output-schema", "none.json"]).failed(2).has("none.json");
    assert_eq!(model.count(), 0);
}

#[test]
fn a_schema_in_a_providers_wrapper_is_unwrapped() {
    let named =
        json!({ "name": "count", "description": "A count", "strict": true, "schema": closed() });
    let format = json!({ "type": "json_schema", "json_schema": named });
    let flat = json!({ "type": "json_schema", "name": "count", "schema": closed() });
    for wrapper in [json!({ "response_format": format }), named, format, flat] {
        let model = Mock::new("chat", [says("chat", r#"{"other":1}"#), says("chat", GOOD)]);
        assert_eq!(model.run(&wanting(&wrapper), &["-p", "go"]).succeeded().trim(), GOOD);
        assert_eq!(constraint("chat", &model.last()), Some(&closed()));
    }
}

#[test]
fn an_example_in_place_of_a_schema_is_refused() {
    let model = Mock::new("chat", [says("chat", GOOD)]);
    for example in [
        json!({ "count": 3 }),
        json!({ "title": "A book", "description": "Long" }),
        json!({ "name": "count", "schema": { "count": 3 } }),
    ] {
        model.run(&wanting(&example), &["-p", "go"]).failed(2).has("any answer would fit");
    }
    model.run(&wanting(&json!({})), &["-p", "go"]).succeeded();
}

#[test]
fn a_refusal_that_gives_no_reason_is_tried_without_the_constraint() {
    let model = Mock::answering("gemini", |body| match constraint("gemini", body) {
        Some(_) => refusal(400, "Request contains an invalid argument."),
        None => says("gemini", GOOD).into(),
    });
    let ran = model.run(&wanting(&closed()), &["-p", "go", "--tool-choice", "none"]);
    ran.stderr.has("invalid argument. Requests go on without the output schema");
    assert_eq!((ran.succeeded().trim(), model.count()), (GOOD, 2));
}

#[test]
fn the_one_json_value_among_prose_or_after_thinking_is_the_answer() {
    let quoting = r#"{"text": "</think> and ```"}"#;
    for (said, answer) in [
        (format!("Here it is:\n\n```json\n{GOOD}\n```\nAnything else?"), GOOD),
        (format!("I ran\n```sh\nwc -l\n```\nand got\n```\n{GOOD}```"), GOOD),
        (format!("<think>\nPerhaps\n```json\n{{}}\n```\n</think>\n\n{GOOD}"), GOOD),
        (format!("Hmm.</think>\n```json\n{GOOD}\n```"), GOOD),
        (format!("```json\n{quoting}\n```"), quoting),
        (quoting.into(), quoting),
        (format!("Either\n```json\n{GOOD}\n```\nor\n```json\n{{}}\n```"), r#"{"asked":2}"#),
    ] {
        let model = Mock::new("chat", [says("chat", &said), says("chat", r#"{"asked":2}"#)]);
        let printed = model.run(&wanting(&json!({ "type": "object" })), &["-p", "go"]).succeeded();
        assert_eq!(printed.trim(), answer, "{said}");
    }
}
