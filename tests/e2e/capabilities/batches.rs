//! Batched reads, which take a path of their own to the disk.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::components::mimic;
use crate::support::{Has, Ran, User};

#[test]
fn a_batch_gives_only_plain_files_that_the_tool_may_read() {
    let user = User::with_probe(&["read:."]).with(&["--deny", "read:d/private"]);
    let outside = user.write(user.outside.join("f"), "secret");
    for (path, text) in [("a", "A"), ("d/b", "B"), (".env", "secret"), ("d/private", "secret")] {
        user.write(path, text);
    }
    fs::hard_link(user.write("d/.env", "secret"), user.path("alias")).unwrap();
    for (target, link) in [(&outside, "out"), (&user.outside, "out-dir"), (&user.path("d"), "in")] {
        symlink(target, user.path(link)).unwrap();
    }
    Ran::of(user.program("mkfifo").arg("pipe")).succeeded();

    for path in
        [".env", "d/private", "in/private", "alias", "out", "out-dir/f", "pipe", "d", "d/..", "no"]
    {
        let called = user.steps(&[&format!("batch a {path} in/b")]);
        assert_eq!(called.ok(), "A - B", "{path}");
        assert_eq!(called.0["receipt"]["read"], json!(["a", "d/b"]));
    }
}

#[test]
fn a_batch_does_not_mistake_scratch_space_for_the_real_tmp() {
    let user = User::with_probe(&["write:/tmp"]);
    user.steps(&["mkdir /tmp/d", "write /tmp/d/f mine", "batch /tmp/d/f"]).ok().has("mine");

    let real = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::write(&real, "real").unwrap();
    let path = real.path().to_str().unwrap();
    let user = user.with(&["--allow", &format!("probe=read:{path}")]);
    assert_eq!(user.steps(&["write /tmp/f x", &format!("batch /tmp/f {path}")]).ok(), "- -");
}

#[test]
#[cfg(target_os = "linux")]
fn a_batch_leaves_out_a_file_that_misstates_its_size() {
    let user = User::with_probe(&["read:/proc/version"]);
    user.steps(&["read /proc/version"]).ok().has("Linux");
    assert_eq!(user.steps(&["batch /proc/version"]).ok(), "-");
}

#[test]
fn what_the_host_holds_for_batches_is_bounded() {
    let user = User::with_probe(&["read:."]);
    user.write("fits", vec![b'x'; 256 << 10]);
    user.write("large", vec![b'x'; (256 << 10) + 1]);
    let read = user.steps(&[&format!("batch large{}", " fits".repeat(17))]).ok();
    let served: Vec<_> = read.split(' ').map(|contents| contents != "-").collect();
    assert_eq!(served, [&[false], &[true; 16][..], &[false]].concat());

    user.write("hoard.wasm", mimic(&[&["batches", r#"{"type":"object"}"#]]));
    let refusals = user.call_with("batches", json!({}), &["--plugins", "hoard.wasm"]).error();
    assert_eq!(refusals.matches("at most 256 paths, of 4096 bytes").count(), 2, "{refusals}");
    assert_eq!(refusals.has("finish one first").matches("at most 16 batches").count(), 1);
}
