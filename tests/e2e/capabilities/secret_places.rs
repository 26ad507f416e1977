//! Secrets in a query, a body and Basic authentication. `MINE` is how the probe is told to write a
//! placeholder of its own.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::server::{Request, Server, respond};
use crate::support::{Called, Has, Ran, User};

const SECRET: &str = r#"hush/h "q"\&=+é-hush"#;
const ENCODED: &str = "hush%2Fh%20%22q%22%5C%26%3D%2B%C3%A9-hush";
const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json; charset=utf-8";

fn user() -> User {
    let user = User::with_probe(&["net:127.0.0.1", "net:localhost", "secret:TOKEN@127.0.0.1"]);
    Ran::fed(&mut user.command(&["secret", "set", "TOKEN"]), SECRET).succeeded();
    user
}

/// Answers with the path, the authorization and the start of the body that it was sent.
fn mirror() -> Server {
    Server::start(|Request { path, headers, body, .. }, socket| {
        let login = headers.get("authorization").map_or("", String::as_str);
        let body = String::from_utf8_lossy(body);
        respond(socket, 200, &[], format!("{path} {login} {body:.200}").trim());
    })
}

fn post(server: &Server, content_type: &str, body: &str) -> Value {
    json!({ "url": server.url("/"), "headers": { "content-type": content_type }, "body": body })
}

fn echoed(called: Called) -> String {
    called.0.to_string().lacks("hush");
    called.json()["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_secret_goes_in_a_query_however_its_placeholder_is_encoded() {
    let user = user();
    let server = mirror();
    for placeholder in ["{{MINE:TOKEN}}", "%7B%7BMINE%3ATOKEN%7D%7D", "%7b%7bMINE:TOKEN%7d%7d"] {
        let url = server.url(&format!("/a?q=1+%2F&key={placeholder}&z"));
        let echo = echoed(user.call("signed_request", json!({ "url": url })));
        assert_eq!(echo, "/a?q=1+%2F&key=[redacted TOKEN]&z");
        assert_eq!(server.requests().pop().unwrap().path, format!("/a?q=1+%2F&key={ENCODED}&z"));
    }
}

#[test]
fn a_secret_goes_in_a_form_or_json_with_its_escapes_and_length() {
    let user = user();
    let server = mirror();
    let form = post(&server, FORM, "key=%7B%7BMINE%3ATOKEN%7D%7D&a=b");
    echoed(user.call("signed_request", form)).has("key=[redacted TOKEN]&a=b");
    assert_eq!(server.requests()[0].body, format!("key={ENCODED}&a=b").as_bytes());

    for content_type in [JSON, "application/vnd.api+json"] {
        let body = r#"{"a": [1, {"key" : "{{MINE:TOKEN}}"}], "z": "\u007b{MINE:TEXT}}"}"#;
        let echo = echoed(user.call("signed_request", post(&server, content_type, body)));
        echo.has(r#""key" : "[redacted TOKEN]""#);
        let sent: Value = serde_json::from_slice(&server.requests().pop().unwrap().body).unwrap();
        assert_eq!(sent, json!({ "a": [1, { "key": SECRET }], "z": "{{secret:TEXT}}" }));
    }
}

#[test]
fn a_secret_goes_in_basic_authentication_as_the_user_or_the_password() {
    let user = user();
    let server = mirror();
    for login in ["åsa:{{secret:TOKEN}}", "{{secret:TOKEN}}:", "a:{{secret:TOKEN}}"] {
        let headers = json!({ "authorization": format!("basic {}", STANDARD.encode(login)) });
        let called = user.call("request", json!({ "url": server.url("/"), "headers": headers }));
        assert_eq!(echoed(called), "/ Basic [redacted TOKEN]");
        let filled = STANDARD.encode(login.replace("{{secret:TOKEN}}", SECRET));
        let sent = server.requests().pop().unwrap();
        assert_eq!(sent.headers["authorization"], format!("Basic {filled}"));

        // A later run does not know what stood beside the secret.
        let later = echoed(user.call("request", post(&server, "text/plain", &filled)));
        later.has("[redacted TOKEN]").lacks(&filled[12..24]);
    }
}

#[test]
fn a_redirect_an_error_and_the_log_show_no_form_of_it() {
    let user = user();
    let elsewhere = mirror();
    let port = elsewhere.port;
    let server = Server::start(move |request, socket| {
        let query = request.path.split_once('?').map_or("", |(_, query)| query);
        let twice = query.replace('%', "%25");
        let location = format!("location: http://localhost:{port}/?{query}&next={twice}");
        match request.path.as_str() {
            path if path.starts_with("/broken") => respond(socket, 200, &[query], ""),
            _ => respond(socket, 307, &[&location], ""),
        }
    });
    let call = |arguments: Value| {
        let mut command = user.command(&["call", "signed_request", "-", "--json"]);
        let ran = Ran::fed(command.env("MORTISE_LOG", "trace"), arguments.to_string());
        (ran.stdout + &ran.stderr).lacks("hush").to_owned()
    };
    call(json!({ "url": server.url("/?key={{MINE:TOKEN}}") })).has("got HTTP 307");
    assert_eq!(
        elsewhere.requests()[0].path,
        "/?key=[redacted%20TOKEN]&next=key=[redacted%20TOKEN]"
    );
    call(json!({ "url": server.url("/broken?key={{MINE:TOKEN}}") })).has("request failed");

    // A 307 has the body sent again, and the next host has no grant.
    call(post(&server, FORM, "key={{MINE:TOKEN}}")).has("Denied secret:TOKEN@localhost");
    assert_eq!(elsewhere.requests().len(), 1);
}

#[test]
fn a_placeholder_that_would_leave_unfilled_stops_the_request() {
    let user = user();
    let server = mirror();
    let get = |path: &str| json!({ "url": server.url(path) });
    let header = |value: &str| json!({ "url": server.url("/"), "headers": { "x-key": value } });
    let padding = "x".repeat(1_200_000);
    for (arguments, cause) in [
        (get("/{{MINE:TOKEN}}/a"), "not filled in a URL's path"),
        (get("/?key={{MINE:TO KEN}}"), "malformed"),
        (get("/?key={{MINE:OTHER}}"), "did not declare it"),
        (header("é {{secret:TOKEN}"), "malformed"),
        (post(&server, "text/plain", "{{MINE:TOKEN}}"), "Content-Type is JSON"),
        (post(&server, JSON, r#"{"key": "{{MINE:TOKEN}}""#), "not valid JSON"),
        (post(&server, FORM, &format!("key={{{{MINE:TOKEN}}}}&a={padding}")), "up to 1 MiB"),
        (post(&server, FORM, &format!("a={padding}&key={{{{MINE:TOKEN}}}}")), "up to 1 MiB"),
    ] {
        user.call("signed_request", arguments).error().has("Denied secret:").has(cause);
    }
    // The last one began to go, and the server saw it break off.
    assert!(server.requests().is_empty());
}

#[test]
fn text_that_a_tool_passes_on_draws_no_secret_into_a_field() {
    let user = user();
    let server = mirror();
    let comment = |text: &str| post(&server, JSON, &json!({ "body": text }).to_string());
    user.call("request", comment("{{secret:TOKEN}}")).error().has("arguments have a placeholder");
    let search = json!({ "url": server.url("/?q=%7B%7Bsecret%3ATOKEN%7D%7D") });
    user.call("request", search).error().has("arguments have a placeholder");

    // As if from a file, or in a spelling that the arguments do not show.
    let mut beside_a_header = comment("{{MINE:TOKEN}}");
    beside_a_header["headers"]["x-key"] = "{{secret:TOKEN}}".into();
    let mut beside_a_query = comment("{{MINE:TOKEN}}");
    beside_a_query["url"] = server.url("/?key={{MINE:TOKEN}}").into();
    for (arguments, cause) in [
        (beside_a_header, "only once"),
        (beside_a_query, "only once"),
        (comment("See {{MINE:TOKEN}}"), "whole value"),
        (comment("{{MINE:TOKEN}} is it"), "whole value"),
        (comment("See \"{{MINE:TOKEN}}"), "whole value"),
        (post(&server, JSON, r#"{"{{MINE:TOKEN}}" : 1}"#), "whole value"),
        (post(&server, FORM, "text=a={{MINE:TOKEN}}"), "whole value"),
        (post(&server, FORM, "text={{MINE:TOKEN}}+b"), "whole value"),
        (post(&server, FORM, "{{MINE:TOKEN}}"), "whole value"),
    ] {
        user.call("signed_request", arguments).error().has(cause);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn other_bodies_and_other_tools_go_as_they_are() {
    let user = user().with(&["--allow", "net:127.0.0.1"]);
    let server = mirror();
    let long = format!("[\"{}\"]", "{{ secret }}".repeat(100_000));
    user.call("request", post(&server, JSON, &long)).ok();
    assert!(server.requests()[0].body == long.as_bytes());

    user.call("plain_request", post(&server, FORM, "a={{secret:TOKEN}}")).ok();
    assert_eq!(server.requests()[1].body, b"a={{secret:TOKEN}}");
    let url = server.url("/{{secret:TOKEN}}?q={{secret:TOKEN}}");
    user.call("fetch", json!({ "url": url })).ok().has("?q={{secret:TOKEN}}");
}
