//! What each provider documents that it refuses. An error starts with the rule's name.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::agent::mock::{list, text};
use crate::agent::wire::{check_history, history, unmarked};

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        match $holds {
            true => {}
            false => return Err(format!($($fault)*)),
        }
    };
}

/// Binds thinking to the model, the system prompt, the tools and the first `turns` of the history.
pub fn signature(api: &str, model: &str, body: &Value, turns: usize) -> String {
    let system = ["system", "instructions", "systemInstruction"].map(|key| &body[key]);
    let mut hash = DefaultHasher::new();
    unmarked(&json!([model, system, body["tools"], history(api, body)[..turns]])).hash(&mut hash);
    format!("SIG{:016x}", hash.finish())
}

pub fn check(api: &str, model: &str, body: &Value) -> Verdict {
    check_history(api, body).map_err(|fault| format!("pairing: {fault}"))?;
    match api {
        "chat" => chat(model, body),
        "responses" => responses(model, body),
        "messages" => messages(model, body),
        _ => gemini(model, body),
    }
}

/// Every value of `key`, at any depth.
pub fn find<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| find(item, key)).collect(),
        Value::Object(fields) => fields
            .get(key)
            .into_iter()
            .chain(fields.values().flat_map(|it| find(it, key)))
            .collect(),
        _ => Vec::new(),
    }
}

fn ids(ids: &[&Value], is_legal: impl Fn(&str) -> bool) -> Verdict {
    let mut seen = BTreeSet::new();
    for id in ids.iter().map(|id| text(id)) {
        require!(is_legal(id), "ids: {id} is illegal");
        require!(seen.insert(id), "ids: {id} is used twice");
    }
    Ok(())
}

fn is_plain(id: &str, longest: usize) -> bool {
    (1..=longest).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// Gives the longer side of a PNG.
fn image(mime_type: &str, data: &str, takes_gif: bool) -> Result<u32, String> {
    let bytes = BASE64_STANDARD.decode(data).map_err(|error| format!("images: {error}"))?;
    let magic: &[u8] = match mime_type {
        "image/png" => b"\x89PNG",
        "image/jpeg" => b"\xff\xd8",
        "image/webp" => b"RIFF",
        "image/gif" if takes_gif => b"GIF8",
        _ => return Err(format!("images: {mime_type} is not supported")),
    };
    require!(bytes.starts_with(magic), "images: it is no {mime_type}");
    let side = |at: usize| u32::from_be_bytes(bytes[at..at + 4].try_into().unwrap());
    Ok(if mime_type == "image/png" { side(16).max(side(20)) } else { 0 })
}

fn data_url(url: &Value) -> Verdict {
    let parts = text(url).strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    let (mime_type, data) = parts.ok_or("images: it is no data URL")?;
    image(mime_type, data, true).map(drop)
}

fn is_object(arguments: &Value) -> bool {
    serde_json::from_str::<Value>(text(arguments)).is_ok_and(|it| it.is_object())
}

/// DeepSeek's and Mistral's, the two strictest.
fn chat(model: &str, body: &Value) -> Verdict {
    let turns = history("chat", body);
    let calls: Vec<_> = turns.iter().flat_map(|turn| list(&turn["tool_calls"])).collect();
    let is_mistral = model.starts_with("mistral");
    ids(&calls.iter().map(|call| &call["id"]).collect::<Vec<_>>(), |id| match is_mistral {
        true => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        false => is_plain(id, 40),
    })?;
    require!(calls.iter().all(|call| is_object(&call["function"]["arguments"])), "arguments");
    require!(
        turns.last().is_some_and(|turn| turn["role"] != "assistant"),
        "order: it ends in a reply"
    );
    let images = find(&body["messages"], "image_url");
    images.iter().try_for_each(|image| data_url(&image["url"]))?;
    let mut replies = turns.iter().filter(|turn| turn["role"] == "assistant");
    if is_mistral {
        let follows = |pair: &[Value]| pair[0]["role"] == "tool" && pair[1]["role"] == "user";
        require!(!turns.windows(2).any(follows), "order: a prompt follows a result");
        require!(replies.all(|turn| turn.get("reasoning_content").is_none()), "fields: reasoning");
        require!(body.get("stream_options").is_none(), "fields: stream_options");
    } else {
        let thinks = body["thinking"]["type"] != "disabled";
        let is_forced = body["tool_choice"] == "required" || body["tool_choice"].is_object();
        require!(images.is_empty(), "images: this model takes none");
        require!(!(thinks && is_forced), "forcing: not while it thinks");
        require!(
            replies.all(|turn| turn["reasoning_content"].is_string()),
            "signatures: reasoning"
        );
    }
    Ok(())
}

fn responses(model: &str, body: &Value) -> Verdict {
    let items = history("responses", body);
    let calls: Vec<_> = items.iter().filter(|item| item["type"] == "function_call").collect();
    ids(&calls.iter().map(|call| &call["call_id"]).collect::<Vec<_>>(), |id| is_plain(id, 64))?;
    ids(&items.iter().filter_map(|item| item.get("id")).collect::<Vec<_>>(), |id| {
        is_plain(id, 64)
    })?;
    require!(calls.iter().all(|call| is_object(&call["arguments"])), "arguments");
    require!(calls.iter().all(|call| call["status"] == "completed"), "fields: a call's status");
    find(&body["input"], "image_url").into_iter().try_for_each(data_url)?;
    if let Some(name) = body["tool_choice"].get("name") {
        require!(
            list(&body["tools"]).iter().any(|it| it["name"] == *name),
            "forcing: no such tool"
        );
    }
    let asks_to_reason = body.get("reasoning").or(body.get("include")).is_some();
    require!(!(model == "gpt-4.1" && asks_to_reason), "fields: this model does not reason");

    let mut has_reasoned = false;
    for (at, item) in items.iter().enumerate() {
        if item["type"] == "reasoning" {
            let leads_on = items.get(at + 1).is_some_and(|next| next.get("id").is_some());
            require!(leads_on, "order: reasoning without its following item");
            let expected = signature("responses", model, body, at);
            require!(item["encrypted_content"] == expected, "signatures: item {at}");
            has_reasoned = true;
        } else if item.get("id").is_some() {
            require!(has_reasoned, "order: an item without its reasoning");
        } else {
            has_reasoned = false;
        }
    }
    Ok(())
}

fn messages(model: &str, body: &Value) -> Verdict {
    let turns = history("messages", body);
    let roles = ["user", "assistant"].iter().cycle();
    let alternates = turns.iter().zip(roles).all(|(turn, role)| turn["role"] == *role);
    require!(alternates && turns.len() % 2 == 1, "order: the user has the first and last turns");
    let blocks = || turns.iter().flat_map(|turn| list(&turn["content"]));
    let calls = blocks().filter(|block| block["type"] == "tool_use");
    ids(&calls.map(|call| &call["id"]).collect::<Vec<_>>(), |id| is_plain(id, 64))?;

    let sources = find(&body["messages"], "source");
    let widest = if sources.len() > 20 { 2000 } else { 8000 };
    require!(sources.len() <= 100, "images: too many");
    for source in sources {
        let side = image(text(&source["media_type"]), text(&source["data"]), true)?;
        require!(side <= widest && text(&source["data"]).len() <= 5 << 20, "images: too large");
    }
    let mut errors = blocks().filter(|block| block["is_error"] == true);
    require!(errors.all(|block| find(block, "source").is_empty()), "images: one is in an error");
    require!(find(body, "cache_control").len() <= 4, "fields: over four cache marks");

    let thinking = text(&body["thinking"]["type"]);
    let is_forced = matches!(text(&body["tool_choice"]["type"]), "any" | "tool");
    if model == "claude-haiku-4-5" {
        let budget = body["thinking"]["budget_tokens"].as_u64();
        let limit = body["max_tokens"].as_u64();
        require!(
            thinking != "adaptive" && budget < limit && limit <= Some(64_000),
            "fields: thinking"
        );
        require!(!(is_forced && thinking == "enabled"), "forcing: not while it thinks");
    } else {
        require!(matches!(thinking, "" | "adaptive"), "fields: thinking is always adaptive");
        require!(!is_forced, "forcing: not on this model");
    }
    for (at, turn) in turns.iter().enumerate() {
        for block in list(&turn["content"]).iter().filter(|block| block["type"] == "thinking") {
            let expected = signature("messages", model, body, at);
            require!(block["signature"] == expected, "signatures: turn {at}");
        }
    }
    Ok(())
}

fn gemini(model: &str, body: &Value) -> Verdict {
    let turns = history("gemini", body);
    let is_user = |turn: Option<&Value>| turn.is_some_and(|turn| turn["role"] == "user");
    require!(is_user(turns.first()) && is_user(turns.last()), "order: the user starts and ends");
    let calls = find(&body["contents"], "functionCall");
    ids(&calls.iter().filter_map(|call| call.get("id")).collect::<Vec<_>>(), |id| !id.is_empty())?;
    for blob in find(&body["contents"], "inlineData") {
        image(text(&blob["mimeType"]), text(&blob["data"]), false)?;
    }
    let choice = &body["toolConfig"]["functionCallingConfig"];
    for name in list(&choice["allowedFunctionNames"]) {
        require!(
            choice["mode"] == "ANY" && find(&body["tools"], "name").contains(&name),
            "forcing"
        );
    }
    if model.starts_with("gemini-2") {
        let results = find(&body["contents"], "functionResponse");
        require!(results.iter().all(|it| it.get("parts").is_none()), "images: one is in a result");
        require!(find(body, "thinkingLevel").is_empty(), "fields: this model takes a budget");
    }
    for (at, turn) in turns.iter().enumerate() {
        let calls = find(turn, "functionCall").len();
        let next = turns.get(at + 1).map_or(&[][..], |next| list(&next["parts"]));
        let is_answered =
            next.len() == calls && next.iter().all(|it| it.get("functionResponse").is_some());
        require!(calls == 0 || is_answered, "pairing: one part for each call of turn {at}");
        let first_call =
            list(&turn["parts"]).iter().find(|part| part.get("functionCall").is_some());
        require!(
            first_call.is_none_or(|it| it.get("thoughtSignature").is_some()),
            "signatures: none"
        );
        for signed in find(turn, "thoughtSignature") {
            let is_valid = signed == "skip_thought_signature_validator"
                || *signed == signature("gemini", model, body, at);
            require!(is_valid, "signatures: turn {at}");
        }
    }
    Ok(())
}
