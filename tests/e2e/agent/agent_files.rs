//! An agent file's model, thinking level and limits.

use super::cost::{PRICED, tireless};
use super::mock::{Mock, user};
use super::wire::says;
use crate::support::{Has, Ran, User};

fn agent(settings: &str) -> User {
    let user = user().with(&["--agent", "agent.toml"]);
    user.write("agent.toml", format!("description = 'An agent.'\n{settings}"));
    user
}

fn agreeable() -> Mock {
    Mock::answering("chat", |_| says("chat", "done").into())
}

#[test]
fn its_model_and_thinking_beat_the_config_and_lose_to_flags() {
    let (user, model) = (agent("model = 'own/agents'\nthinking = 'high'"), agreeable());
    user.configure(&format!(
        "model = 'own/configs'\nthinking = 'low'\n{}",
        model.as_provider("own")
    ));
    let sent = |flags: &[&str]| {
        Ran::of(user.command(&["-p", "go"]).args(flags)).succeeded();
        ["model", "reasoning_effort"].map(|field| model.last()[field].clone())
    };
    assert_eq!(sent(&[]), ["agents", "high"]);
    assert_eq!(sent(&["--model", "own/flags", "--thinking", "medium"]), ["flags", "medium"]);
    // It does not move a session to another model.
    assert_eq!(sent(&["-c"]), ["flags", "medium"]);
}

#[test]
fn its_limits_hold_but_cannot_raise_the_users() {
    for (limit, flags, requests) in [
        ("max_turns = 2", &[][..], 2),
        ("max_turns = 5", &["--max-turns", "1"], 1),
        ("max_cost = 2\nmax_turns = 9", &[], 2),
        ("max_cost = 5.5", &["--max-cost", "1"], 1),
    ] {
        let (user, model) = (agent(&format!("model = 'own'\n{limit}")), tireless());
        user.configure(&(model.as_provider("own") + PRICED));
        Ran::of(user.command(&["-p", "go"]).args(flags)).failed(1);
        assert_eq!(model.count(), requests, "{limit}");
    }
}

#[test]
fn it_cannot_name_an_address_a_command_or_a_script() {
    let model = agreeable();
    let url = model.server.url("/v1");
    for (settings, code, cause) in [
        (format!("model = 'm'\nbase_url = {url:?}"), 1, "unknown field `base_url`"),
        (model.as_provider("own"), 1, "unknown field `providers`"),
        ("key_command = 'true'".into(), 1, "unknown field `key_command`"),
        (format!("model = {url:?}"), 2, "is not known"),
        ("model = 'script:turns.json'".into(), 2, "cannot name a script"),
    ] {
        let user = agent(&settings);
        user.write("turns.json", r#"[{ "text": "scripted" }]"#);
        user.run(&["-p", "go"]).failed(code).has(cause);
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn it_cannot_draw_the_users_key_to_another_provider() {
    let (user, model) = (agent("model = 'own/m'"), agreeable());
    user.configure(&model.as_provider("own"));
    Ran::of(user.command(&["-p", "go"]).env("MORTISE_API_KEY", "for-another")).succeeded();
    assert!(!model.server.requests()[0].headers.contains_key("authorization"));
}

#[test]
fn its_limits_are_reported_as_its_own_and_the_advice_keeps_them() {
    let model = tireless();
    for (settings, flags, said) in [
        (
            "max_cost = 1",
            &[][..],
            "raise max_cost in agent.toml, or go on with -c and the same flags",
        ),
        (
            "max_cost = 5",
            &["--max-cost", "1"],
            "raise --max-cost, or go on with -c and the same flags",
        ),
        ("max_turns = 1", &[], "the limit on turns is max_turns in agent.toml"),
        ("max_cost = 1", &["--model", "own/unpriced"], "max_cost in agent.toml cannot be kept"),
    ] {
        let user = agent(&format!("model = 'own'\n{settings}"));
        user.configure(&(model.as_provider("own") + PRICED));
        Ran::of(user.command(&["-p", "go"]).args(flags)).stderr.has(said);
    }
}
