//! What Mortise knows of models without being told.

use serde_json::{Value, json};

use super::mock::{Mock, lines, messages, user};
use super::wire::{measured, says};
use crate::support::{Has, Ran};

fn agreeable(api: &'static str) -> Mock {
    Mock::answering(api, move |_| says(api, "done").into())
}

#[test]
fn a_model_is_known_by_its_id_at_any_address() {
    let (user, model) = (user(), agreeable("messages"));
    for (id, form) in [
        ("claude-opus-5-5", "adaptive"),
        ("anthropic/claude-opus-5.5", "adaptive"),
        ("global.anthropic.claude-sonnet-4-6", "adaptive"),
        ("claude-opus-9-20290101", "adaptive"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "enabled"),
        ("claude-opus-4-1@20250805", "enabled"),
    ] {
        model.run(&user, &["-p", "go", "--model", id, "--thinking", "high"]).succeeded();
        assert_eq!(model.last()["thinking"]["type"], form, "{id}");
        assert_eq!(model.last()["model"], id);
    }
}

#[test]
fn an_older_or_dated_id_gets_the_thinking_of_its_time() {
    let (user, model) = (user(), agreeable("messages"));
    user.configure(&model.as_provider("anthropic"));
    for (id, form) in [
        ("claude-sonnet-4-5-20250929", json!("enabled")),
        ("claude-sonnet-4-20250514", json!("enabled")),
        ("claude-3-7-sonnet-latest", json!("enabled")),
        ("claude-3-5-haiku-20241022", Value::Null),
    ] {
        user.run(&["-p", "go", "--model", &format!("anthropic/{id}"), "--thinking", "high"])
            .succeeded();
        assert_eq!(model.last()["thinking"]["type"], form, "{id}");
    }
}

#[test]
fn a_makers_price_holds_behind_a_gateway_but_not_on_a_local_server() {
    let user = user();
    let model = Mock::answering("chat", |_| measured(says("chat", "done"), 1000).into());
    user.configure(&(model.as_provider("gateway") + &model.as_provider("vllm")));
    let cost = |name: &str| {
        let events = lines(&user.run(&["--mode", "json", "go", "--model", name]).succeeded());
        messages(&events, "assistant")[0]["usage"]["cost"]["total"].clone()
    };
    assert_eq!(cost("gateway/gpt-4o-2024-11-20"), 0.0026);
    assert_eq!(model.last()["max_tokens"], Value::Null);
    assert_eq!(cost("vllm/gpt-4o"), Value::Null);
}

#[test]
fn each_hosted_preset_starts_with_its_key_alone_and_has_a_known_default() {
    for (provider, api, header, path) in [
        ("xai", "responses", "authorization", "/v1/responses"),
        ("kimi", "chat", "authorization", "/v1/chat/completions"),
        ("kimi-coding", "chat", "authorization", "/v1/chat/completions"),
        ("zai", "chat", "authorization", "/v1/chat/completions"),
        ("zai-coding", "chat", "authorization", "/v1/chat/completions"),
        ("together", "chat", "authorization", "/v1/chat/completions"),
        ("fireworks", "chat", "authorization", "/v1/chat/completions"),
        ("cerebras", "chat", "authorization", "/v1/chat/completions"),
        ("azure", "responses", "api-key", "/v1/responses"),
        ("bedrock", "messages", "authorization", "/v1/messages"),
        ("vertex", "gemini", "x-goog-api-key", "/v1/models/gemini-"),
    ] {
        let (user, model) = (user(), agreeable(api));
        user.run(&["models"]).succeeded().has(&format!("\n{provider}/"));
        user.configure(&(model.as_provider(provider) + "key_env = 'KEY'"));
        Ran::of(user.command(&["-p", "go"]).env("KEY", "its-key")).succeeded();
        let request = &model.server.requests()[0];
        request.headers[header].has("its-key");
        request.path.has(path);
    }
}

#[test]
fn a_part_of_an_address_is_asked_for_and_cannot_change_the_domain() {
    let user = user();
    for name in ["", "127.0.0.1:1/"] {
        let mut command = user.command(&["doctor", "--offline", "--model", "azure"]);
        command.env("AZURE_OPENAI_API_KEY", "k").env("AZURE_RESOURCE_NAME", name);
        Ran::of(&mut command).stdout.has("set AZURE_RESOURCE_NAME to a name");
    }
}

#[test]
fn a_config_from_before_a_preset_of_its_name_works_as_it_did() {
    let (user, model) = (user(), agreeable("chat"));
    let url = model.server.url("/v1");
    user.configure(&format!("[providers.azure]\nbase_url = {url:?}\nkey_env = 'KEY'"));
    Ran::of(user.command(&["-p", "go", "--model", "azure/gpt-4o"]).env("KEY", "k")).succeeded();
    assert_eq!(model.server.requests()[0].headers["authorization"], "Bearer k");

    user.configure(&format!("base_url = {url:?}\nmodel = 'm'"));
    user.run(&["-p", "go", "--model", "bedrock/big"]).succeeded();
    assert_eq!(model.last()["model"], "bedrock/big");
}

#[test]
fn an_id_alone_still_finds_its_first_provider() {
    for (id, provider) in [("gpt-5.5", "openai"), ("moonshotai/kimi-k2.7-code", "openrouter")] {
        user().run(&["-p", "go", "--model", id]).failed(2).has(&format!("`{provider}/{id}` needs"));
    }
}

#[test]
fn the_list_of_models_is_short_until_it_is_searched() {
    let user = user();
    let brief = user.run(&["models"]);
    brief.stderr.has("mortise models WORD");
    assert!(brief.succeeded().lines().count() < 25);
    user.run(&["models", "OpenRouter", "haiku"])
        .succeeded()
        .has("openrouter/anthropic/claude-haiku-4.5")
        .lacks("opus");
    Ran::of(user.command(&["models"]).env("XAI_API_KEY", "k")).succeeded().has("xai/grok-4.3");
    assert!(user.run(&["models", "--all"]).succeeded().lines().count() > 500);
    user.run(&["models", "no-such"]).failed(1).has("PROVIDER/ID");
}
