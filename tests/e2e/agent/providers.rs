//! Presets, the user's own providers, and where keys go.

use serde_json::json;

use super::mock::{Mock, messages, user};
use super::wire::{made_up, measured, says};
use crate::support::{Has, Ran};

fn headers(model: &Mock) -> String {
    format!("{:?}", model.server.requests().last().unwrap().headers)
}

#[test]
fn with_no_model_the_message_says_how_to_set_one() {
    let user = user();
    user.run(&["-p", "go"])
        .failed(2)
        .has("ANTHROPIC_API_KEY")
        .has("GEMINI_API_KEY")
        .has("ollama/ID");
    user.run(&["-p", "go", "--model", "gpt-4o"])
        .failed(2)
        .has("`openai/gpt-4o` needs a key: set OPENAI_API_KEY");
    user.run(&["-p", "go", "--model", "opnai/x"])
        .failed(2)
        .has("mistral, ollama, openai, openrouter");
    assert!(!user.mortise_home.join("sessions").exists());
}

#[test]
fn one_key_is_enough_to_start() {
    for (provider, api, variable, default) in [
        ("anthropic", "messages", "ANTHROPIC_API_KEY", "claude-"),
        ("openai", "responses", "OPENAI_API_KEY", "gpt-"),
        ("groq", "chat", "GROQ_API_KEY", "openai/gpt-oss"),
    ] {
        let (user, model) = (user(), Mock::new(api, [says(api, "done")]));
        user.configure(&format!("{}key_env = '{variable}'", model.as_provider(provider)));
        Ran::of(
            user.command(&["-p", "go"]).env(variable, "its-key").env("MORTISE_API_KEY", "stray"),
        )
        .succeeded();
        headers(&model).has("its-key").lacks("stray");
        model.last()["model"].to_string().has(default);
    }
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    let (user, model) = (user(), Mock::answering("chat", |_| says("chat", "done").into()));
    let keys = [("OPENAI_API_KEY", "openai-key"), ("GROQ_API_KEY", "groq-key")];
    Ran::of(model.command(&user, &["-p", "go", "--model", "openai/gpt-4o"]).envs(keys)).succeeded();
    headers(&model).lacks("-key");
    assert_eq!(model.last()["model"], "openai/gpt-4o");

    user.configure(&model.as_provider("openai"));
    Ran::of(user.command(&["-p", "go", "--model", "openai/gpt-4o"]).envs(keys)).succeeded();
    headers(&model).lacks("-key");
}

#[test]
fn the_key_for_a_base_url_does_not_follow_a_session_or_a_flag_elsewhere() {
    let [home, other] = [(); 2].map(|()| Mock::answering("chat", |_| says("chat", "done").into()));
    let user = user();
    user.configure(&format!(
        "model = 'm'\nbase_url = {:?}\n{}",
        home.server.url("/v1"),
        other.as_provider("other")
    ));
    let run = |arguments: &[&str]| {
        Ran::of(user.command(arguments).env("MORTISE_API_KEY", "home-key")).succeeded()
    };
    run(&["-p", "go"]);
    headers(&home).has("home-key");
    run(&["-p", "go", "--model", "other/m"]);
    headers(&other).lacks("home-key");
    run(&["-p", "go", "-c"]);
    headers(&other).lacks("home-key");
    assert_eq!((home.count(), other.count()), (1, 2));
}

#[test]
fn a_session_does_not_move_to_another_provider_unasked() {
    let [local, hosted] =
        [(); 2].map(|()| Mock::answering("chat", |_| says("chat", "done").into()));
    let user = user();
    user.configure(&(hosted.as_provider("hosted") + "key_env = 'KEY'\ndefault_model = 'm'"));
    local.run(&user, &["-p", "private"]).succeeded();
    let go_on =
        |flags: &[&str]| Ran::of(user.command(&["-p", "more", "-c"]).args(flags).env("KEY", "k"));
    go_on(&[]).failed(2).has("held with `custom/test`").has("--base-url");
    assert_eq!(hosted.count(), 0);
    go_on(&["--model", "hosted"]).succeeded();
}

#[test]
fn a_provider_of_ones_own_has_headers_and_prices() {
    let (user, model) =
        (user(), Mock::new("messages", [made_up("messages"), says("messages", "done")]));
    let settings = "key_env = 'OWN_KEY'\nkey_header = 'authorization'\nheaders.anthropic-version = '2026-10-21'\n\
                    default_model = 'm'\nmodels.m.price = { input = 2, output = 10, cache_read = 0.5 }";
    user.configure(&(model.as_provider("own") + settings));
    let ran = Ran::of(user.command(&["--mode", "json", "go"]).env("OWN_KEY", "k")).succeeded();
    headers(&model).has("Bearer k").has("2026-10-21").lacks("x-api-key");
    let events = super::mock::lines(&ran);
    assert_eq!(messages(&events, "assistant")[0]["usage"]["cost"], json!({ "total": 0.00115 }));
    user.run(&["models"])
        .succeeded()
        .has("own/m")
        .has("2 / 10")
        .has("OWN_KEY")
        .has("anthropic/claude-");
}

#[test]
fn a_long_prompt_is_charged_at_the_long_price() {
    let (user, model) = (user(), Mock::new("chat", [measured(says("chat", "done"), 2000)]));
    let prices = "models.m.price = { input = 1, output = 0 }\nmodels.m.long_price = { above = 1000, input = 3, output = 0 }";
    user.configure(&(model.as_provider("own") + prices));
    let events =
        super::mock::lines(&user.run(&["--mode", "json", "go", "--model", "m"]).succeeded());
    assert_eq!(messages(&events, "assistant")[0]["usage"]["cost"]["total"], 0.006);
}

#[test]
fn a_misspelt_setting_is_named() {
    let user = user();
    user.configure("[providers.own]\nbase_ulr = 'x'");
    user.run(&["-p", "go"]).failed(1).has("line 2").has("base_ulr");
    user.configure("[providers.own]\napi = 'chat'");
    user.run(&["-p", "go", "--model", "own/m"]).failed(2).has("own/m").has("base URL");
}
