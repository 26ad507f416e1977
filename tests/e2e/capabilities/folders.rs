//! Open directories, which take a path of their own to the disk.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Has, Ran, User};

#[test]
fn a_folder_gives_only_plain_files_that_the_tool_may_read() {
    let user = User::with_probe(&["read:."]).with(&["--deny", "read:private"]);
    let outside = user.write(user.outside.join("f"), "secret");
    for (path, text) in [("a", "A"), ("d/b", "B"), (".env", "secret"), ("private", "secret")] {
        user.write(path, text);
    }
    user.write("large", vec![b'x'; (256 << 10) + 1]);
    fs::hard_link(user.write("d/.env", "secret"), user.path("alias")).unwrap();
    symlink(&outside, user.path("out")).unwrap();
    Ran::of(user.program("mkfifo").arg("pipe")).succeeded();

    let far = ["../../outside/f", outside.to_str().unwrap(), "d/.env"];
    for name in
        [".env", "private", "alias", "out", "pipe", "large", "d", "..", "no"].iter().chain(&far)
    {
        let called = user.steps(&[&format!("folder . a {name} >d b")]);
        assert_eq!(called.ok(), "A - B", "{name}");
        assert_eq!(called.0["receipt"]["read"], json!([".", "a", "d", "d/b"]));
    }
}

#[test]
fn a_folder_leads_only_to_its_own_directories_that_the_tool_may_read() {
    let user = User::with_probe(&["read:."]).with(&["--deny", "read:private"]);
    user.write(user.outside.join("secret"), "");
    for path in ["private/secret", "d/b", "d/B", "d/a"] {
        user.write(path, "");
    }
    symlink(&user.outside, user.path("out")).unwrap();

    assert_eq!(user.steps(&["folder . >d * *"]).ok(), "B a b B a b");
    user.is_denied(&["folder . >private *", "folder private *", "folder out *", "folder .. *"]);
    for name in ["out", "..", "d/../..", "/", ""] {
        user.steps(&[&format!("folder . >{name} *")]).error().lacks("secret");
    }
}

#[test]
fn a_folder_does_not_mistake_scratch_space_for_the_real_tmp() {
    let user = User::with_probe(&["write:/tmp"]);
    user.steps(&["mkdir /tmp/d", "write /tmp/d/f mine", "folder /tmp >d f"]).ok().has("mine");
}
