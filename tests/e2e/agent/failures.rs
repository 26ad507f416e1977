//! Errors, retries and deadlines.

use std::time::Duration;

use serde_json::json;

use super::mock::{
    APIS, Mock, QUICK_RETRIES, Reply, error, lines, messages, of_type, refusal, user,
};
use super::wire::{self, calls, chat, made_up, piece, reads, says, sse};
use crate::support::{Has, Ran};

const WRITE: Option<&str> = Some(r#"{"path":"made.txt","content":"x"}"#);

/// A stream that calls `write`, up to the event that would finish it.
fn unfinished(api: &str) -> String {
    let stream = calls(api, "a", "write", WRITE);
    match api {
        "gemini" => stream.replace(r#","finishReason":"STOP""#, ""),
        "chat" => stream.split_inclusive("\n\n").next().unwrap().into(),
        _ => stream[..stream.rfind("data:").unwrap()].into(),
    }
}

/// The wait that follows `first`, if it is retried.
fn wait_after(api: &'static str, first: Reply) -> Option<u64> {
    let (user, model) = (user(), Mock::new(api, [first, says(api, "done").into()]));
    let ran = model.run(&user, &["--mode", "json", "go"]);
    let events = lines(&ran.stdout);
    assert!(!user.path("made.txt").exists());
    assert!(of_type(&events, "compaction_start").is_empty());
    let wait = of_type(&events, "auto_retry_start")
        .first()
        .map(|retry| retry["delayMs"].as_u64().unwrap());
    assert_eq!(messages(&events, "assistant").len(), usize::from(wait.is_some()), "{ran:#?}");
    assert_eq!(ran.code, Some(i32::from(wait.is_none())), "{ran:#?}");
    wait
}

#[test]
fn an_error_in_a_good_stream_fails_the_turn() {
    for (api, event, is_retried) in [
        (
            "chat",
            json!({ "error": { "code": 502, "message": "x" }, "choices": [{ "finish_reason": "stop" }] }),
            true,
        ),
        ("chat", json!({ "error": { "code": "400", "message": "x" } }), false),
        ("chat", json!({ "choices": [{ "finish_reason": "error" }] }), true),
        ("chat", json!({ "choices": [{ "finish_reason": "content_filter" }] }), false),
        (
            "responses",
            json!({ "type": "response.failed", "response": { "error": { "code": "server_error" } } }),
            true,
        ),
        ("responses", json!({ "type": "error", "code": "invalid_prompt", "message": "x" }), false),
        ("responses", json!({ "type": "error", "error": { "code": "insufficient_quota" } }), false),
        ("messages", json!({ "type": "error", "error": { "type": "overloaded_error" } }), true),
        (
            "messages",
            json!({ "type": "message_delta", "delta": { "stop_reason": "refusal" } }),
            false,
        ),
        ("gemini", json!({ "error": { "code": 503 } }), true),
        ("gemini", json!({ "candidates": [{ "finishReason": "SAFETY" }] }), false),
        ("gemini", json!({ "promptFeedback": { "blockReason": "OTHER" } }), false),
    ] {
        let stream = unfinished(api) + &sse([event.clone()]) + "data: [DONE]\n\n";
        assert_eq!(wait_after(api, stream.into()).is_some(), is_retried, "{event}");
    }
    let stream = sse([json!({ "error": { "code": 400, "message": "the cause" } })]);
    Mock::new("chat", [stream]).run(&user(), &["-p", "go"]).failed(1).has("the cause");
}

#[test]
fn gemini_may_send_an_error_that_is_no_event() {
    let stream =
        unfinished("gemini") + "{\n  \"error\": { \"code\": 400, \"message\": \"the cause\" }\n}\n";
    Mock::new("gemini", [stream]).run(&user(), &["-p", "go"]).failed(1).has("the cause");
}

#[test]
fn a_stream_that_just_ends_is_discarded_and_retried() {
    for api in APIS {
        assert!(wait_after(api, unfinished(api).into()).is_some(), "{api}");
    }
    assert!(wait_after("chat", Reply::HangUp).is_some());
    let model = Mock::new("chat", [says("chat", "hi").replace("data: [DONE]\n\n", "")]);
    assert_eq!(model.run(&user(), &["-p", "go"]).succeeded(), "hi\n");
}

#[test]
fn pings_do_not_keep_a_silent_reply_alive() {
    let token = sse([json!({ "choices": [{ "delta": { "content": "a" } }] })]);
    for (api, start, filler, deadline) in [
        ("chat", String::new(), ": ping\n\n", "first_token_seconds"),
        ("chat", token, "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n", "idle_seconds"),
        (
            "messages",
            unfinished("messages"),
            "event: ping\ndata: {\"type\":\"ping\"}\n\n",
            "idle_seconds",
        ),
    ] {
        let user = user();
        user.configure(&format!("{QUICK_RETRIES}{deadline} = 0.2"));
        let first = std::sync::Mutex::new(Some(Reply::Stall(start, filler)));
        let model = Mock::answering(api, move |_| {
            first.lock().unwrap().take().unwrap_or(says(api, "done").into())
        });
        let Ran { stdout, stderr, .. } = model.run(&user, &["-p", "go"]);
        assert_eq!(stdout, "done\n");
        stderr.has("sent no token for 200ms");
    }
}

#[test]
fn a_finished_reply_does_not_wait_for_the_server_to_close() {
    for api in ["chat", "responses", "messages"] {
        let model = Mock::new(api, [Reply::Stall(says(api, "done"), ": ping\n\n")]);
        assert_eq!(model.run(&user(), &["-p", "go"]).succeeded(), "done\n");
    }
}

#[test]
fn the_servers_own_wait_is_kept_to() {
    let details =
        json!([{ "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.125s" }]);
    assert_eq!(wait_after("gemini", error(429, json!({ "details": details }))), Some(125));
    let with = |headers| wait_after("chat", Reply::Status(429, headers, "slow down".into()));
    assert_eq!(with(&["retry-after: 0.05"]), Some(50));
    assert_eq!(with(&["retry-after: 100", "retry-after-ms: 30"]), Some(30));
    assert_eq!(with(&["retry-after: Wed, 21 Oct 2015 07:28:00 GMT"]), Some(0));
    assert!(with(&["retry-after: -1"]).is_some());
    assert_eq!(with(&["retry-after: 86400"]), None);
    assert_eq!(with(&["x-should-retry: false"]), None);
}

#[test]
fn what_waiting_cannot_mend_fails_at_once() {
    let daily = json!([{ "violations": [{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }] }, { "retryDelay": "1s" }]);
    assert_eq!(wait_after("gemini", error(429, json!({ "details": daily }))), None);
    assert_eq!(wait_after("chat", error(429, json!({ "code": "insufficient_quota" }))), None);
    assert_eq!(
        wait_after("chat", refusal(500, "Failed to parse tool call arguments as JSON")),
        None
    );
    for (status, is_retried) in [(400, false), (401, false), (408, true), (409, true), (529, true)]
    {
        assert_eq!(wait_after("chat", refusal(status, "x")).is_some(), is_retried, "{status}");
    }
}

#[test]
fn a_rate_limit_that_speaks_of_tokens_never_compacts() {
    let limit = refusal(429, "too many tokens; please reduce the length of the messages");
    let model = Mock::new("chat", [made_up("chat").into(), limit, says("chat", "done").into()]);
    let events = model.events(&user(), &["go"]);
    assert!(of_type(&events, "compaction_start").is_empty());
    assert_eq!(model.body(1), model.body(2));
}

#[test]
fn waits_double_and_then_the_cause_is_named() {
    let (user, model) = (user(), Mock::answering("chat", |_| refusal(503, "overloaded")));
    user.configure("[requests]\nretries = 3\nbackoff_seconds = 0.02");
    let ran = model.run(&user, &["--mode", "json", "go"]);
    let events = lines(&ran.stdout);
    ran.failed(1).has("error: the model's server answered HTTP 503: overloaded");
    assert_eq!(model.count(), 4);
    for (retry, full) in of_type(&events, "auto_retry_start").iter().zip([20, 40, 80]) {
        assert!((full * 3 / 4..=full).contains(&retry["delayMs"].as_u64().unwrap()), "{retry}");
    }
    assert_eq!(of_type(&events, "auto_retry_end")[0]["success"], false);
    assert_eq!(of_type(&events, "agent_end")[0]["outcome"], "error");
}

#[test]
fn errors_name_their_remedy_and_never_the_key() {
    for (reply, remedy) in [
        (refusal(401, "bad key sk-0123456789"), "check the API key"),
        (refusal(404, "no"), "base URL"),
        (
            Reply::Status(307, &["location: /elsewhere"], String::new()),
            "redirects are not followed",
        ),
        (
            Reply::Status(200, &["content-type: text/html"], "<html>".into()),
            "a stream of events was expected",
        ),
    ] {
        let model = Mock::new("chat", [reply]);
        let ran =
            Ran::of(model.command(&user(), &["-p", "go"]).env("MORTISE_API_KEY", "sk-0123456789"));
        ran.failed(1).has(remedy).lacks("sk-0123456789");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn an_answer_cut_at_the_limit_is_printed_and_fails() {
    for (api, stream) in [
        ("chat", chat(&[json!({ "content": "half" })], "length")),
        ("gemini", wire::gemini(json!([{ "text": "half" }]), "CONTINUATION")),
    ] {
        let ran = Mock::new(api, [stream]).run(&user(), &["-p", "go"]);
        assert_eq!(ran.stdout, "half\n");
        ran.failed(1).has("incomplete");
    }
}

/// A stream that calls `write`, in two halves that part within the call's block.
fn halves(api: &str) -> (String, String) {
    let whole = match api {
        "chat" => {
            let (start, end) = WRITE.unwrap().split_at(9);
            let pieces = [start, end].map(|text| piece(0.into(), "a".into(), "write", text.into()));
            chat(&pieces, "tool_calls")
        }
        "responses" => {
            let item = json!({ "type": "function_call", "call_id": "a", "name": "write" });
            sse([json!({ "type": "response.output_item.added", "item": item })])
                + &calls(api, "a", "write", WRITE)
        }
        "messages" => calls(api, "a", "write", WRITE),
        _ => {
            wire::gemini(json!([{ "text": "Hmm", "thought": true }]), "")
                + &calls(api, "a", "write", WRITE)
        }
    };
    let events = whole.split_inclusive("\n\n").take(if api == "messages" { 2 } else { 1 });
    let (start, end) = whole.split_at(events.map(str::len).sum());
    (start.into(), end.into())
}

#[test]
fn pings_keep_an_open_block_alive() {
    let pings = [
        ": OPENROUTER PROCESSING\n\n",
        "data: {\"type\":\"keepalive\"}\n\n",
        "event: ping\ndata: {\"type\":\"ping\"}\n\n",
        ":\n\n",
    ];
    std::thread::scope(|threads| {
        for (api, ping) in APIS.into_iter().zip(pings) {
            threads.spawn(move || {
                let user = user();
                user.configure("[requests]\nretries = 0\nidle_seconds = 2");
                let (start, end) = halves(api);
                let slow = Reply::Pause(start, ping, Duration::from_secs(3), end);
                let model = Mock::new(api, [slow, says(api, "done").into()]);
                model.run(&user, &["-p", "go"]).succeeded();
                assert_eq!(user.read("made.txt"), "x");
            });
        }
    });
}

#[test]
fn a_block_that_only_pings_is_given_up_in_the_end_and_paid_for_only_twice() {
    let user = user();
    user.configure("[requests]\nbackoff_seconds = 0.001\nidle_seconds = 0.05");
    let model = Mock::answering("messages", |_| Reply::Stall(halves("messages").0, ":\n\n"));
    model.run(&user, &["-p", "go"]).failed(1).has("retry 1 of 1").has("sent no token for");
    assert_eq!(model.count(), 2);
}

#[test]
fn a_reply_that_the_server_could_not_parse_is_asked_for_again() {
    let slip =
        json!({ "type": "invalid_request_error", "code": "tool_use_failed", "message": "x" });
    assert!(wait_after("chat", error(400, slip.clone())).is_some());
    assert!(wait_after("chat", sse([json!({ "error": slip })]).into()).is_some());
    for reason in ["MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL"] {
        assert!(wait_after("gemini", wire::gemini(json!([]), reason).into()).is_some());
    }
}

#[test]
fn a_spend_limit_fails_at_once() {
    for code in ["enforced_spend_limit_reached", "contract_spend_limit_reached"] {
        let limit = json!({ "type": "rate_limit_error", "details": { "error_code": code } });
        assert_eq!(wait_after("messages", error(429, limit)), None);
    }
}

#[test]
fn the_cause_behind_a_gateways_error_or_a_refusal_is_shown() {
    let raw = json!({ "error": { "message": "the cause" } }).to_string();
    let metadata = json!({ "raw": raw, "provider_name": "Acme" });
    let gateway =
        json!({ "code": 400, "message": "Provider returned error", "metadata": metadata });
    let details = json!({ "type": "refusal", "category": "cyber", "explanation": "the cause" });
    let delta = json!({ "stop_reason": "refusal", "stop_details": details });
    let stopped = json!({ "finishReason": "OTHER", "finishMessage": "the cause" });
    for (api, reply, shown) in [
        ("chat", error(400, gateway.clone()), "Acme said: the cause"),
        ("chat", sse([json!({ "error": gateway })]).into(), "Acme said: the cause"),
        (
            "messages",
            sse([json!({ "type": "message_delta", "delta": delta })]).into(),
            "cyber: the cause",
        ),
        ("gemini", sse([json!({ "candidates": [stopped] })]).into(), "OTHER: the cause"),
    ] {
        Mock::new(api, [reply]).run(&user(), &["-p", "go"]).failed(1).has(shown);
    }
}

#[test]
fn an_empty_reply_is_retried_once_and_then_reported() {
    for api in APIS {
        assert!(wait_after(api, says(api, "").into()).is_some(), "{api}");
        let model = Mock::answering(api, move |_| says(api, "\n").into());
        model
            .run(&user(), &["-p", "go"])
            .failed(1)
            .has("error: the model's reply was empty (ask again");
        assert_eq!(model.count(), 2);
    }
    let claude =
        Mock::new("messages", [reads("messages", "a.txt"), wire::messages(&[], "end_turn")]);
    claude.run(&user(), &["-p", "go"]).succeeded();
}

#[test]
fn three_cut_calls_in_a_row_end_the_run() {
    let cut = chat(&[piece(0.into(), "a".into(), "write", r#"{"path":"#.into())], "length");
    let replies = [&cut, &cut, &reads("chat", "a.txt"), &cut, &cut, &cut, &cut].map(String::clone);
    let model = Mock::new("chat", replies);
    model.run(&user(), &["-p", "go"]).failed(1).has("output limit");
    assert_eq!(model.count(), 6);
}

#[test]
fn a_reply_that_fails_counts_towards_the_total() {
    let failing = [says("chat", ""), unfinished("chat"), says("chat", "done")];
    let model = Mock::new("chat", failing.map(|stream| wire::measured(stream, 100)));
    let events = model.events(&user(), &["go"]);
    assert_eq!(of_type(&events, "agent_end")[0]["usage"]["input"], 300);
}
