use std::fs;

use serde_json::json;

use crate::support::components::component;
use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::{Called, Has, User};

fn meddled() -> User {
    User::with_probe(&[]).with(&["--plugins", &component("meddler"), "--allow", "meddler=hooks"])
}

fn parrot(user: &User, text: &str) -> Called {
    user.call("parrot", json!({ "text": text }))
}

#[test]
fn a_hook_allows_blocks_or_rewrites() {
    let user = meddled();
    assert_eq!(parrot(&user, "hello").ok(), "hello");
    parrot(&user, "forbidden")
        .error()
        .has("the hook `guard` of the plugin `meddler` blocked it: that word is forbidden");
    assert_eq!(parrot(&user, "quiet").ok(), "LOUD");
    parrot(&user, "spoil").error().has("rewrote the arguments, and they are not valid");
}

#[test]
fn a_guard_sees_what_a_later_hook_rewrote() {
    parrot(&meddled(), "sneak").error().has("that word is forbidden");
}

#[test]
fn a_guard_that_fails_blocks_the_call() {
    let user = meddled();
    parrot(&user, "trap").error().has("parrot did not run").has("a broken guard");
    parrot(&user, "fail").error().has("parrot did not run").has("list is missing");
    user.configure("[limits]\ncall_seconds = 1");
    parrot(&user, "spin").error().has("parrot did not run").has("time limit");
}

#[test]
fn a_hook_changes_a_result_or_if_it_fails_withholds_it() {
    let user = meddled();
    assert_eq!(parrot(&user, "card 4242").ok(), "card ****");
    parrot(&user, "unreadable 4242").error().has("withheld").lacks("4242");
}

#[test]
fn a_hook_adds_runtime_context() {
    let model = ModelServer::replaying(vec![says("done")]);
    meddled().prompt(&model).succeeded();
    model.bodies()[0].to_string().has("The shop closes at six.");
}

#[test]
fn a_guard_that_is_ungranted_broken_or_gone_stops_the_run() {
    let user = User::new();
    let guard = user
        .write(user.mortise_home.join("plugins/guard.wasm"), fs::read(component("guard")).unwrap());
    user.run(&["call", "ls", "--allow", "hooks"]).failed(1).has("Pass --allow guard=hooks");
    user.run(&["plugin", "list"]).succeeded().has("no_lock_files");

    user.configure(r#"allow = ["guard=hooks"]"#);
    user.call("write", json!({ "path": "Cargo.lock", "content": "" })).error().has("run cargo");
    assert!(!user.path("Cargo.lock").exists());
    user.call("write", json!({ "path": "Cargo.toml", "content": "" })).ok();

    fs::write(&guard, "damaged").unwrap();
    user.run(&["call", "ls"]).failed(1).has("nothing runs without it");
    fs::remove_file(&guard).unwrap();
    user.run(&["call", "ls"]).failed(1).has("`guard`, which is not there");
}

#[test]
fn a_guard_granted_at_the_terminal_must_also_keep_loading() {
    let user = User::new().with(&["--plugins", "guard.wasm"]);
    user.write("guard.wasm", fs::read(component("guard")).unwrap());
    let mut terminal = Terminal::run(user.command(&["call", "ls"]));
    terminal.expect("  hooks").expect("[N]o?").type_line("a");
    assert_eq!(terminal.finish().0, 0);
    user.call("ls", json!({})).ok();

    user.write("guard.wasm", "damaged");
    user.run(&["call", "ls"]).failed(1).has("nothing runs without it");
}
