//! Whom a rule reaches.

use serde_json::json;

use crate::support::model::{ModelServer, calls, says};
use crate::support::{Called, Has, Ran, User};

fn read(path: &str) -> serde_json::Value {
    json!({ "steps": [["read", path]] })
}

#[test]
fn a_bare_allow_reaches_a_strangers_plugin_only_when_called_by_hand() {
    let user = User::with_probe(&[]);
    user.write("f", "text");
    user.configure(r#"allow = ["read:."]"#);
    user.call("files", read("f")).error().has("--allow probe=read:f");
    assert_eq!(user.call_with("files", read("f"), &["--allow", "read:."]).ok(), "text");

    let model = ModelServer::replaying(vec![calls(&[("files", read("f"))]), says("done")]);
    let ran = user.with(&["--allow", "read:."]).prompt(&model);
    model.results()[0].has("Denied read:f");
    ran.stderr.has("--allow probe=read:f");
}

#[test]
fn a_bare_deny_reaches_all() {
    let user = User::with_probe(&["read:."]).with(&["--deny", "read:private", "--deny", "write:*"]);
    user.write("private/f", "secret");
    user.write("f", "text");
    user.call("files", read("private/f")).error().has("the user's rules deny");
    user.call("read", json!({ "path": "private/f" })).error().has("the user's rules deny");
    user.call("write", json!({ "path": "f", "content": "" })).error().has("deny write:*");
    assert_eq!(user.call("read", json!({ "path": "f" })).ok(), "text");
}

#[test]
fn a_tool_has_only_what_it_declared_itself() {
    let user = User::with_probe(&["write:."]);
    user.write("data/f", "text");
    user.write("f", "text");
    user.call("modest", read("data/f")).ok();
    user.call("modest", read("f")).error().has("did not declare").lacks("--allow");
    user.call("modest", json!({ "steps": [["write", "data/f", "x"]] }))
        .error()
        .has("did not declare");
}

#[test]
fn the_flag_in_a_denial_is_exactly_what_lifts_it() {
    let user = User::new();
    let path = user.write(user.outside.join("it's $(here)"), "text");
    let denied = user.call("read", json!({ "path": path }));
    let flag = denied.0["receipt"]["denials"][0]["flag"].as_str().unwrap();
    denied.error().has(flag);
    let mut shell = user.program("sh");
    shell.args(["-c", &format!(r#""$0" call read - {flag}"#), crate::support::BINARY]);
    assert_eq!(Ran::fed(&mut shell, json!({ "path": path }).to_string()).succeeded(), "text\n");
}

#[test]
fn a_plugin_sees_only_the_variables_named_for_it() {
    let variables = |capabilities: &[&str]| {
        let user = User::with_probe(capabilities);
        let mut command = user.command(&["call", "variables", "-", "--json"]);
        Called::of(
            command.envs([("COLOUR", "red"), ("SIZE", "9"), ("MORTISE_API_KEY", "key")]),
            &json!({}),
        )
    };
    let ungranted = variables(&[]);
    assert_eq!(ungranted.json(), json!({}));
    assert_eq!(ungranted.0["receipt"]["denials"][0]["flag"], "--allow probe=env:COLOUR");
    assert_eq!(variables(&["env:SIZE"]).json(), json!({ "SIZE": "9" }));
    assert_eq!(variables(&["env:*"]).json(), json!({ "COLOUR": "red" }));
}

#[test]
fn rules_before_and_after_a_subcommand_all_hold() {
    let user = User::new();
    user.write("f", "text");
    let arguments = ["--deny", "read:f", "call", "read", r#"{"path":"f"}"#, "--deny", "net:*"];
    user.run(&arguments).stdout.has("the user's rules deny");
}

#[test]
fn a_run_protects_its_session_and_keeps_denied_text_out_of_its_prompt() {
    let user = User::new().with(&["--session", "s.jsonl", "--deny", "files=read:hr"]);
    user.configure(r#"deny = ["fils=read:x"]"#);
    std::os::unix::fs::symlink(user.write("hr/pay", "SALARIES"), user.path("AGENTS.md")).unwrap();
    let write = calls(&[("write", json!({ "path": "s.jsonl", "content": "gone" }))]);
    let model = ModelServer::replaying(vec![write, says("done")]);
    user.prompt(&model).stderr.has("the plugin `fils`, but there is none");
    model.results()[0].has("read-only by default");
    model.bodies()[0].to_string().lacks("SALARIES");
}

#[test]
fn a_deny_overrides_a_narrower_stored_grant_but_not_a_narrower_flag() {
    let user = User::new();
    let file = user.outside.join("f");
    let grant = format!("write:{}", user.outside.display());
    user.run(&["plugin", "grant", "files", &grant]).succeeded();
    let write = |flags| user.call_with("write", json!({ "path": file, "content": "" }), flags);
    write(&["--deny", "write:*"]).error().has("deny write:*");
    assert!(!file.exists());
    write(&[]).ok();
    let exception = ["--deny", "write:*", "--allow", &grant];
    write(&exception).ok();
}
