//! Made-up streams in each API's form, and the rules that each API has for a history.

use serde_json::{Value, json};

use super::mock::{list, text};

pub fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// Thinking with a signature, text in several scripts, and calls to read `a.txt` and `b.txt`.
pub fn made_up(api: &str) -> String {
    fixture(&format!("made-up/{api}"))
}

/// Those under `llama/` were recorded from llama.cpp's server.
pub fn fixture(name: &str) -> String {
    let streams = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/agent/streams");
    std::fs::read_to_string(format!("{streams}/{name}.sse")).unwrap()
}

pub fn says(api: &str, text: &str) -> String {
    match api {
        "chat" => chat(&[json!({ "content": text })], "stop"),
        "responses" => {
            responses(&[json!({ "type": "message", "id": "msg_x", "content": [{ "text": text }] })])
        }
        "messages" => messages(&[json!({ "type": "text", "text": text })], "end_turn"),
        _ => gemini(json!([{ "text": text }]), "STOP"),
    }
}

/// One call, whose arguments are sent as they are written, or not at all.
pub fn calls(api: &str, id: &str, name: &str, arguments: Option<&str>) -> String {
    let object = arguments.and_then(|text| serde_json::from_str::<Value>(text).ok());
    match api {
        "chat" => chat(&[piece(json!(0), json!(id), name, json!(arguments))], "tool_calls"),
        "responses" => responses(&[
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }),
        ]),
        "messages" => {
            let block = json!({ "type": "tool_use", "id": id, "name": name, "input": {}, "partial_json": arguments });
            messages(&[block], "tool_use")
        }
        _ => gemini(json!([{ "functionCall": { "name": name, "args": object } }]), "STOP"),
    }
}

pub fn reads(api: &str, path: &str) -> String {
    calls(api, "call_1", "read", Some(&json!({ "path": path }).to_string()))
}

pub fn piece(index: Value, id: Value, name: &str, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] })
}

pub fn chat(deltas: &[Value], finish_reason: &str) -> String {
    crate::support::model::stream(deltas, finish_reason)
}

/// Adds a report of the prompt's size to a chat stream.
pub fn measured(stream: String, tokens: u64) -> String {
    sse([json!({ "usage": { "prompt_tokens": tokens, "completion_tokens": 10 } })]) + &stream
}

pub fn responses(items: &[Value]) -> String {
    let done =
        items.iter().map(|item| json!({ "type": "response.output_item.done", "item": item }));
    sse(done.chain([json!({ "type": "response.completed", "response": {} })]))
}

/// A block's `partial_json` is sent as a delta.
pub fn messages(blocks: &[Value], stop_reason: &str) -> String {
    let mut events = vec![json!({ "type": "message_start", "message": {} })];
    for (index, block) in blocks.iter().enumerate() {
        let mut block = block.clone();
        let arguments = block["partial_json"].take();
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        if !arguments.is_null() {
            let delta = json!({ "type": "input_json_delta", "partial_json": arguments });
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
    }
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason } }));
    sse(events.into_iter().chain([json!({ "type": "message_stop" })]))
}

pub fn gemini(parts: Value, finish_reason: &str) -> String {
    sse([
        json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": finish_reason }] }),
    ])
}

pub fn history<'a>(api: &str, body: &'a Value) -> &'a [Value] {
    list(
        &body[match api {
            "responses" => "input",
            "gemini" => "contents",
            _ => "messages",
        }],
    )
}

/// Every call is answered, in order, before anything else is said; and nothing is blank.
pub fn check_history(api: &str, body: &Value) -> Result<(), String> {
    let mut waiting = std::collections::VecDeque::new();
    for turn in history(api, body) {
        let parts =
            [list(&turn["content"]), list(&turn["parts"]), list(&turn["tool_calls"])].concat();
        let is_blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        let is_item = api == "responses" && turn["type"] != "message";
        if !is_item && parts.is_empty() && text(&turn["content"]).trim().is_empty() {
            return Err(format!("an empty turn: {turn}"));
        }
        let is_user = turn["role"] == "user";
        for part in [turn].into_iter().chain(&parts) {
            let (call, result) = match text(&part["type"]) {
                "function" | "tool_use" => (part.get("id"), None),
                "function_call" => (part.get("call_id"), None),
                "function_call_output" => (None, part.get("call_id")),
                _ => (
                    part.pointer("/functionCall/name"),
                    ["/tool_call_id", "/tool_use_id", "/functionResponse/name"]
                        .iter()
                        .find_map(|at| part.pointer(at)),
                ),
            };
            let speaks =
                part["text"].is_string() || (part["content"].is_string() && result.is_none());
            if result.is_some_and(|id| waiting.pop_front().as_ref() != Some(id)) {
                return Err(format!("a result with no call: {part}"));
            } else if is_user && speaks && !waiting.is_empty() {
                return Err(format!("calls with no result: {waiting:?}"));
            } else if call.is_some_and(is_blank)
                || (is_blank(&part["text"]) && part["thoughtSignature"].is_null())
            {
                return Err(format!("a blank part: {part}"));
            }
            waiting.extend(call.cloned());
        }
    }
    if waiting.is_empty() { Ok(()) } else { Err(format!("calls with no result: {waiting:?}")) }
}

/// A body as a provider's cache sees it: Anthropic's marks move, and are no part of what is cached.
pub fn unmarked(body: &Value) -> String {
    body.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}
