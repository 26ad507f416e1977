//! Replies as servers really stream them.

use serde_json::{Value, json};

use super::mock::{APIS, Mock, list, messages, of_type, text, user};
use super::wire::{self, calls, chat, fixture, made_up, piece, reads, says, sse};
use crate::support::Has;

const A: &str = r#"{"path":"a.txt"}"#;
const B: &str = r#"{"path":"b.txt"}"#;
const NONE: Value = Value::Null;

/// The text of each result, once the model has sent `stream` and then an answer.
fn results(api: &'static str, stream: String) -> (Vec<String>, Mock) {
    let model = Mock::new(api, [stream, says(api, "done")]);
    let events = model.events(&user(), &["go"]);
    let results = messages(&events, "toolResult").into_iter();
    (results.map(|result| text(&result["content"][0]["text"]).trim().to_owned()).collect(), model)
}

fn read(index: Value, id: Value, arguments: &str) -> Value {
    piece(index, id, "read", arguments.into())
}

#[test]
fn every_api_streams_thinking_text_and_calls() {
    for api in APIS {
        let model = Mock::new(api, [made_up(api), says(api, "done")]);
        let events = model.events(&user(), &["go"]);
        let streamed = |kind: &str| -> String {
            let updates = events.iter().map(|event| &event["assistantMessageEvent"]);
            updates
                .filter(|update| update["type"] == kind)
                .map(|update| text(&update["delta"]))
                .collect()
        };
        assert_eq!(streamed("thinking_delta"), "Hmm…", "{api}");
        assert_eq!(streamed("text_delta"), "It costs 5 € 🙂done", "{api}");
        let reply = messages(&events, "assistant")[0];
        assert_eq!(
            reply["usage"],
            json!({ "input": 100, "output": 50, "cacheRead": 900, "cacheWrite": 0, "totalTokens": 1050 })
        );
        assert_eq!((text(&reply["api"]), text(&reply["stopReason"])), (api, "toolUse"));
        model.last().to_string().has("alpha").has("beta");
    }
}

#[test]
fn streams_recorded_from_llama_server_are_understood() {
    for api in ["chat", "responses", "messages"] {
        let model = Mock::new(
            api,
            ["cut", "call", "answer"].map(|name| fixture(&format!("llama/{api}-{name}"))),
        );
        let events = model.events(&user(), &["go"]);
        let [cut, call, answer] = messages(&events, "assistant")[..] else { panic!("{events:?}") };
        assert_eq!(cut["content"][0]["arguments"], json!({}), "{api}");
        assert_eq!(
            call["content"][0]["arguments"],
            json!({ "start": "2026-06-01", "end": "2026-06-30", "limit": 1 })
        );
        assert_eq!(call["usage"]["output"], 61, "{api}");
        text(&answer["content"][0]["text"]).has("B-204");
    }
}

#[test]
fn calls_with_no_index_are_told_apart_by_id() {
    let rest = piece(NONE, NONE, "", r#""b.txt"}"#.into());
    let deltas = [read(NONE, "a".into(), A), read(NONE, "b".into(), r#"{"path":"#), rest];
    assert_eq!(results("chat", chat(&deltas, "tool_calls")).0, ["alpha", "beta"]);
}

#[test]
fn a_reused_index_opens_a_new_call() {
    for (first, second) in [("a", "b"), ("", "")] {
        let deltas = [read(0.into(), first.into(), A), read(0.into(), second.into(), B)];
        assert_eq!(results("chat", chat(&deltas, "tool_calls")).0, ["alpha", "beta"]);
    }
}

#[test]
fn a_call_with_no_id_gets_one_that_lasts() {
    let (user, deltas) = (user(), [read(0.into(), NONE, A), read(1.into(), "".into(), B)]);
    let model =
        Mock::new("chat", [chat(&deltas, "tool_calls"), says("chat", "1"), says("chat", "2")]);
    model.run(&user, &["-p", "go"]).succeeded();
    model.run(&user, &["-p", "again", "-c"]).succeeded();
    let made = &model.body(1)["messages"][2]["tool_calls"];
    assert_ne!(made[0]["id"], made[1]["id"]);
    assert_eq!(&model.body(2)["messages"][2]["tool_calls"], made);
}

#[test]
fn empty_strings_mean_absent_and_an_index_is_a_key() {
    let more = |index: u64, text: &str| piece(index.into(), "".into(), "", text.into());
    let deltas = [
        read(7.into(), "a".into(), ""),
        more(7, r#"{"path":"#),
        more(7, r#""a.txt"}"#),
        more(0, ""),
    ];
    let (results, model) = results("chat", chat(&deltas, "tool_calls"));
    assert_eq!(results, ["alpha"]);
    assert_eq!(model.last()["messages"][3]["tool_call_id"], "a");
}

#[test]
fn no_arguments_are_an_empty_object() {
    for (api, arguments) in APIS.into_iter().flat_map(|api| [(api, None), (api, Some(""))]) {
        let (results, model) = results(api, calls(api, "a", "ls", arguments));
        results[0].has("a.txt");
        model.last().to_string().has(match api {
            "messages" => r#""input":{}"#,
            "gemini" => r#""args":{}"#,
            _ => r#""arguments":"{}""#,
        });
    }
}

#[test]
fn the_calls_decide_whether_the_loop_goes_on() {
    assert_eq!(results("chat", chat(&[read(0.into(), "a".into(), A)], "stop")).0, ["alpha"]);
    assert_eq!(
        results(
            "messages",
            reads("messages", "a.txt").replace(r#"son":"tool_use"#, r#"son":"end_turn"#)
        )
        .0,
        ["alpha"]
    );
    for (api, stream) in [
        ("chat", chat(&[json!({ "content": "done" })], "tool_calls")),
        ("messages", wire::messages(&[json!({ "type": "text", "text": "done" })], "tool_use")),
    ] {
        assert_eq!(results(api, stream).1.count(), 1);
    }
}

#[test]
fn usage_can_come_anywhere_and_the_latest_wins() {
    let usage = |output: u64| json!({ "prompt_tokens": 9, "completion_tokens": output });
    let start = [
        json!({ "choices": [], "prompt_filter_results": [] }),
        json!({ "usage": usage(1) }),
        json!({ "choices": [{ "delta": { "content": "hi" } }], "usage": usage(2) }),
        json!({ "choices": [{ "delta": null, "finish_reason": "stop" }], "usage": null }),
    ];
    for last in
        [json!({ "choices": [], "usage": usage(5) }), json!({ "choices": [{ "usage": usage(5) }] })]
    {
        let events =
            Mock::new("chat", [sse(start.clone()) + &sse([last])]).events(&user(), &["go"]);
        let reply = messages(&events, "assistant")[0];
        assert_eq!((&reply["usage"]["input"], &reply["usage"]["output"]), (&json!(9), &json!(5)));
        assert_eq!(reply["content"][0]["text"], "hi");
    }
}

#[test]
fn broken_or_cut_arguments_never_run() {
    let half = r#"{"path":"made.txt","content":"hal"#;
    let whole = r#"{"path":"made.txt","content":"half"}"#;
    let mut streams: Vec<_> =
        APIS[..3].iter().map(|&api| (api, calls(api, "a", "write", Some(half)))).collect();
    for (api, end, cut) in [
        ("chat", r#"son":"tool_calls"#, r#"son":"length"#),
        ("responses", "response.completed", "response.incomplete"),
        ("messages", r#"son":"tool_use"#, r#"son":"max_tokens"#),
        ("gemini", "STOP", "MAX_TOKENS"),
    ] {
        streams.push((api, calls(api, "a", "write", Some(whole)).replace(end, cut)));
    }
    for (api, stream) in streams {
        let (user, model) = (user(), Mock::new(api, [stream, says(api, "done")]));
        model.run(&user, &["-p", "go"]).succeeded();
        assert!(!user.path("made.txt").exists(), "{api}");
        model.last().to_string().has("did not run").lacks(r#"\"hal""#);
    }
}

#[test]
fn the_done_events_replace_the_streamed_arguments() {
    let item = json!({ "type": "function_call", "id": "fc_1", "call_id": "a", "name": "read" });
    for deltas in [&[][..], &[A], &["{\"pa", "wrong"]] {
        let about = |kind: &str, key: &str, text: &str| json!({ "type": format!("response.function_call_arguments.{kind}"), "item_id": "fc_1", key: text });
        let mut events = vec![json!({ "type": "response.output_item.added", "item": item })];
        events.extend(deltas.iter().map(|delta| about("delta", "delta", delta)));
        events.push(about("done", "arguments", A));
        let stream = sse(events) + &wire::responses(std::slice::from_ref(&item));
        assert_eq!(results("responses", stream).0, ["alpha"]);
    }
}

#[test]
fn a_later_usage_report_overwrites_only_what_it_has() {
    let events = Mock::new("messages", [fixture("llama/messages-call"), says("messages", "done")])
        .events(&user(), &["go"]);
    let usage = &messages(&events, "assistant")[0]["usage"];
    assert_eq!(
        usage,
        &json!({ "input": 1, "output": 61, "cacheRead": 423, "cacheWrite": 0, "totalTokens": 485 })
    );
}

#[test]
fn a_name_that_no_tool_can_have_does_not_spoil_the_history() {
    for name in ["", "read<|channel|>commentary", &"x".repeat(65)] {
        let (results, model) = results("chat", calls("chat", "a", name, Some(A)));
        results[0].lacks("alpha");
        let sent = model.last()["messages"][2]["tool_calls"][0]["function"]["name"].clone();
        assert!((1..=64).contains(&text(&sent).len()) && !text(&sent).contains('<'), "{sent}");
    }
}

#[test]
fn a_paused_reply_is_sent_back_to_be_continued() {
    let paused = wire::messages(&[json!({ "type": "text", "text": "So far" })], "pause_turn");
    let model = Mock::new("messages", [paused, says("messages", "done")]);
    let events = model.events(&user(), &["go"]);
    assert_eq!(of_type(&events, "turn_end").len(), 2);
    assert_eq!(list(&model.last()["messages"])[1]["content"][0]["text"], "So far");
}
