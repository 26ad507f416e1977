//! A first start with no model. Every address is that of a server which the test started.

use serde_json::json;

use super::support::{READY, Tmux};
use crate::support::model::{ModelServer, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, User};

fn start(user: &User) -> Tmux<'_> {
    let tmux = Tmux::run(user, &[BINARY, "hello"]);
    tmux.wait("Provider [anthropic]:");
    tmux
}

fn answer(tmux: &Tmux<'_>, question: &str, text: &str) {
    tmux.wait(question);
    tmux.send(text);
}

fn starts_unasked(user: &User) {
    let tmux = Tmux::run(user, &[BINARY, "hello"]);
    tmux.settle("Hi there.").has(READY).lacks("Provider");
}

#[test]
fn a_provider_and_its_key_are_asked_for_once() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("Hi there."); 3]));
    let url = model.0.url("/v1");
    user.configure(&format!("[providers.groq]\nbase_url = {url:?}\nkey_env = 'GROQ_API_KEY'"));
    let tmux = start(&user);
    tmux.send("nobody");
    answer(&tmux, "a name from the list", "groq");
    answer(&tmux, "API key (not shown):", "gsk-typed-key");
    tmux.settle("Hi there.").lacks("gsk-typed-key");
    starts_unasked(&user);
    let keys: Vec<_> =
        model.0.requests().iter().map(|it| it.headers["authorization"].clone()).collect();
    assert_eq!(keys, ["Bearer gsk-typed-key"; 3]);
}

#[test]
fn a_mistyped_key_is_asked_for_again() {
    let server = Server::start(|request, socket| match request.headers["authorization"].as_str() {
        "Bearer gsk-right" => respond(socket, 200, &[], says("Hi there.")),
        _ => respond(socket, 401, &[], "Invalid API Key"),
    });
    let user = User::new();
    let url = server.url("/v1");
    user.configure(&format!("[providers.groq]\nbase_url = {url:?}\nkey_env = 'GROQ_API_KEY'"));
    let tmux = start(&user);
    tmux.send("groq");
    answer(&tmux, "API key (not shown):", "gsk-wrong");
    tmux.wait_for(|screen| screen.matches("API key (not shown):").count() == 2);
    assert_eq!(user.run(&["secret", "list"]).succeeded(), "");
    answer(&tmux, "Invalid API Key", "gsk-right");
    tmux.settle("Hi there.");
}

#[test]
fn a_local_server_offers_its_models_and_the_config_keeps_the_users_text() {
    let server = Server::forgetful(|request, socket| match request.path.as_str() {
        "/v1/models" => {
            let models = json!([{ "id": "small" }, { "id": "big", "max_model_len": 32_768 }]);
            respond(socket, 200, &[], json!({ "data": models }).to_string());
        }
        "/v1/chat/completions" => respond(socket, 200, &[], says("Hi there.")),
        _ => respond(socket, 404, &[], "nothing is here"),
    });
    let user = User::new();
    let own = "# Mine.\n[requests]\nretries = 1\n";
    user.configure(own);
    let tmux = start(&user);
    tmux.send("vllm");
    answer(&tmux, "Address [", &server.url("/wrong"));
    answer(&tmux, "nothing is here", "vllm");
    tmux.wait_for(|screen| screen.matches("Address [").count() == 2);
    tmux.send(&format!("127.0.0.1:{}", server.port));
    answer(&tmux, "Model [small]:", "2");
    tmux.settle("Hi there.").has("vllm/big");
    user.read(user.mortise_home.join("config.toml")).has(own);
    starts_unasked(&user);
}

#[test]
fn ctrl_c_at_the_key_stores_nothing_and_restores_the_terminal() {
    let user = User::new();
    let tmux = start(&user);
    tmux.send("2");
    tmux.wait("API key (not shown):");
    tmux.write("half").press(&["C-c"]);
    tmux.wait("exit 130, restored");
    assert_eq!(user.run(&["secret", "list"]).succeeded(), "");
}
