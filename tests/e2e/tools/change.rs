//! `write` and `edit`.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::utf16;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{BINARY, Has, Ran, User, seeded};

fn edits(path: &str, edits: &[(&str, &str)]) -> Value {
    json!({ "path": path, "edits": edits.iter().map(|(old, new)| json!({ "oldText": old, "newText": new })).collect::<Vec<_>>() })
}

#[track_caller]
fn edited(before: impl AsRef<[u8]>, changes: &[(&str, &str)]) -> Vec<u8> {
    let user = User::new();
    let path = user.write("f", before);
    user.call("edit", edits("f", changes)).ok();
    fs::read(path).unwrap()
}

#[track_caller]
fn refused(before: impl AsRef<[u8]>, changes: &[(&str, &str)]) -> String {
    let user = User::new();
    let path = user.write("f", &before);
    let error = user.call("edit", edits("f", changes)).error();
    assert_eq!(fs::read(path).unwrap(), before.as_ref());
    error
}

#[test]
fn one_edit_can_be_given_flat() {
    let user = User::new();
    user.write("f", "a b c");
    user.call("edit", json!({ "path": "f", "oldText": "a", "newText": "" })).ok();
    let mut both = edits("f", &[("b", "B")]);
    both["oldText"] = "c".into();
    user.call("edit", both.clone()).error().has("oldText and newText go together");
    both["newText"] = "C".into();
    user.call("edit", both).ok().has("2 edits");
    assert_eq!(user.read("f"), " B C");
    user.call("edit", json!({ "path": "f" })).error().has("edits is missing");
}

#[test]
fn an_accent_matches_whether_it_was_saved_composed_or_not() {
    assert_eq!(edited("a cafe\u{301}.", &[("café", "bar")]), b"a bar.");
    assert_eq!(edited("a café.", &[("cafe\u{301}", "bar")]), b"a bar.");
    assert_eq!(edited("é e\u{301}", &[("é", "x")]), "x e\u{301}".as_bytes());
}

#[test]
fn line_endings_are_kept() {
    assert_eq!(edited("a\r\nb\r\n", &[("a\nb", "a\nx\nb")]), b"a\r\nx\r\nb\r\n");
    assert_eq!(edited("a\r\nb\r\n", &[("a", "a\nx")]), b"a\r\nx\r\nb\r\n");
    assert_eq!(edited("a\r\nb\nc\r\nd\n", &[("a\nb\nc\nd", "A\nb\nc\nD")]), b"A\r\nb\nc\r\nD\n");
}

#[test]
fn the_byte_order_mark_and_encoding_are_kept() {
    assert_eq!(edited("\u{feff}one\n", &[("one", "два")]), "\u{feff}два\n".as_bytes());
    assert_eq!(edited(utf16("one\r\n"), &[("one\n", "два\n")]), utf16("два\r\n"));
}

#[test]
fn bytes_that_are_not_utf8_are_never_rewritten() {
    assert_eq!(edited(b"one\ncaf\xe9\n", &[("one", "two")]), b"two\ncaf\xe9\n");
    assert_eq!(edited(b"one\ncaf\xe9\n", &[("one", "thé")]), b"th\xe9\ncaf\xe9\n");
    refused(b"one\ncaf\xe9\n", &[("one", "中")]).has("cannot hold");
    refused(b"one\n\xe9\0", &[("one", "thé")]).has("only ASCII");
    let user = User::new();
    user.write("f", b"\xef\xbb\xbfcaf\xe9\n");
    user.call("write", json!({ "path": "f", "content": "caf\u{fffd}\nmore\n" }))
        .error()
        .has("would lose them");
}

#[test]
fn the_mode_and_a_symlink_are_kept() {
    let user = User::new();
    let real = user.write("real", "one");
    fs::set_permissions(&real, Permissions::from_mode(0o751)).unwrap();
    symlink("real", user.path("link")).unwrap();
    user.call("edit", edits("link", &[("one", "two")])).ok();
    assert_eq!(user.read("real"), "two");
    user.call("write", json!({ "path": "link", "content": "three" })).ok();
    assert_eq!(
        (user.read("real"), real.metadata().unwrap().permissions().mode() & 0o777),
        ("three".into(), 0o751)
    );
    assert!(user.path("link").is_symlink());

    symlink(user.write(user.outside.join("f"), "one"), user.path("out")).unwrap();
    user.call("edit", edits("out", &[("one", "two")])).error().has("Denied write:");
}

#[test]
fn edits_of_one_file_in_one_turn_all_land_in_order() {
    let user = User::new();
    user.write("f", "0");
    let mut batch: Vec<_> =
        (0..8).map(|n| ("edit", edits("f", &[(&n.to_string(), &(n + 1).to_string())]))).collect();
    batch.push(("read", json!({ "path": "f" })));
    let model = ModelServer::replaying(vec![calls(&batch), says("done")]);
    user.prompt(&model).succeeded();
    assert_eq!(model.results()[8], "8");
}

#[test]
fn a_bad_match_changes_nothing_and_helps_the_next_attempt() {
    let code = "fn a() {\n\tlet total = 1;\n}\nfn b() {\n\tlet count = 1;\n}\n";
    refused(code, &[("fn a", "fn c"), (" = 1;", " = 2;")])
        .has("edits[1].oldText: it matches at lines 2, 5");
    refused(code, &[("fn b() {\n    let count = 1;", "")])
        .has("closest text is at line 4")
        .has("\n\tlet count = 1;");
    refused(code, &[("let totl = 1;", "let total = 1;")]).has("newText is already at line 2");
    refused(code, &[("fn a()", "x"), ("a() {", "y")]).has("overlap");
    refused("aaa", &[("aa", "b")]).has("matches at lines 1, 1");
    refused(code, &[("", "x")]).has("empty");
    refused(code, &[("total", "total")]).has("the same");
}

#[test]
fn the_details_hold_a_diff() {
    let user = User::new();
    user.call("write", json!({ "path": "new/dir/f", "content": "a\nb\n" })).ok();
    let details = &user.call("edit", edits("new/dir/f", &[("b", "c")])).0["details"];
    assert_eq!(
        *details,
        json!({ "diff": "--- new/dir/f\n+++ new/dir/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "firstChangedLine": 2 })
    );
}

#[test]
fn write_keeps_how_the_file_was_saved() {
    let user = User::new();
    user.write("f", "\u{feff}a\r\nb\r\n");
    user.call("write", json!({ "path": "f", "content": "x\ny\n" })).ok();
    assert_eq!(user.read("f"), "\u{feff}x\r\ny\r\n");
}

#[test]
fn a_full_disk_loses_nothing() {
    let user = User::new();
    fs::create_dir(user.path("small")).unwrap();
    let script = r#"mount -t tmpfs -o size=64k none small && echo old > small/f && "$0" call write -; ls -A small; cat small/f"#;
    let mut command = user.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, BINARY]);
    let shown = Ran::fed(
        &mut command,
        json!({ "path": "small/f", "content": "x".repeat(200_000) }).to_string(),
    )
    .succeeded();
    assert!(
        shown.has("nothing was changed").has("No space left").ends_with("\nf\nold\n"),
        "{shown}"
    );
}

#[test]
fn a_kill_in_the_middle_of_the_writing_leaves_the_old_file_and_nothing_else() {
    let user = User::new();
    let body = "x".repeat(16 << 20);
    let old = format!("old\n{body}");
    let new = format!("new\n{body}");
    let arguments = edits("f", &[("old", "new")]).to_string();
    let is_partial = |file: &File| (1..new.len() as u64).contains(&file.metadata().unwrap().len());
    // On a busy machine the writing can be over before the kill arrives.
    let lands_midway = |_| {
        user.write("f", &old);
        let mut host =
            user.command(&["call", "edit", &arguments]).stdout(Stdio::null()).spawn().unwrap();
        let mut written = None;
        while !written.as_ref().is_some_and(is_partial) && host.try_wait().unwrap().is_none() {
            written = written.or_else(|| file_being_written(host.id(), &user.workspace));
        }
        host.kill().and_then(|()| host.wait()).unwrap();
        // This descriptor outlives the host, and shows how far it got.
        let is_midway = written.as_ref().is_some_and(is_partial);
        let found = user.read("f");
        assert!(found == old || (found == new && !is_midway), "the file was torn");
        if is_midway {
            assert_eq!(fs::read_dir(&user.workspace).unwrap().count(), 1);
        }
        is_midway
    };
    assert!((0..100).any(lands_midway), "no kill landed in the middle of a write");
}

/// A file in `directory`, named or not, that the process has open for writing.
fn file_being_written(process: u32, directory: &Path) -> Option<File> {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).ok()?;
    let descriptor = descriptors.flatten().map(|entry| entry.path()).find(|descriptor| {
        descriptor.symlink_metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
            && fs::read_link(descriptor).is_ok_and(|file| file.starts_with(directory))
    })?;
    File::open(descriptor).ok()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn an_edit_touches_no_other_byte(before in prop::collection::vec(prop::sample::select(&b"ab\r\n\xe9"[..]), 0..30), after in prop::collection::vec(any::<u8>(), 0..30)) {
        let file = |middle: &str| [&before[..], middle.as_bytes(), &after[..]].concat();
        prop_assert_eq!(edited(file("<old>"), &[("<old>", "<new text>")]), file("<new text>"));
    }
}
