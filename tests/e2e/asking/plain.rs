//! A plain component declares nothing, and so is asked for each thing as it uses it.

use serde_json::json;

use super::Attended;
use crate::support::components::component;
use crate::support::server::{Server, respond};
use crate::support::{Has, User};

#[test]
fn a_plain_component_is_asked_for_what_it_uses_and_no_more() {
    let user = User::new().with(&["--plugins", &component("plain")]);
    user.write("note", "private");
    let server = Server::start(|_, socket| respond(socket, 204, &[], ""));
    let host = format!("127.0.0.1:{}", server.port);
    let script = [
        ("greet", json!({})),
        ("load", json!({ "path": "note" })),
        ("save", json!({ "path": "new", "text": "made" })),
        ("plain_fetch", json!({ "authority": host })),
        ("setting", json!({ "key": "TZ" })),
    ];
    let mut run = Attended::start(&user, &script);
    assert_eq!(run.next(&[]), "Hello, everyone!");
    assert_eq!(run.next(&["once"]), "private");
    assert_eq!(run.wanted(), [format!("read:{}", user.path("note").display())]);
    run.next(&["no"]).has("Permission denied");
    assert_eq!(run.wanted(), [format!("write:{}", user.path("new").display())]);
    assert!(!user.path("new").exists());
    assert_eq!(run.next(&["once"]), "204");
    assert_eq!(run.wanted(), [format!("net:{host}")]);
    assert_eq!(run.next(&["once"]), "UTC");
}
