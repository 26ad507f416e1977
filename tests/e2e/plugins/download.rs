//! Installing from servers: TLS, redirects, tokens, and answers that never end.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use mortise_plugins::sha256;
use serde_json::json;

use crate::support::components::mimic;
use crate::support::server::{Request, Server, respond};
use crate::support::{BINARY, Has, Ran, User};

/// Each file of the workspace is a whole response.
const SERVE_TLS: &str = "
    set -e
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.crt
    openssl req -x509 $key -subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt \
        -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE
    exec openssl s_server -HTTP -accept 127.0.0.1:0 -cert server.crt -key server.key";

/// A server that is stopped when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn plugin() -> Vec<u8> {
    mimic(&[&["t", r#"{"type":"object"}"#]])
}

/// With a limit on memory that only a missing guard would reach.
fn install(user: &User, source: &str) -> Ran {
    let mut command = user.program("prlimit");
    Ran::of(command.args(["--data=2000000000", BINARY, "plugin", "install", "--yes", source]))
}

fn flood(socket: &mut TcpStream) {
    _ = socket.write_all(b"HTTP/1.1 200 X\r\n\r\n");
    while socket.write_all(&[b' '; 1 << 16]).is_ok() {}
}

#[test]
fn https_is_verified_and_never_left() {
    let (user, wasm) = (User::new(), plugin());
    let plain = Server::start(|_, socket| respond(socket, 200, &[], plugin()));
    let head = |start: &str, length: usize| {
        format!("HTTP/1.0 {start}\r\ncontent-length: {length}\r\n\r\n")
    };
    user.write("p.wasm", [head("200 OK", wasm.len()).as_bytes(), &wasm].concat());
    user.write("moved/p.wasm", head("302 Found\r\nlocation: /p.wasm", 0));
    user.write("plain/p.wasm", head(&format!("302 Found\r\nlocation: {}", plain.url("/")), 0));

    let mut serve = user.program("sh");
    serve.args(["-c", SERVE_TLS]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = Running(serve.spawn().unwrap());
    let mut said = BufReader::new(server.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let port =
        said.find_map(|line| Some(line.strip_prefix("ACCEPT 127.0.0.1:")?.to_owned())).unwrap();
    let trusting = |url: String| {
        Ran::of(user.command(&["plugin", "install", "--yes", &url]).env("SSL_CERT_FILE", "ca.crt"))
    };

    install(&user, &format!("https://localhost:{port}/p.wasm")).failed(1).has("certificate");
    trusting(format!("https://127.0.0.1:{port}/p.wasm")).failed(1).has("certificate");
    trusting(format!("https://localhost:{port}/plain/p.wasm")).failed(1).has("not https");
    let onward = format!("location: https://localhost:{port}/plain/p.wasm");
    let start = Server::start(move |_, socket| respond(socket, 302, &[&onward], ""));
    trusting(start.url("/p.wasm")).failed(1).has("not https");
    assert!(plain.requests().is_empty());
    trusting(format!("https://localhost:{port}/moved/p.wasm")).succeeded().has(&sha256(&wasm));
    user.call("t", json!({})).ok();
}

#[test]
fn a_download_is_bounded_in_length_and_redirects() {
    let server = Server::start(|request, socket| {
        match request.path.trim_start_matches('/').trim_end_matches("/p.wasm").parse::<u8>() {
            Ok(0) => respond(socket, 200, &[], plugin()),
            Ok(hops) => respond(socket, 302, &[&format!("location: /{}/p.wasm", hops - 1)], ""),
            Err(_) => flood(socket),
        }
    });
    let user = User::new();
    install(&user, &server.url("/endless/p.wasm")).failed(1).has("limit of 256 MiB");
    install(&user, &server.url("/11/p.wasm")).failed(1).has("more than 10 times");
    install(&user, &server.url("/10/p.wasm")).succeeded();
}

#[test]
fn a_redirect_is_not_told_the_address_before_it() {
    let end = Server::start(|_, socket| respond(socket, 200, &[], plugin()));
    let onward = format!("location: {}", end.url("/"));
    let start = Server::start(move |_, socket| respond(socket, 302, &[&onward], ""));
    install(&User::new(), &start.url("/p.wasm?token=private")).succeeded();
    assert_eq!(end.requests()[0].headers.get("referer"), None);
}

#[test]
fn plain_http_goes_to_no_proxy() {
    let absent = || Server::start(|_, socket| respond(socket, 404, &[], ""));
    let (user, proxy, server) = (User::new(), absent(), absent());
    user.write("p.wasm", plugin());
    let (url, reference) = (server.url("/p.wasm"), format!("oci://127.0.0.1:{}/p", server.port));
    for arguments in
        [&["install", &url][..], &["install", &reference], &["push", "p.wasm", &reference]]
    {
        let before = server.requests().len();
        Ran::of(user.command(&["plugin"]).args(arguments).env("ALL_PROXY", proxy.url("")))
            .failed(1);
        assert!(proxy.requests().is_empty() && server.requests().len() > before, "{arguments:?}");
    }
}

#[test]
fn a_server_that_falls_silent_is_given_up() {
    let server = Server::start(|_, _| std::thread::park());
    install(&User::new(), &server.url("/p.wasm")).failed(1).has("timed out");
}

/// Like the hosted ones, it gives a token for a login and keeps its blobs at another host. The
/// name of the repository says how it misbehaves.
fn registry(blobs: String) -> Server {
    let layer = json!({ "mediaType": "application/wasm", "size": 1, "digest": format!("sha256:{}", sha256(&plugin())) });
    let manifest = json!({ "schemaVersion": 2, "config": layer, "layers": [layer] }).to_string();
    Server::start(move |Request { path, headers, .. }, socket| {
        let login = headers.get("authorization").map_or("", String::as_str);
        let host = &headers["host"];
        let realm = if path.contains("unsafe") {
            host.replace("127.0.0.1", "0.0.0.0")
        } else {
            host.clone()
        };
        let challenge =
            format!(r#"www-authenticate: Bearer realm="http://{realm}/token",service="it""#);
        match path.split(['/', '?']).collect::<Vec<_>>()[1..] {
            ["token", query] if query.contains("long-token") => flood(socket),
            ["token", _] if login.starts_with("Basic") => {
                respond(socket, 200, &[], r#"{"token":"T"}"#)
            }
            _ if login != "Bearer T" => respond(socket, 401, &[&challenge], ""),
            [_, "long-manifest", ..] => flood(socket),
            [_, "absent", ..] => respond(socket, 404, &[], ""),
            [_, _, "manifests", _] => respond(socket, 200, &[], &manifest),
            [_, name, ..] => respond(socket, 307, &[&format!("location: {blobs}{name}")], ""),
            _ => respond(socket, 400, &[], ""),
        }
    })
}

#[test]
fn a_registry_gets_the_login_and_its_answers_are_bounded_and_verified() {
    let blobs = Server::start(|Request { path, headers, .. }, socket| match &**path {
        "/p" => respond(socket, 200, &[], plugin()),
        "/long-blob" => flood(socket),
        _ => {
            let challenge =
                format!(r#"www-authenticate: Bearer realm="http://{}/""#, headers["host"]);
            respond(socket, 401, &[&challenge], "");
        }
    });
    let (user, registry) = (User::new(), registry(blobs.url("/")));
    let host = format!("127.0.0.1:{}", registry.port);
    let pull = |name: &str| install(&user, &format!("oci://{host}/{name}"));
    pull("p:1").failed(1).has(&format!("docker login {host}"));
    let logins = json!({ "auths": { &host: { "auth": "YWRhOmh1bnRlcjI=" } } });
    user.write("../.docker/config.json", logins.to_string());

    for (name, cause) in [
        ("long-token", "limit of 4 MiB"),
        ("long-manifest", "limit of 4 MiB"),
        ("long-blob", "limit of 256 MiB"),
        ("absent", "check the name and tag"),
        ("unsafe", "no https address"),
        ("nosy", "refused access"),
        (&format!("p@sha256:{}", "0".repeat(64)), "does not have the digest"),
    ] {
        pull(name).failed(1).has(cause);
    }
    pull("p:1").succeeded();
    user.call("t", json!({})).ok();
    assert!(
        registry
            .requests()
            .iter()
            .any(|it| it.path == "/token?scope=repository%3Ap%3Apull&service=it")
    );
    assert!(blobs.requests().iter().all(|request| !request.headers.contains_key("authorization")));
}
