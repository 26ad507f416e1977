//! `mortise session export`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran, User};

const MARKUP: &str = r#"</pre></title>"><script>alert(1)</script><img src=x onerror=alert(1)>"#;

#[test]
fn text_stays_text_wherever_it_came_from() {
    let user = User::new();
    let answer = format!(
        "**bold** {MARKUP}\n\n{MARKUP}\n\n[run](javascript:alert(1)) ![pixel](https://example.com/a.png) \
         <javascript:alert(2)> \u{202e}\n\n```\"><script>\ncode\n```"
    );
    let model = ModelServer::replaying(vec![
        calls(&[
            ("write", json!({ "path": "<script>.txt", "content": MARKUP })),
            ("<script>", json!({ "<script>": [MARKUP] })),
        ]),
        says(&answer),
    ]);
    Ran::fed(user.command(&["-p", MARKUP]).args(model.flags()), MARKUP).succeeded();

    let page = user.run(&["session", "export", "-o", "-"]).succeeded();
    page.lacks("<script").lacks("<img").lacks("href=\"javascript").lacks("\u{202e}");
    page.has("<strong>bold</strong>").has("run (javascript:alert(1))").has("default-src 'none'");
    page.has(r#"href="https://example.com/a.png">pixel</a>"#).has(r#"class="added">+&lt;/pre&gt;"#);
}

#[test]
fn the_page_is_private_and_replaces_neither_a_link_s_target_nor_a_session() {
    let user = User::new();
    user.run(&["session", "export"]).failed(1).has("no session");
    let model = ModelServer::replaying(vec![says("hello")]);
    Ran::of(user.command(&["-p", "go", "--session", "s.jsonl"]).args(model.flags())).succeeded();

    let printed = user.run(&["session", "export", "s.jsonl"]).succeeded();
    let path = printed.trim_end();
    user.read(path).has("hello");
    assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);

    fs::remove_file(path).unwrap();
    let decoy = user.write(user.outside.join("decoy"), "mine");
    symlink(&decoy, path).unwrap();
    user.run(&["session", "export", "s.jsonl"]).failed(1).has("not a regular file");
    assert_eq!(user.read(decoy), "mine");
    user.run(&["session", "export", "s.jsonl", "-o", "s.jsonl"]).failed(1).has("is a session");
}

#[test]
fn it_replaces_an_earlier_export_and_no_other_file() {
    let user = User::new();
    let model = ModelServer::replaying(vec![says("hello")]);
    user.prompt(&model).succeeded();
    user.write("index.html", "<!doctype html>\nmine");
    user.run(&["session", "export", "-o", "index.html"]).failed(1).has("not an earlier export");
    user.read("index.html").has("mine");
    for _ in 0..2 {
        user.run(&["session", "export", "-o", "page.html"]).succeeded();
    }
}
