use serde_json::json;

use crate::support::server::{Server, respond};
use crate::support::{Called, Has, User};

fn hello() -> Server {
    Server::start(|request, socket| {
        respond(socket, 200, &[], [b"hello", &request.body[..]].concat())
    })
}

#[test]
fn a_named_host_is_reached_and_is_on_the_receipt() {
    let server = hello();
    let host = format!("127.0.0.1:{}", server.port);
    let body = "x".repeat(100_000);
    let called = User::with_probe(&[&format!("net:{host}")])
        .call("request", json!({ "url": server.url("/a?b=c"), "body": body }));
    assert_eq!(called.json()["body"], format!("hello{body}"));
    assert_eq!(called.0["receipt"]["hosts"], json!([host]));
    let request = &server.requests()[0];
    assert_eq!(
        (&*request.method, &*request.path, &request.headers["host"]),
        ("POST", "/a?b=c", &host)
    );
}

#[test]
fn a_request_needs_a_declaration_and_a_grant_for_its_host_and_port() {
    let (server, other) = (hello(), hello());
    let arguments = json!({ "url": server.url("/") });
    let flag = format!("--allow probe=net:127.0.0.1:{}", server.port);
    User::with_probe(&[]).call("request", arguments.clone()).error().has(&flag);
    User::with_probe(&[&format!("net:127.0.0.1:{}", other.port)])
        .call("request", arguments.clone())
        .error()
        .has(&flag);
    User::with_probe(&["net:127.0.0.1"])
        .call("undeclared_request", arguments.clone())
        .error()
        .has("did not declare");
    User::new().call("fetch", arguments).error().has("--allow net:127.0.0.1");
    assert!(server.requests().is_empty());
}

#[test]
fn a_wildcard_never_reaches_loopback_by_address_or_by_name() {
    let server = hello();
    let user = User::with_probe(&["net:*"]);
    for host in ["127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]", "localhost", "LOCALHOST"] {
        user.call("request", json!({ "url": format!("http://{host}:{}/", server.port) }))
            .error()
            .has("public addresses only");
    }
    assert!(server.requests().is_empty());
    User::with_probe(&["net:localhost"])
        .call("request", json!({ "url": format!("http://localhost:{}/", server.port) }))
        .ok();
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let (server, proxy) = (hello(), hello());
    let user = User::with_probe(&["net:*"]);
    let mut command = user.command(&["call", "request", "-", "--json"]);
    Called::of(
        command.env("http_proxy", proxy.url("")),
        &json!({ "url": format!("http://localhost:{}/", server.port) }),
    )
    .error();
    assert!(proxy.requests().is_empty());
}

#[test]
fn each_redirect_is_decided_anew() {
    let target = hello();
    let location = format!("location: {}", target.url("/there"));
    let start = Server::start(move |_, socket| respond(socket, 302, &[&location], ""));
    let user = User::with_probe(&[&format!("net:127.0.0.1:{}", start.port)]);
    user.call("request", json!({ "url": start.url("/") }))
        .error()
        .has(&format!("Denied net:127.0.0.1:{}", target.port));
    assert!(target.requests().is_empty());
    let user = user.with(&["--allow", "probe=net:127.0.0.1"]);
    assert_eq!(user.call("request", json!({ "url": start.url("/") })).json()["body"], "hello");
}

#[test]
fn a_plugin_cannot_name_another_host_in_a_header() {
    let server = hello();
    User::with_probe(&["net:127.0.0.1"])
        .call("request", json!({ "url": server.url("/"), "headers": { "Host": "admin" } }))
        .error();
    assert!(server.requests().is_empty());
}

#[test]
fn there_are_no_raw_sockets() {
    let server = hello();
    let errors = User::with_probe(&["net:127.0.0.1", "net:localhost"])
        .call("sockets", json!({ "port": server.port }))
        .json();
    assert!(errors.as_array().unwrap().iter().all(serde_json::Value::is_string), "{errors}");
    errors[0].as_str().unwrap().has("Permission denied");
}
