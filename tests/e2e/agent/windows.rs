//! Learning the context window from a server that the user runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::mock::{Mock, lines, of_type, user};
use super::wire::{measured, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

struct Local {
    server: Server,
    paths: Arc<Mutex<Vec<String>>>,
}

/// `describe` has the JSON for a path. Each reply counts `tokens` in its prompt.
fn local(tokens: u64, describe: impl Fn(&str) -> Option<Value> + Send + Sync + 'static) -> Local {
    let paths = Arc::<Mutex<Vec<String>>>::default();
    let kept = Arc::clone(&paths);
    let server = Server::forgetful(move |request, socket| {
        kept.lock().unwrap().push(request.path.clone());
        match describe(&request.path) {
            Some(json) => {
                respond(socket, 200, &["content-type: application/json"], json.to_string())
            }
            None if request.method == "GET" => respond(socket, 404, &[], "404 page not found"),
            None => respond(socket, 200, &[], measured(says("chat", "done"), tokens)),
        }
    });
    Local { server, paths }
}

/// It has no model in memory until it is asked to load one.
fn ollama(tokens: u64) -> Local {
    let is_loaded = AtomicBool::new(false);
    local(tokens, move |path| match path {
        "/api/ps" if is_loaded.load(Ordering::Relaxed) => Some(json!({ "models": [
            { "name": "other:latest", "model": "other:latest", "context_length": 131_072 },
            { "name": "m:latest", "model": "m:latest", "context_length": 4096 },
        ] })),
        "/api/ps" => Some(json!({ "models": [] })),
        "/api/generate" => {
            is_loaded.store(true, Ordering::Relaxed);
            Some(json!({ "model": "m", "response": "", "done": true, "done_reason": "load" }))
        }
        _ => None,
    })
}

impl Local {
    fn user(&self, provider: &str) -> User {
        let user = user();
        let url = self.server.url("/v1");
        user.configure(&format!(
            "model = '{provider}/m'\nproviders.'{provider}'.base_url = {url:?}"
        ));
        user
    }

    fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}

#[test]
fn each_local_server_is_asked_for_its_window() {
    for (provider, path, models) in [
        (
            "llama.cpp",
            "/v1/models",
            json!([{ "id": "x.gguf", "meta": { "n_ctx": 4096, "n_ctx_train": 8192 } }]),
        ),
        (
            "vllm",
            "/v1/models",
            json!([{ "id": "a", "max_model_len": 1 }, { "id": "m", "max_model_len": 4096 }]),
        ),
        (
            "lmstudio",
            "/api/v0/models",
            json!([{ "id": "m", "loaded_context_length": 4096, "max_context_length": 8192 }]),
        ),
    ] {
        let server = local(3000, move |asked| (asked == path).then(|| json!({ "data": models })));
        server.user(provider).run(&["-p", "go"]).stderr.has("3000 of the model's 4096 tokens");
        assert_eq!(server.paths(), [path, "/v1/chat/completions"]);
    }
}

#[test]
fn ollama_loads_the_model_to_tell_its_window_before_the_first_request() {
    let server = ollama(3000);
    let ran = server.user("ollama").run(&["-p", "go"]);
    ran.stderr.has("model's 4096 tokens").has("OLLAMA_CONTEXT_LENGTH");
    assert!(
        server
            .paths()
            .ends_with(&["/api/generate", "/api/ps", "/v1/chat/completions"].map(String::from))
    );
}

#[test]
fn a_learnt_window_starts_compaction_also_at_an_unnamed_server() {
    for provider in ["ollama", "unnamed"] {
        let server = ollama(4000);
        let user = server.user(provider);
        let prompt = "word ".repeat(1500);
        let go = || lines(&user.run(&["--mode", "json", "-c", &prompt]).succeeded());
        assert!(
            of_type(&[go(), go(), go()].concat(), "compaction_end")
                .iter()
                .any(|it| it["result"].is_object())
        );
    }
}

#[test]
fn a_server_is_not_asked_while_the_window_is_given_or_cannot_matter() {
    let server = ollama(3000);
    server.user("ollama").run(&["-p", "go", "--context-window", "9000"]).succeeded();
    assert_eq!(server.paths(), ["/v1/chat/completions"]);

    let server = ollama(100);
    let user = server.user("unnamed");
    (0..2).for_each(|_| _ = user.run(&["-p", "-c", "go"]).succeeded());
    assert_eq!(server.paths(), ["/v1/chat/completions"; 2]);
}

#[test]
fn a_count_far_below_what_was_sent_draws_a_warning() {
    let model = Mock::answering("chat", |_| measured(says("chat", "done"), 4096).into());
    let user = user();
    model.run(&user, &["-p", &"word ".repeat(3000)]).stderr.lacks("dropped");
    model
        .run(&user, &["-p", &"word ".repeat(20_000)])
        .stderr
        .has("counted 4096 tokens")
        .has("dropped");
}

#[test]
fn a_later_prompt_that_is_larger_than_the_window_draws_a_warning() {
    for (words, is_cut) in [(10, false), (3000, true), (6000, true)] {
        let server = ollama(if is_cut { 4096 } else { 2000 });
        let user = server.user("ollama");
        user.run(&["-p", "first"]).succeeded();
        let said = user.run(&["-p", "-c", &"word ".repeat(words)]).stderr;
        assert_eq!(
            said.contains("window has 4096, so the server has probably dropped"),
            is_cut,
            "{said}"
        );
    }
}
