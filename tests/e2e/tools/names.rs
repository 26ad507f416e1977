//! Names that differ only as people cannot see or type, and directories that are links.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

/// As saved, as typed, and as spelt out.
const NAMES: [(&str, &str, &str); 5] = [
    ("9.00\u{202f}AM.txt", "9.00 AM.txt", r#""9.00\u202fAM.txt""#),
    ("cafe\u{301}/menu.txt", "café/menu.txt", r#""cafe\u0301/menu.txt""#),
    ("d’écran–2.txt", "d'écran-2.txt", r#""d’écran–2.txt""#),
    ("\u{200e}plan.txt", "plan.txt", r#""\u200eplan.txt""#),
    ("old /notes.txt", "old/notes.txt", r#""old /notes.txt""#),
];

#[test]
fn a_look_alike_is_read_and_found_but_changed_only_by_its_exact_name() {
    for (real, typed, spelt) in NAMES {
        let user = User::new();
        user.write(real, "one\n");
        let read = user.call("read", json!({ "path": typed }));
        read.ok().has("one\n").has(spelt);
        assert_eq!(read.0["receipt"]["denials"], json!([]));
        user.call("grep", json!({ "pattern": "one", "path": typed }))
            .ok()
            .has(&format!("{real}:1:"));
        assert_eq!(user.call("find", json!({ "pattern": typed })).ok(), real);
        user.call("edit", json!({ "path": typed, "oldText": "one", "newText": "two" }))
            .error()
            .has(spelt);
        user.call("write", json!({ "path": typed, "content": "two" })).error().has(spelt);
        assert_eq!(user.read(real), "one\n");
        assert!(!user.path(typed).exists());

        let model = ModelServer::replaying(vec![says("done")]);
        Ran::of(user.command(&["-p", &format!("see @\"{typed}\"")]).args(model.flags()))
            .succeeded();
        model.bodies()[0].to_string().has(r">\none\n");
    }
}

#[test]
fn several_look_alikes_are_named_and_a_directory_gets_no_twin() {
    let user = User::new();
    user.write("a\u{a0}b/f", "");
    user.call("write", json!({ "path": "a b/c/new", "content": "" })).error().has(r#""a\u00a0b""#);
    user.write("a\u{202f}b/f", "");
    user.call("read", json!({ "path": "a b/f" })).error().has(r#""a\u00a0b/f" and "a\u202fb/f""#);
}

#[test]
fn a_look_alike_is_no_way_round_a_rule() {
    let user = User::new();
    user.write(".env", "SECRET");
    user.call("read", json!({ "path": ".e\u{200b}nv" })).error().lacks("SECRET");
    let model = ModelServer::replaying(vec![says("done")]);
    Ran::of(user.command(&["-p", "@.e\u{200b}nv"]).args(model.flags()))
        .failed(1)
        .has("may not read");
}

#[test]
fn a_search_names_the_linked_directories_that_it_passes_over() {
    let user = User::new();
    user.write("shared/guide.md", "needle\n");
    user.write("app/main.rs", "");
    symlink("../shared", user.path("app/docs")).unwrap();
    symlink("main.rs", user.path("app/file")).unwrap();
    symlink("nowhere", user.path("app/broken")).unwrap();
    let note = "\n\n[Linked directories are not searched, unless given as path: app/docs]";
    let grep =
        |path, glob| user.call("grep", json!({ "pattern": "needle", "path": path, "glob": glob }));
    assert_eq!(grep("app", "*.md").ok(), format!("No matches.{note}"));
    assert_eq!(grep("app", "!docs").ok(), "No matches.");
    assert_eq!(grep("app/docs", "*.md").ok(), "app/docs/guide.md:1: needle");
    assert_eq!(
        user.call("find", json!({ "pattern": "*.md" })).ok(),
        format!("shared/guide.md{note}")
    );

    symlink(&user.outside, user.path("app/far")).unwrap();
    let found = grep("app", "*.md");
    found.ok().has("[Links to places that need a grant are not searched: app/far]");
    assert_eq!(found.0["receipt"]["denials"], json!([]));
}
