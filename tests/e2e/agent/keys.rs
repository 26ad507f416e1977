//! Keys that come from a command, or that the user stored.

use mortise::{Message, Setup};
use serde_json::json;

use super::conversation::{open, prompt};
use super::mock::{Mock, refusal, user};
use super::wire::{reads, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

fn keys_sent(model: &Mock) -> Vec<String> {
    let requests = model.server.requests().into_iter();
    requests
        .map(|mut request| request.headers.remove("authorization").unwrap_or_default())
        .collect()
}

fn store(user: &User, arguments: &[&str], value: &str) {
    Ran::fed(user.command(&["secret", "set"]).args(arguments), format!("{value}\n")).succeeded();
}

fn with_command(model: &Mock, command: &str) -> User {
    let user = user();
    user.configure(&format!(
        "{}default_model = 'm'\nkey_command = {command:?}",
        model.as_provider("own")
    ));
    user
}

#[test]
fn a_commands_key_is_fetched_once_and_again_when_it_expires() {
    let replies = [
        reads("chat", "a.txt").into(),
        reads("chat", "b.txt").into(),
        refusal(401, "expired"),
        says("chat", "done").into(),
    ];
    let model = Mock::new("chat", replies);
    let user = with_command(&model, "echo >>runs; echo key-$(wc -l <runs); echo a second line");
    user.run(&["-p", "go"]).succeeded();
    assert_eq!(keys_sent(&model), ["Bearer key-1", "Bearer key-1", "Bearer key-1", "Bearer key-2"]);
    assert!(user.mortise_home.join("runs").exists() && !user.path("runs").exists());
}

#[test]
fn a_command_that_gives_no_key_says_why_and_nothing_is_sent() {
    let model = Mock::new("chat", [says("chat", "done")]);
    for (command, cause) in [
        ("echo half-a-key; echo the vault is locked >&2; exit 3", "the vault is locked"),
        ("true", "printed nothing"),
        ("yes", "far more than a key"),
        ("echo not signed in", "a character that no key has"),
    ] {
        let error = with_command(&model, command).run(&["-p", "go"]).failed(1);
        error.has("key_command").has(cause).lacks("half-a-key");
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn a_commands_key_is_blanked_in_an_error() {
    let model = Mock::new("chat", [refusal(401, "long-secret-key is wrong")]);
    with_command(&model, "echo long-secret-key")
        .run(&["-p", "go"])
        .failed(1)
        .has("[the key] is wrong");
}

#[test]
fn a_stored_key_serves_its_provider_unless_the_variable_is_set() {
    let (user, model) = (user(), Mock::answering("chat", |_| says("chat", "done").into()));
    user.configure(&(model.as_provider("groq") + "key_env = 'GROQ_API_KEY'"));
    for name in ["GROQ_API_KEY", "groq"] {
        store(&user, &[name], name);
        user.run(&["-p", "go"]).succeeded();
    }
    Ran::of(user.command(&["-p", "go"]).env("GROQ_API_KEY", "set")).succeeded();
    assert_eq!(keys_sent(&model), ["Bearer GROQ_API_KEY", "Bearer groq", "Bearer set"]);

    assert_eq!(user.run(&["secret", "list"]).succeeded(), "GROQ_API_KEY\n");
    user.run(&["secret", "remove", "groq"]).succeeded();
    user.run(&["-p", "go", "--model", "groq"]).failed(2).has("mortise secret set GROQ_API_KEY");
}

#[test]
fn a_stored_key_does_not_follow_its_provider_to_another_address() {
    let (user, model) = (user(), Mock::answering("chat", |_| says("chat", "done").into()));
    store(&user, &["groq"], "stored");
    user.configure(&model.as_provider("groq"));
    user.run(&["-p", "go", "--model", "groq"]).succeeded();
    model.run(&user, &["-p", "go", "--model", "groq/m"]).succeeded();
    assert_eq!(keys_sent(&model), ["", ""]);
}

#[test]
fn no_grant_gives_a_plugin_the_models_key() {
    let server = Server::start(|_, socket| respond(socket, 200, &[], "ok"));
    let user = User::with_probe(&["secret:TOKEN@127.0.0.1", "net:127.0.0.1"]);
    user.configure("providers.own.key_env = 'TOKEN'");
    let request = json!({ "url": server.url("/"), "headers": { "x-key": "{{secret:TOKEN}}" } });
    store(&user, &["TOKEN"], "the-models");
    user.call("request", request.clone()).error();
    user.call("read", json!({ "path": user.mortise_home.join("keys.json") }))
        .error()
        .lacks("the-models");
    assert!(server.requests().is_empty());

    store(&user, &["TOKEN", "--for-plugins"], "the-plugins");
    user.call("request", request).ok();
    assert_eq!(server.requests()[0].headers["x-key"], "the-plugins");
}

#[test]
fn a_key_stored_under_a_providers_name_never_becomes_a_plugins_secret() {
    let user = user();
    let model = Mock::answering("chat", |_| says("chat", "done").into());
    user.configure(&model.as_provider("groq"));
    let set = |name| Ran::fed(&mut user.command(&["secret", "set", name]), "typed");
    for (name, stored) in [
        ("groq", "groq"),
        ("gemini", "GEMINI_API_KEY"),
        ("OpenAI", "OPENAI_API_KEY"),
        ("vllm", "vllm"),
    ] {
        set(name).stderr.has(&format!("the model's key {stored},"));
    }
    set("GROQ_API_KEY").failed(2).has("mortise secret set groq");
    user.run(&["-p", "go", "--model", "groq"]).succeeded();
    assert_eq!(keys_sent(&model), ["Bearer typed"]);
}

#[test]
fn a_401_says_when_no_key_was_sent() {
    let user = user();
    let model = Mock::answering("chat", |_| refusal(401, "Unauthorized"));
    user.configure(&model.as_provider("groq"));
    let ask = || user.run(&["-p", "go", "--model", "groq"]).failed(1);
    ask().has("no key was sent; run `mortise secret set groq`");
    model.run(&user, &["-p", "go"]).failed(1).has("no key was sent").has("MORTISE_API_KEY");
    store(&user, &["groq"], "wrong");
    ask().has("check the API key").lacks("no key was sent");
}

#[tokio::test]
async fn a_refused_key_is_replaced_with_no_restart() {
    let user = user();
    let refused = refusal(401, "Incorrect API key provided");
    let model = Mock::new("chat", [refused.clone(), refused, says("chat", "done").into()]);
    store(&user, &["MORTISE_API_KEY"], "mistyped");
    let (mut conversation, _) = open(&user, &model, Setup::default(), |_, _| {}).await;
    let error = conversation.prompt(Message::user("go")).await.unwrap_err();
    error.to_string().has("`mortise secret set MORTISE_API_KEY` replaces it");
    store(&user, &["MORTISE_API_KEY"], "right");
    prompt(&mut conversation, "again").await;
    assert_eq!(keys_sent(&model), ["Bearer mistyped", "Bearer mistyped", "Bearer right"]);
}

#[test]
fn a_401_names_the_provider_and_where_its_key_came_from() {
    let model = Mock::answering("chat", |_| refusal(401, "invalid x-api-key"));
    let go = ["-p", "go", "--model", "own/m"];
    let error = with_command(&model, "echo key").run(&go).failed(1);
    error.has("key for `own`: it came from the key_command");

    let user = user();
    user.configure(&(model.as_provider("own") + "key_env = 'OWN_KEY'"));
    store(&user, &["own"], "stored");
    user.run(&go).failed(1).has("key for `own`: it is the stored one").has("secret set OWN_KEY");
    for name in ["OWN_KEY", "MORTISE_API_KEY"] {
        let error = Ran::of(user.command(&go).env(name, "set")).failed(1);
        error.has(&format!("key for `own`: it came from the variable {name},"));
    }
}
