use std::io::Write;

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
    assert_eq!(fetch(200, "text/plain; charset=\"ISO-8859-1\"", b"caf\xe9", 0).ok(), "café");
    assert_eq!(fetch(200, "application/json", r#"{"a":"<b>"}"#, 0).ok(), r#"{"a":"<b>"}"#);
}

#[test]
fn a_pages_structure_survives_with_no_padding() {
    let page = b"<meta charset=shift_jis><section>\x92\x83</section><section>a_b</section>\
        <table><tr><th>k<th>a long heading<tr><td>1<td>2</table>\
        <ol><li><p>one<ul><li>inner</ul><li>two</ol><pre><code>if x:\n    y\n</code></pre>";
    let expected = "茶\na_b\n\n| k | a long heading\n| 1 | 2\n\n1. one\n\n  - inner\n2. two\n\n```\nif x:\n    y\n```";
    assert_eq!(fetch(200, "text/html", page, 0).ok(), expected);
}

#[test]
fn what_cannot_be_shown_is_an_error_that_says_why() {
    fetch(404, "text/html", "<p>No such page", 0).error().has("HTTP 404").has("No such page");
    fetch(200, "application/zip", b"PK\x03\x04\0\0", 0).error().has("not text (application/zip)");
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
