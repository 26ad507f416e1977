//! The files in Mortise's home.

use serde_json::json;

use crate::support::components::mimic;
use crate::support::{Has, User};

#[test]
fn a_mistake_in_the_config_is_an_error_that_names_its_line() {
    let user = User::new();
    for (text, message) in [
        ("model = \"m\"\ndenny = []", "line 2: unknown field `denny`"),
        ("[limits]\ncall_secs = 1", "unknown field `call_secs`"),
        ("[limits]\ncall_seconds = 0", "from 0.001"),
        ("deny = [\"reed:x\"]", "not a capability"),
        ("version = 2\nfuture = true", "from a newer Mortise"),
        ("[databases]\na = postgres://u:hunter2@h/d", "line 2"),
    ] {
        user.configure(text);
        user.run(&["call", "ls"]).failed(1).has("config.toml").has(message).lacks("hunter2");
    }
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let user = User::new();
    user.configure("\u{feff}version = 1\r\ndeny = [\"read:ключи\"]\r\n");
    user.call("ls", json!({ "path": "ключи" })).error().has("the user's rules deny");
}

#[test]
fn the_configs_paths_start_from_the_config_and_never_the_workspace() {
    let user = User::new();
    user.configure("plugins = [\"more\"]\n[databases]\nshop = \"shop.sqlite\"");
    user.write(user.mortise_home.join("shop.sqlite"), "");
    user.write(user.mortise_home.join("more/p.wasm"), mimic(&[&["mine", r#"{"type":"object"}"#]]));
    user.write("more/p.wasm", mimic(&[&["planted", r#"{"type":"object"}"#]]));
    user.run(&["plugin", "list"]).succeeded().has("mine").lacks("planted");
    user.call("sql", json!({ "database": "shop", "query": "SELECT 1" })).ok();
}

#[test]
fn a_stored_file_from_a_newer_release_is_refused_untouched() {
    let user = User::new();
    let newer = r#"{"version":2,"secrets":[]}"#;
    let path = user.write(user.mortise_home.join("secrets.json"), newer);
    user.run(&["secret", "remove", "A"]).failed(1).has("from a newer Mortise");
    assert_eq!(user.read(path), newer);
}
