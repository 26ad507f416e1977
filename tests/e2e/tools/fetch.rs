use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::server::{Server, respond};
use crate::support::{Called, Has, User};

fn fetch(status: u16, content_type: &str, body: impl Into<Vec<u8>>, offset: usize) -> Called {
    let (header, body) = (format!("content-type: {content_type}"), body.into());
    let server = Server::start(move |_, socket| respond(socket, status, &[&header], &body));
    User::new().call_with(
        "fetch",
        json!({ "url": server.url("/"), "offset": offset }),
        &["--allow", "net:127.0.0.1"],
    )
}

#[test]
fn a_page_becomes_readable_text() {
    let page = "<html><style>p{}</style><script>track()</script><h1>Tea &amp; cake</h1><p>See <a href='/menu'>the menu</a>.";
    assert_eq!(fetch(200, "text/html", page, 0).ok(), "# Tea & cake\n\nSee [the menu](/menu).");
    for kind in ["text/plain; charset=\"ISO-8859-1\"", "text/plain", "text/html"] {
        assert_eq!(fetch(200, kind, b"caf\xe9", 0).ok(), "café\n\n[The page is in windows-1252.]");
    }
    assert_eq!(fetch(200, "application/json", r#"{"a":"<b>"}"#, 0).ok(), r#"{"a":"<b>"}"#);
}

#[test]
fn a_pages_structure_survives_with_no_padding() {
    let page = b"<meta charset=shift_jis><section>\x92\x83</section><section>a_b</section>\
        <table><tr><th>k<th>a long heading<tr><td>1<td>2</table>\
        <ol><li><p>one<ul><li>inner</ul><li>two</ol><pre><code>if x:\n    y\n</code></pre>";
    let expected = "茶\na_b\n\n| k | a long heading\n| 1 | 2\n\n1. one\n\n  - inner\n2. two\n\n```\nif x:\n    y\n```\n\n[The page is in Shift_JIS.]";
    assert_eq!(fetch(200, "text/html", page, 0).ok(), expected);
}

#[test]
fn a_cell_stays_in_its_column_beside_those_that_span() {
    let page = "<table><thead><tr><th rowspan=9>k<th colspan=2>price<th>n<tbody>\
        <tr><td rowspan=0>a<td rowspan=2 colspan=2>1<td>2<tr><td>3<tr><td>4<td>2<sup>3</sup>5</table>";
    let expected = "| k | price | | n\n| a | 1 | | 2\n| | | | 3\n| | 4 | 2^3 5";
    assert_eq!(fetch(200, "text/html", page, 0).ok(), expected);
    let wide = format!("<table><tr><td colspan=1000 rowspan=0>{}", "<tr><td>".repeat(2000));
    fetch(200, "text/html", wide, 0).ok().has("span more than a million cells");
}

#[test]
fn what_cannot_be_shown_is_an_error_that_says_why() {
    fetch(404, "text/html", "<p>No such page", 0).error().has("HTTP 404").has("No such page");
    fetch(200, "application/wasm", b"\0asm", 0).error().has("not text (application/wasm)");
    User::new()
        .call("fetch", json!({ "url": "file:///etc/hostname" }))
        .error()
        .has("not an http or https URL");
}

#[test]
fn a_long_page_comes_in_parts_and_an_endless_one_is_cut() {
    let page = format!("{}the end", "é".repeat(30_000));
    fetch(200, "text/plain", page.clone(), 0)
        .ok()
        .has("Use offset=51200 to continue")
        .lacks("the end");
    fetch(200, "text/plain", page, 51200).ok().has("the end").lacks("continue");

    let endless = Server::start(|_, socket| {
        _ = socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        while socket.write_all(&[b'x'; 65536]).is_ok() {}
    });
    User::new()
        .call_with("fetch", json!({ "url": endless.url("/") }), &["--allow", "net:127.0.0.1"])
        .ok()
        .has("cut at 5 MiB");
}

#[test]
fn a_compressed_page_is_unpacked_up_to_the_limit() {
    let user = User::new().with(&["--allow", "net:127.0.0.1"]);
    let packed = |expression: &str| {
        let script = format!("import gzip, sys, zlib; sys.stdout.buffer.write({expression})");
        user.program("python3").args(["-c", &script]).output().unwrap().stdout
    };
    let fetch = |coding: &str, body: Vec<u8>| {
        let header = format!("content-encoding: {coding}");
        let server = Server::start(move |_, socket| respond(socket, 200, &[&header], &body));
        user.call("fetch", json!({ "url": server.url("/") }))
    };
    for (coding, body) in [
        ("gzip", packed("gzip.compress(b'a') + gzip.compress(b'bc')")),
        ("deflate", packed("zlib.compress(b'abc')")),
        ("deflate", packed("zlib.compress(b'abc')[2:-4]")),
        ("deflate, GZIP", packed("gzip.compress(zlib.compress(b'abc'))")),
        ("br", b"\x0b\x01\x80abc\x03".into()),
        ("zstd", b"\x28\xb5\x2f\xfd\x04\x58\x19\0\0abc\x99\x09\x77\xad".into()),
        ("utf-8", b"abc".into()),
    ] {
        assert_eq!(fetch(coding, body).ok(), "abc", "{coding}");
    }
    fetch("gzip", packed("gzip.compress(b'x' * 2**20) * 10_000"))
        .error()
        .has("expands past the limit of 5 MiB");
    fetch("gzip", packed("gzip.compress(b'%PDF-' * 2**18) * 10_000"))
        .error()
        .has("limit of 64 MiB");
    fetch("gzip", packed("gzip.compress(b'abc')[:12]")).error().has("does not unpack");
    fetch("gzip, gzip, gzip, gzip", Vec::new()).error().has("more than 3 times");
}

#[test]
fn a_page_that_nests_without_end_is_shown_as_far_as_the_limit() {
    let nested = |levels| format!("<p>before</p>{}within", "<div>".repeat(levels));
    assert_eq!(fetch(200, "text/html", nested(1900), 0).ok(), "before\n\nwithin");
    fetch(200, "text/html", nested(1_000_000), 0).ok().has("before").has("more than 2000 levels");
}

#[test]
fn a_response_that_cannot_be_followed_is_an_error_that_says_why() {
    let server = Server::start(|request, socket| match request.path.as_str() {
        "/loop" => respond(socket, 302, &["location: /loop"], ""),
        "/packed" => respond(socket, 200, &["content-encoding: br"], b"\x8b\x01\x80a"),
        _ => respond(socket, 200, &[&format!("x: {}", "x".repeat(1 << 20))], ""),
    });
    let user = User::new().with(&["--allow", "net:127.0.0.1"]);
    for (path, cause) in
        [("/loop", "more than 10 times"), ("/packed", "compressed with br"), ("/head", "too large")]
    {
        user.call("fetch", json!({ "url": server.url(path) })).error().has(cause);
    }
}

/// Prints its port, and serves the working directory until standard input closes.
const SERVE_TLS: &str = r#"
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.crt
    openssl req -x509 $key -subj /CN=stranger -keyout stranger.key -out stranger.crt
    openssl req -x509 $key -subj /CN=localhost -keyout server.key -out server.crt -CA ca.crt \
        -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false
    exec python3 -c '
import http.server as http, ssl, sys, threading
server = http.HTTPServer(("127.0.0.1", 0), http.SimpleHTTPRequestHandler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.crt", "server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()'
"#;

#[test]
fn https_needs_a_trusted_certificate_for_the_very_name() {
    let user = User::new().with(&["--allow", "net:localhost", "--allow", "net:127.0.0.1"]);
    user.write("page.html", "<h1>Private</h1>");
    let mut command = user.program("sh");
    command.args(["-ec", SERVE_TLS]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = command.stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let fetch = |host: &str, roots: &str| {
        Called::of(
            user.command(&["call", "fetch", "-", "--json"]).env("SSL_CERT_FILE", user.path(roots)),
            &json!({ "url": format!("https://{host}:{port}/page.html") }),
        )
    };
    assert_eq!(fetch("localhost", "ca.crt").ok(), "# Private");
    fetch("localhost", "stranger.crt").error().has("certificate").lacks("Private");
    fetch("127.0.0.1", "ca.crt").error().has("not valid for name").lacks("Private");
    assert!(server.wait().unwrap().success());
}
