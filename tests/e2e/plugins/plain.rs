//! A component of plain WIT functions, whose author never heard of Mortise.

use std::fs;

use serde_json::{Value, json};
use wit_parser::{PackageMetadata, Resolve};

use crate::support::components::{component, repository};
use crate::support::model::{ModelServer, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

fn user() -> User {
    User::new().with(&["--plugins", &component("plain")])
}

/// The tool as the model is offered it.
fn offered(user: &User) -> impl Fn(&str) -> Value + use<> {
    let model = ModelServer::replaying(vec![says("done")]);
    user.prompt(&model).succeeded();
    let tools = model.bodies()[0]["tools"].as_array().unwrap().clone();
    move |name| {
        let mut functions = tools.iter().map(|tool| &tool["function"]);
        functions.find(|it| it["name"] == name).cloned().unwrap_or_default()
    }
}

#[test]
fn every_type_of_value_goes_in_and_comes_back() {
    let user = user();
    let all = json!({
        "big": u64::MAX,
        "low": i64::MIN + 1,
        "narrow": [true, -128, 65535, -5, u32::MAX],
        "ratio": 0.25,
        "letter": "🦀",
        "colour": "green",
        "sides": ["left", "right"],
        "shapes": ["dot", { "circle": 0.1 }, { "box": [1, -2] }],
        "blobs": ["text", { "base64": "/wA=" }],
        "note": "here",
        "maybes": [null, { "some": null }, { "some": 3 }],
        "outcomes": [{ "ok": 1 }, { "err": null }],
    });
    assert_eq!(user.call("echo", json!({ "all": all })).json(), all);
    assert_eq!(user.call("values_size", json!({ "data": [0, 255, 7] })).ok(), "3");
    assert_eq!(user.call("words_size", json!({ "text": "one two" })).ok(), "2");
    assert_eq!(user.call("greet", json!({ "first-name": "Åsa" })).ok(), "Hello, Åsa!");
    assert_eq!(user.call("greet", json!({})).ok(), "Hello, everyone!");
    let quoted = json!({ "a": "9007199254740993", "b": 1 });
    assert_eq!(user.call("divide", quoted).ok(), "9007199254740993");
}

#[test]
fn an_error_or_a_bad_argument_fails_the_call() {
    let user = user();
    assert_eq!(user.call("divide", json!({ "a": 1, "b": 0 })).error(), "that has no answer");
    user.call("divide", json!({ "a": u64::MAX, "b": 1 })).error().has("`a`").has("range of i64");
    user.call("divide", json!({ "a": 1e18, "b": 1 })).error().has("not an exact whole number");
    user.call("divide", json!({ "a": 1 })).error().has("\"b\" is a required");
    user.call("values_size", json!({ "data": { "base64": "!" } })).error().has("not base64");
    user.call("values_size", json!({ "data": "x".repeat(5 << 20) })).error().has("send less");
}

#[test]
fn tools_are_described_by_their_docs_or_else_their_signatures() {
    let tool = offered(&user());
    let signature = "Calls the WIT function divide(a: s64, b: s64) -> result<s64, string>";
    assert_eq!(tool("divide")["description"], signature);
    assert_eq!(tool("greet")["parameters"]["required"], json!([]));
    // The bundled tool keeps its name.
    tool("plain_fetch").to_string().has("authority");
    tool("fetch").to_string().has("url").lacks("authority");
    assert_eq!(tool("peek"), Value::Null);
    user()
        .run(&["plugin", "info", "plain"])
        .succeeded()
        .has("`peek` is left out: it uses a resource");

    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(repository().join("tests/plugins/plain/wit")).unwrap();
    let docs = PackageMetadata::extract(&resolve, package).encode().unwrap();
    let escaped: String = docs.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let section = wat::parse_str(format!(r#"(component (@custom "package-docs" "{escaped}"))"#));
    let user = User::new().with(&["--plugins", "plain.wasm"]);
    user.write(
        "plain.wasm",
        [&fs::read(component("plain")).unwrap(), &section.unwrap()[8..]].concat(),
    );
    let tool = offered(&user);
    assert_eq!(tool("greet")["description"], "Greets someone, or else everyone.\nReturns string");
    tool("echo")["description"].as_str().unwrap().has("Gives back what it was given.");
    let fields = &tool("echo")["parameters"]["properties"]["all"]["properties"];
    assert_eq!(fields["big"]["description"], "As large as you like.");
    assert_eq!(fields["colour"]["description"], "red: Like a tomato.");
}

#[test]
fn installing_grants_nothing_and_each_thing_can_be_granted() {
    let user = User::new();
    user.run(&["plugin", "install", &component("plain"), "--yes"]).succeeded();
    user.write("lib/note", "private");
    let server = Server::start(|_, socket| respond(socket, 204, &[], ""));
    let host = format!("127.0.0.1:{}", server.port);
    let load = || user.call("load", json!({ "path": "lib/note" }));
    let save = || user.call("save", json!({ "path": "lib/new", "text": "made" }));
    let fetch = || user.call("plain_fetch", json!({ "authority": host }));
    let setting = |key: &str| user.call("setting", json!({ "key": key })).ok();

    load().error().has("--allow plain=read:lib/note");
    save().error().has("--allow plain=write:lib/new");
    fetch().error().has(&format!("--allow plain=net:{host}"));
    setting("TZ").has("null").lacks("UTC");
    assert!(server.requests().is_empty());

    user.run(&["plugin", "grant", "plain", "write:lib", &format!("net:{host}"), "env:TZ"])
        .succeeded();
    assert_eq!(load().ok(), "private");
    assert_eq!(save().ok(), "Done.");
    assert_eq!(user.read("lib/new"), "made");
    assert_eq!(fetch().ok(), "204");
    assert_eq!(setting("TZ"), "UTC");
    let every = user.call_with("setting", json!({ "key": "HOME" }), &["--allow", "env:*"]);
    every.ok().has("null");
}

#[test]
fn a_result_that_is_an_image_is_shown_as_one() {
    let user = user().with(&["--allow", "read:."]);
    fs::copy(repository().join("tests/plugins/veteran/src/dot.png"), user.path("dot.png")).unwrap();
    assert_eq!(user.call("load", json!({ "path": "dot.png" })).0["content"][0]["type"], "image");
}

#[test]
fn a_component_that_opens_no_file_cannot_be_granted_one() {
    let component = r#"(component
        (import "wasi:filesystem/types@0.2.0" (instance (export "descriptor" (type (sub resource)))))
        (core module $m (func (export "one") (result i32) i32.const 1))
        (core instance $i (instantiate $m))
        (func (export "one") (result u32) (canon lift (core func $i "one"))))"#;
    let user = User::new();
    user.write(user.mortise_home.join("plugins/pure.wasm"), wat::parse_str(component).unwrap());
    assert_eq!(user.call("one", json!({})).ok(), "1");
    user.run(&["plugin", "grant", "pure", "read:."]).failed(2).has("could never use it");
}

#[test]
fn a_type_that_doubles_and_doubles_is_left_out() {
    let types: String =
        (0..14).map(|n| format!("(type $t{} (tuple $t{n} $t{n}))", n + 1)).collect();
    let component = format!(
        r#"(component (type $t0 u8) {types}
        (core module $m (memory (export "memory") 1) (func (export "f") (result i32) i32.const 0))
        (core instance $i (instantiate $m))
        (func (export "vast") (result $t14)
            (canon lift (core func $i "f") (memory (core memory $i "memory")))))"#
    );
    let user = User::new().with(&["--plugins", "vast.wasm"]);
    user.write("vast.wasm", wat::parse_str(component).unwrap());
    user.run(&["plugin", "list"]).stderr.has("`vast` is left out: its types are too large");
}
