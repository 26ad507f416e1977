use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

const SECRET: &str = "s3cr3t-Value";

fn user(capabilities: &[&str]) -> User {
    let user = User::with_probe(capabilities).with(&[
        "--allow",
        "probe=net:127.0.0.1",
        "--allow",
        "probe=net:localhost",
    ]);
    Ran::fed(&mut user.command(&["secret", "set", "TOKEN"]), format!("{SECRET}\r\n")).succeeded();
    user
}

fn with_token(url: String) -> Value {
    json!({ "url": url, "headers": { "x-key": "Bearer {{secret:TOKEN}}", "accept-encoding": "gzip", "range": "bytes=0-3" } })
}

/// Echoes the secret in a header, and a byte at a time in the body.
fn echo() -> Server {
    Server::start(|_, socket| {
        _ = write!(
            socket,
            "HTTP/1.1 200 OK\r\nx-echo: {SECRET}\r\ntransfer-encoding: chunked\r\n\r\n"
        );
        format!("<{SECRET}>").chars().for_each(|c| {
            _ = write!(socket, "1\r\n{c}\r\n");
            std::thread::sleep(std::time::Duration::from_millis(2));
        });
        _ = write!(socket, "0\r\n\r\n");
    })
}

#[test]
fn the_host_sends_the_secret_and_the_plugin_never_sees_it() {
    let server = echo();
    let called = user(&["secret:TOKEN@127.0.0.1"]).call("request", with_token(server.url("/")));
    let headers = &server.requests()[0].headers;
    assert_eq!(headers["x-key"], format!("Bearer {SECRET}"));
    assert_eq!((&*headers["accept-encoding"], headers.get("range")), ("identity", None));
    assert_eq!(
        called.json(),
        json!({ "status": 200, "echo": "[redacted TOKEN]", "body": "<[redacted TOKEN]>" })
    );
    called.0.to_string().lacks(SECRET);
}

#[test]
fn a_later_echo_is_redacted_too_also_for_another_tool() {
    let server = echo();
    let user = user(&["secret:TOKEN@127.0.0.1"]).with(&["--allow", "net:127.0.0.1"]);
    user.call("request", json!({ "url": server.url("/") })).ok().lacks(SECRET);

    let replies = vec![
        calls(&[("request", with_token(server.url("/")))]),
        calls(&[("fetch", json!({ "url": server.url("/") }))]),
        says("done"),
    ];
    let model = ModelServer::replaying(replies);
    user.prompt(&model).succeeded();
    assert_eq!(model.results()[1], "<[redacted TOKEN]>");
}

#[test]
fn a_secret_goes_only_to_its_host() {
    let server = Server::start(|_, socket| respond(socket, 200, &[], ""));
    user(&[])
        .call("request", with_token(server.url("/")))
        .error()
        .has("--allow probe=secret:TOKEN@127.0.0.1");
    let user = user(&["secret:TOKEN@localhost"]);
    user.call("request", with_token(server.url("/"))).error().has("Denied secret:TOKEN@127.0.0.1");
    assert!(server.requests().is_empty());

    let location = format!("location: {}", server.url("/"));
    let redirect = Server::start(move |_, socket| respond(socket, 307, &[&location], ""));
    user.call("request", with_token(format!("http://localhost:{}/", redirect.port))).ok();
    assert_eq!(redirect.requests()[0].headers["x-key"], format!("Bearer {SECRET}"));
    format!("{:?}", server.requests()).lacks(SECRET);
}

/// `0.0.0.0` reaches this machine's own listeners, but is not a loopback address.
#[test]
fn a_secret_never_travels_in_the_clear() {
    let server = echo();
    let user = user(&["secret:TOKEN@0.0.0.0", "net:0.0.0.0"]);
    user.call("request", with_token(format!("http://0.0.0.0:{}/", server.port)))
        .error()
        .has("only over HTTPS or loopback");
    assert!(server.requests().is_empty());
}

#[test]
fn a_response_that_cannot_be_redacted_is_refused() {
    let server = Server::start(|_, socket| respond(socket, 200, &["content-encoding: gzip"], "x"));
    user(&["secret:TOKEN@127.0.0.1"])
        .call("request", with_token(server.url("/")))
        .error()
        .has("cannot be redacted");
}

#[test]
fn secrets_are_stored_privately_and_a_missing_one_is_named() {
    let user = user(&["secret:TOKEN@127.0.0.1"]);
    assert_eq!(
        user.mortise_home.join("secrets.json").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!(user.run(&["secret", "list"]).succeeded(), "TOKEN\n");
    Ran::fed(&mut user.command(&["secret", "set", "TOKEN"]), "a\r\nx-evil: b")
        .failed(1)
        .has("one line");
    user.run(&["secret", "set", "TOKEN"]).failed(1).has("empty");
    user.run(&["secret", "remove", "TOKEN"]).succeeded();
    user.call("request", with_token(echo().url("/"))).error().has("mortise secret set TOKEN");
}

#[test]
fn a_request_names_secrets_only_so_often() {
    let (user, server) = (user(&["secret:TOKEN@127.0.0.1"]), echo());
    let send = |times| {
        let headers = json!({ "x-key": "{{secret:TOKEN}}".repeat(times) });
        user.call("request", json!({ "url": server.url("/"), "headers": headers }))
    };
    send(17).error().has("16 times at most");
    assert!(server.requests().is_empty());
    send(16).ok();
}
