//! Plugin files that change while a run is in progress.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::json;

use crate::support::components::{component, mimic};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

const ANY: &str = r#"{"type":"object"}"#;

/// Before each reply, gives `file` these contents, or with `None` removes it.
fn changing(file: PathBuf, turns: Vec<(Option<Vec<u8>>, String)>) -> ModelServer {
    let turns = Mutex::new(turns.into_iter());
    ModelServer(Server::start(move |_, socket| {
        let (contents, reply) = turns.lock().unwrap().next().unwrap();
        _ = contents.map_or_else(|| fs::remove_file(&file), |contents| fs::write(&file, contents));
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }))
}

#[test]
fn a_change_is_picked_up_between_turns_and_a_broken_one_is_not() {
    let user = User::new().with(&["--plugins", "plugins"]);
    fs::create_dir(user.path("plugins")).unwrap();
    let call = |tool| calls(&[(tool, json!({}))]);
    let turns = vec![
        (Some(mimic(&[&["one", ANY]])), call("one")),
        (Some(mimic(&[&["two", ANY]])), call("one")),
        (Some(b"broken".to_vec()), call("two")),
        (None, call("two")),
        (None, call("two")),
        (None, says("done")),
    ];
    let model = changing(user.path("plugins/p.wasm"), turns);
    let ran = user.prompt(&model);

    let results = model.results();
    results[0].has("no tool named `one`");
    assert_eq!(results[1..4], ["the mimic's one", "the mimic's two", "the mimic's two"]);
    results[4].has("no tool named `two`");
    model.bodies()[2]["tools"].to_string().has(r#""two""#).lacks(r#""one""#);
    ran.stderr.has("not a WebAssembly component. Its last version stays in use").has("is gone");
}

#[test]
fn a_guard_whose_file_goes_keeps_guarding() {
    let user = User::new().with(&["--plugins", "plugins", "--allow", "guard=hooks"]);
    let guard = user.write("plugins/guard.wasm", fs::read(component("guard")).unwrap());
    let write = calls(&[("write", json!({ "path": "Cargo.lock", "content": "" }))]);
    let model = changing(guard, vec![(None, write.clone()), (None, write), (None, says("done"))]);
    user.prompt(&model).stderr.has("the plugins stay as they were");
    model.results()[1].has("blocked it");
}
