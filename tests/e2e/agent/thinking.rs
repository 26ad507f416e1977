//! Asking for thinking, and sending it back only where it is valid.

use serde_json::{Value, json};

use super::mock::{APIS, Mock, QUICK_RETRIES, list, user};
use super::wire::{self, chat, made_up, piece, says};
use crate::support::Has;

/// The request that follows `stream`.
fn replayed(api: &'static str, stream: String) -> Value {
    let model = Mock::new(api, [stream, says(api, "done")]);
    model.run(&user(), &["-p", "go"]).succeeded();
    model.body(1)
}

fn read() -> Value {
    piece(0.into(), "a".into(), "read", r#"{"path":"a.txt"}"#.into())
}

#[test]
fn reasoning_text_goes_back_in_the_field_that_it_came_in() {
    assert_eq!(replayed("chat", made_up("chat"))["messages"][2]["reasoning_content"], "Hmm…");
    let both = json!({ "reasoning_content": "", "reasoning": "once", "reasoning_text": "once" });
    let reply = &replayed("chat", chat(&[both, read()], "tool_calls"))["messages"][2];
    assert_eq!((&reply["reasoning"], reply.get("reasoning_content")), (&json!("once"), None));
}

#[test]
fn deepseek_gets_the_field_on_every_reply_and_mistral_on_none() {
    for (provider, expected) in
        [("deepseek", json!(["Hmm…", ""])), ("mistral", json!([null, null]))]
    {
        let model =
            Mock::new("chat", [made_up("chat"), chat(&[read()], "stop"), says("chat", "done")]);
        let user = user();
        user.configure(&model.as_provider(provider));
        user.run(&["-p", "go", "--model", provider]).succeeded();
        let sent = &model.last()["messages"];
        assert_eq!(json!([sent[2]["reasoning_content"], sent[5]["reasoning_content"]]), expected);
    }
}

#[test]
fn anthropics_blocks_go_back_unchanged_and_in_order() {
    let blocks = [
        json!({ "type": "thinking", "thinking": " spaced \n", "signature": "one" }),
        json!({ "type": "redacted_thinking", "data": "two" }),
        json!({ "type": "text", "text": "Looking." }),
        json!({ "type": "thinking", "thinking": "", "signature": "three" }),
        json!({ "type": "tool_use", "id": "a", "name": "ls", "input": {} }),
    ];
    let (user, model) = (
        user(),
        Mock::new(
            "messages",
            [wire::messages(&blocks, "tool_use"), says("messages", "1"), says("messages", "2")],
        ),
    );
    model.run(&user, &["-p", "go"]).succeeded();
    model.run(&user, &["-p", "again", "-c"]).succeeded();
    for request in [1, 2] {
        assert_eq!(list(&model.body(request)["messages"][1]["content"]), blocks);
    }
}

#[test]
fn thinking_goes_only_to_its_origin_and_only_if_signed() {
    replayed("messages", made_up("messages").replace("SIGNED", "")).to_string().lacks("Hmm");
    for from in APIS {
        let user = user();
        Mock::new(from, [made_up(from), says(from, "done")])
            .run(&user, &["-p", "go", "--session", "s.jsonl"])
            .succeeded();
        for to in APIS {
            let model = Mock::new(to, [says(to, "done")]);
            let id = if to == from { "other" } else { "test" };
            model.run(&user, &["-p", "again", "--fork", "s.jsonl", "--model", id]).succeeded();
            model
                .last()
                .to_string()
                .has("It costs 5 €")
                .has("alpha")
                .lacks("Hmm")
                .lacks("SIGNED")
                .lacks("fc_a");
        }
    }
}

#[test]
fn thinking_from_before_a_change_is_not_sent() {
    for api in ["messages", "responses", "gemini"] {
        let user = user();
        let replies = [
            says(api, "1"),
            made_up(api),
            says(api, "summary"),
            made_up(api).replace("SIGNED", "FRESH"),
            says(api, "2"),
            says(api, "3"),
        ];
        let model = Mock::new(api, replies);
        model.run(&user, &["-p", &"long ".repeat(2000)]).succeeded();
        model.run(&user, &["-p", "go", "-c", "--max-turns", "1"]).failed(1);
        model.run(&user, &["-p", "/compact", "-c"]).succeeded();
        model.run(&user, &["-p", "again", "-c"]).succeeded();
        model.last().to_string().has("FRESH").lacks("SIGNED");
        assert_eq!(model.last().to_string().matches("It costs").count(), 2, "{api}");
        model.run(&user, &["-p", "again", "-c", "--context", "a=new system prompt"]).succeeded();
        model.last().to_string().lacks("FRESH");
    }
}

#[test]
fn gemini_gets_one_content_with_each_signature_on_its_part() {
    let call =
        |id: &str| json!({ "id": id, "name": "read", "args": { "path": format!("{id}.txt") } });
    let parts = json!([
        { "text": "It costs 5 € 🙂" },
        { "functionCall": call("a"), "thoughtSignature": "SIGNED" },
        { "functionCall": call("b") },
    ]);
    assert_eq!(
        replayed("gemini", made_up("gemini"))["contents"][1],
        json!({ "role": "model", "parts": parts })
    );

    let parts = json!([{ "text": "a" }, { "text": "", "thoughtSignature": "S" }, { "text": "b" }, { "functionCall": { "name": "ls", "args": {} } }]);
    assert_eq!(
        replayed("gemini", wire::gemini(parts.clone(), "STOP"))["contents"][1]["parts"],
        parts
    );

    let (user, gemini) = (user(), Mock::new("gemini", [says("gemini", "done")]));
    Mock::new("chat", [made_up("chat"), says("chat", "done")])
        .run(&user, &["-p", "go"])
        .succeeded();
    gemini.run(&user, &["-p", "again", "-c"]).succeeded();
    assert_eq!(
        gemini.last()["contents"][1]["parts"][1]["thoughtSignature"],
        "skip_thought_signature_validator"
    );
}

#[test]
fn opaque_fields_over_chat_go_back_as_they_came() {
    let (mut call, extra) = (read(), json!({ "google": { "thought_signature": "S" } }));
    call["tool_calls"][0]["extra_content"] = extra.clone();
    let detail = |text: &str, signature: &str| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let sealed = json!({ "type": "reasoning.encrypted", "index": 0, "data": "D" });
    let deltas = [json!([detail("a", "")]), json!([detail("b", "S"), sealed])]
        .map(|list| json!({ "reasoning_details": list }));
    let reply =
        &replayed("chat", chat(&[&deltas[..], &[call]].concat(), "tool_calls"))["messages"][2];
    assert_eq!(reply["tool_calls"][0]["extra_content"], extra);
    assert_eq!(reply["reasoning_details"], json!([detail("ab", "S"), sealed]));
}

#[test]
fn a_reasoning_item_goes_back_whole() {
    let body = replayed("responses", made_up("responses"));
    assert_eq!(
        (&body["store"], &body["include"]),
        (&json!(false), &json!(["reasoning.encrypted_content"]))
    );
    let summary = json!([{ "type": "summary_text", "text": "Hmm…" }]);
    let input = &body["input"];
    assert_eq!(
        input[1],
        json!({ "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "SIGNED" })
    );
    assert_eq!(
        json!([input[2]["id"], input[2]["phase"], input[3]["id"]]),
        json!(["msg_1", "commentary", "fc_a"])
    );
}

#[test]
fn reasoning_and_item_ids_go_together_or_not_at_all() {
    let bare = made_up("responses").replace(r#","encrypted_content":"SIGNED""#, "");
    replayed("responses", bare).to_string().has(r#""call_id":"a""#).lacks("rs_1").lacks("fc_a");

    let alone =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "S" });
    let cut = wire::responses(&[alone]).replace("completed", "incomplete");
    let (user, model) = (user(), Mock::new("responses", [cut, says("responses", "done")]));
    model.run(&user, &["-p", "go"]).failed(1);
    model.run(&user, &["-p", "again", "-c"]).succeeded();
    model.last().to_string().lacks("rs_1");
}

#[test]
fn a_level_is_put_in_each_providers_terms() {
    let gemini = "/generationConfig/thinkingConfig";
    for (api, name, level, at, expected) in [
        ("chat", "groq", "max", "/reasoning_effort", json!("high")),
        ("chat", "openrouter/x", "off", "/reasoning/effort", json!("none")),
        ("chat", "deepseek", "low", "/reasoning_effort", json!("high")),
        ("chat", "deepseek", "off", "/thinking/type", json!("disabled")),
        (
            "responses",
            "openai",
            "Medium",
            "/reasoning",
            json!({ "effort": "medium", "summary": "auto" }),
        ),
        ("responses", "openai", "off", "/reasoning/effort", json!("low")),
        ("responses", "openai/gpt-4o", "high", "/reasoning", Value::Null),
        ("messages", "anthropic", "xhigh", "/output_config/effort", json!("xhigh")),
        ("messages", "anthropic/claude-haiku-4-5", "low", "/thinking/budget_tokens", json!(2048)),
        ("messages", "anthropic/claude-haiku-4-5", "off", "/thinking/type", json!("disabled")),
        (
            "gemini",
            "google",
            "high",
            gemini,
            json!({ "includeThoughts": true, "thinkingLevel": "HIGH" }),
        ),
        (
            "gemini",
            "google/gemini-4-hydrogen",
            "xhigh",
            "/generationConfig/thinkingConfig/thinkingLevel",
            json!("XHIGH"),
        ),
        ("gemini", "google/gemini-2.5-flash", "off", gemini, json!({ "thinkingBudget": 0 })),
    ] {
        let (user, model) = (user(), Mock::new(api, [says(api, "done")]));
        user.configure(
            &(QUICK_RETRIES.to_owned() + &model.as_provider(name.split('/').next().unwrap())),
        );
        user.run(&["-p", "go", "--model", name, "--thinking", level]).succeeded();
        assert_eq!(model.last().pointer(at).unwrap_or(&Value::Null), &expected, "{name} {level}");
    }
}

#[test]
fn a_server_with_only_a_switch_for_thinking_gets_no_effort() {
    for (style, level, field, expected) in [
        ("switch", "low", "thinking", json!({ "type": "enabled" })),
        ("switch", "off", "thinking", json!({ "type": "disabled" })),
        ("together", "low", "reasoning", json!({ "enabled": true })),
    ] {
        let (user, model) = (user(), Mock::new("chat", [says("chat", "done")]));
        user.configure(&format!("{}thinking_style = '{style}'", model.as_provider("own")));
        user.run(&["-p", "go", "--model", "own/m", "--thinking", level]).succeeded();
        assert_eq!((&model.last()[field], model.last().get("reasoning_effort")), (&expected, None));
    }
}

#[test]
fn summaries_are_asked_for_with_no_level_set() {
    let thinks = "{ thinks_by_default = true, thinking_style = 'effort' }";
    let gemini = "/generationConfig/thinkingConfig";
    for (api, facts, at, expected) in [
        ("messages", thinks, "/thinking", json!({ "type": "adaptive", "display": "summarized" })),
        // Asking would turn thinking on.
        ("messages", "{}", "/thinking", Value::Null),
        ("responses", "{}", "/reasoning", json!({ "summary": "auto" })),
        ("responses", "{ thinking_levels = [] }", "/reasoning", Value::Null),
        ("gemini", "{}", gemini, json!({ "includeThoughts": true })),
        ("gemini", "{ thinking_levels = [] }", gemini, Value::Null),
    ] {
        let (user, model) = (user(), Mock::new(api, [says(api, "done")]));
        user.configure(&format!("{}models.m = {facts}", model.as_provider("own")));
        user.run(&["-p", "go", "--model", "own/m"]).succeeded();
        assert_eq!(model.last().pointer(at).unwrap_or(&Value::Null), &expected, "{api} {facts}");
    }
}

#[test]
fn responses_calls_go_back_completed() {
    assert_eq!(replayed("responses", made_up("responses"))["input"][3]["status"], "completed");
}

#[test]
fn mistrals_thinking_goes_back_within_the_content() {
    let thinking =
        |text: &str| json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
    let deltas = [json!([thinking("Hm")]), json!([thinking("m")]), json!("Looking.")];
    let deltas = deltas.map(|content| json!({ "content": content }));
    let stream = chat(&[&deltas[..], &[read()]].concat(), "tool_calls");
    let (user, model) = (user(), Mock::new("chat", [stream, says("chat", "done")]));
    user.configure(&model.as_provider("mistral"));
    user.run(&["-p", "go", "--model", "mistral"]).succeeded();
    let said = json!({ "type": "text", "text": "Looking." });
    assert_eq!(model.last()["messages"][2]["content"], json!([thinking("Hmm"), said]));
}
