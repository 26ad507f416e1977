use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;

use serde_json::json;

use crate::support::components::mimic;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Called, Has, Ran, User};

#[test]
fn standard_file_operations_work_and_are_on_the_receipt() {
    let user = User::with_probe(&["write:."]);
    let called = user.steps(&[
        "mkdir a/b",
        "write a/f one",
        "append a/f two",
        "rename a/f a/b/g",
        "chmod a/b/g 4750",
        "read a/b/g",
        "mode a/b/g",
        "rename a c",
        "remove-tree c",
    ]);
    assert_eq!(called.ok(), "onetwo750");
    assert_eq!(
        called.0["receipt"]["written"],
        json!(["a", "a/b", "a/b/g", "a/f", "c", "c/b", "c/b/g"])
    );
    assert!(called.0["receipt"]["read"].as_array().unwrap().contains(&json!("a/b/g")));
    assert_eq!(fs::read_dir(&user.workspace).unwrap().count(), 0);
}

#[test]
fn a_read_grant_changes_nothing() {
    let user = User::with_probe(&["read:."]);
    user.write("d/f", "text");
    fs::create_dir(user.path("empty")).unwrap();
    assert_eq!(user.steps(&["read d/f"]).ok(), "text");
    user.is_denied(&[
        "write d/f x",
        "append d/f x",
        "replace d/f x",
        "write new x",
        "chmod d/f 777",
        "touch d/f",
        "mkdir e",
        "remove d/f",
        "rmdir empty",
        "rename d e",
        "link d/f g",
        "symlink d/f g",
    ]);
    user.steps(&["touch-open d/f"]).error();
    assert_eq!(user.read("d/f"), "text");
}

#[test]
fn nothing_outside_a_grant_can_be_read_or_even_found() {
    let user = User::with_probe(&["write:."]);
    user.write("../private/f", "secret");
    user.write("../work-not/f", "secret");
    let absolute = format!("read {}", user.home.join("private/f").display());
    user.is_denied(&[
        "read ../private/f",
        &absolute,
        "read ../work-not/f",
        "list ..",
        "write ../new x",
    ]);
    // What exists and what does not must look the same.
    user.is_denied(&[
        "stat ../private/f",
        "stat ../private/none",
        "details ../private/f",
        "details ../private/none",
        "list ../private/../work",
        "list ../none/../work",
    ]);
}

#[test]
fn hidden_files_are_listed_but_never_opened_moved_or_deleted() {
    let user = User::with_probe(&["write:*"]);
    for path in
        [".env", "app/.env.local", "../.ssh/id", "../.aws/credentials", "../.mortise/secrets.json"]
    {
        user.write(path, "secret");
        let steps = [
            "read @",
            "write @ x",
            "replace @ x",
            "remove @",
            "rename @ moved",
            "link @ linked",
            "chmod @ 777",
        ];
        user.is_denied(&steps.map(|step| step.replace('@', path)).each_ref().map(String::as_str));
    }
    user.is_denied(&[
        "list ../.ssh",
        "read /proc/self/environ",
        "remove-tree app",
        "rename app moved",
        "read .ENV",
    ]);
    assert_eq!(user.steps(&["list ."]).ok(), ".env app");
    assert_eq!(user.read("app/.env.local"), "secret");
    assert_eq!(user.with(&["--allow", "probe=read:.env"]).steps(&["read .env"]).ok(), "secret");
}

#[test]
fn env_files_that_hold_no_secret_are_open() {
    let user = User::with_probe(&["read:."]);
    for path in [".env.example", ".env.test", "later/.env", "venv/.env/bin/activate"] {
        user.write(path, "x");
    }
    user.git(&["init", "-q"]);
    user.git(&["add", ".env.test"]);
    user.git(&["add", "--intent-to-add", "later/.env"]);
    user.steps(&[
        "read .env.example",
        "read .env.test",
        "list venv/.env",
        "read venv/.env/bin/activate",
    ])
    .ok();
    user.is_denied(&["read later/.env"]);
}

#[test]
fn git_is_read_only() {
    let user = User::with_probe(&["write:."]);
    user.write("sub/.git/config", "x");
    user.write("payload/config", "x");
    user.steps(&["read sub/.git/config"]).ok();
    user.is_denied(&[
        "write sub/.git/config y",
        "rename sub/.git gone",
        "rename sub moved",
        "rename payload .git",
        "symlink payload .git",
        "mkdir .GIT",
    ]);
}

#[test]
fn no_tool_changes_a_bound_database_or_a_plugin_directory() {
    let user = User::with_probe(&["write:."]).with(&[
        "--db",
        "db=data/shop.sqlite",
        "--plugins",
        "tools/plugins",
    ]);
    user.write("data/shop.sqlite", "");
    user.write("tools/plugins/p.wasm", mimic(&[&["p", r#"{"type":"object"}"#]]));
    user.write("other", "x");
    for path in [
        "data/shop.sqlite",
        "data/shop.sqlite-wal",
        "data/shop.sqlite-journal",
        "tools/plugins/p.wasm",
        "tools/plugins/new.wasm",
    ] {
        user.is_denied(&[
            &format!("write {path} x"),
            &format!("rename other {path}"),
            &format!("symlink other {path}"),
        ]);
        user.call("write", json!({ "path": path, "content": "x" }))
            .error()
            .has("read-only by default");
    }
    user.is_denied(&[
        "rename data moved",
        "rename tools moved",
        "remove-tree tools",
        "link data/shop.sqlite alias",
    ]);
    user.steps(&["write data/notes x"]).ok();
}

#[test]
fn special_files_are_refused_without_waiting() {
    let user = User::with_probe(&["write:*"]);
    Ran::of(user.program("mkfifo").arg("fifo")).succeeded();
    let _socket = UnixListener::bind(user.path("socket")).unwrap();
    user.is_denied(&[
        "read fifo",
        "write fifo x",
        "replace fifo x",
        "read socket",
        "write /dev/null x",
    ]);
    assert_eq!(user.steps(&["list ."]).ok(), "fifo socket");
}

#[test]
fn a_name_that_is_not_utf8_is_listed_and_can_be_opened() {
    let user = User::with_probe(&["read:."]);
    user.write(OsStr::from_bytes(b"caf\xe9"), "latin");
    user.write("caf\u{10fee9}", "lookalike");
    let listed = user.steps(&["list ."]).ok();
    let contents: Vec<_> =
        listed.split(' ').map(|name| user.steps(&[&format!("read {name}")]).ok()).collect();
    assert_eq!(contents, ["latin", "lookalike"]);
}

#[test]
fn dots_and_empty_paths_never_remove_a_parent() {
    let user = User::with_probe(&["write:."]);
    fs::create_dir_all(user.path("a/b")).unwrap();
    user.write("file", "x");
    for step in [
        "rmdir a/b/.",
        "rename a/b/.. c",
        "remove file/",
        "read file/.",
        "read file/../file",
        "read none/../file",
    ] {
        user.steps(&[step]).error();
    }
    assert!(user.path("a/b").exists() && user.path("file").exists());
}

#[test]
fn tmp_is_scratch_space_for_each_plugin() {
    let user = User::with_probe(&["write:/tmp"]);
    let name = format!("/tmp/scratch-test-{}", std::process::id());
    let model = ModelServer::replaying(vec![
        calls(&[
            ("write", json!({ "path": name, "content": "bundled" })),
            ("read", json!({ "path": name })),
            ("files", json!({ "steps": [["read", name]] })),
        ]),
        says("done"),
    ]);
    user.prompt(&model).succeeded();
    let results = model.results();
    assert_eq!(results[1], "bundled");
    results[2].has("No such file");
    assert!(!fs::exists(&name).unwrap());
}

#[test]
fn a_repository_in_scratch_space_is_the_tools_own() {
    let command = "git init -q /tmp/clone && rm -r /tmp/clone && ! test -e /tmp/clone";
    User::new().call("bash", json!({ "command": command })).ok();
}

#[test]
fn a_directory_that_a_native_program_turns_into_a_link_is_followed() {
    let user = User::new();
    user.write("a/f", "old");
    user.write("b/f", "new");
    let command = "cat a/f; /bin/sh -c 'rm -r a; ln -s b a'; cat a/f";
    assert_eq!(user.call("bash", json!({ "command": command })).ok(), "oldnew\n[Deleted: a/f]");
}

#[test]
fn a_workspace_at_or_above_the_home_directory_gets_no_default_grant() {
    let user = User::new();
    user.write("../notes", "private");
    let mut command = user.command(&["call", "read", "-", "--json"]);
    Called::of(command.current_dir(&user.home), &json!({ "path": "notes" }))
        .error()
        .has("--allow read:notes");
}
