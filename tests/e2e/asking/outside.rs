//! One script outside the jail.

use serde_json::{Value, json};

use super::Attended;
use crate::support::components::mimic;
use crate::support::{Has, User};

fn outside(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command, "outside": true }))
}

#[test]
fn the_user_sees_all_of_it_and_can_allow_it_only_once() {
    let user = User::new().with(&["--allow", "unjailed:*"]);
    user.write(user.home.join(".ssh/id"), "key");
    let script = "cat ~/.ssh/id\necho \" $AGENT\" >>made; cat made";
    let mut command = user.command(&["--mode", "rpc"]);
    command.env("AGENT", "socket");
    let mut run = Attended::of(command, &[outside(script), outside(script)]);
    run.next(&["once"]).has("key socket");
    assert_eq!(run.questions[0]["options"], json!(["no", "once", "no-because"]));
    assert_eq!(run.questions[0]["permission"]["command"], script);
    run.next(&["no"]).has("the user refused it").lacks("key");
    assert_eq!(user.read("made"), " socket\n");

    run.command("/undo");
    run.command("/undo");
    assert!(!user.path("made").exists());
}

#[test]
fn it_never_runs_unasked_and_a_denial_keeps_it_from_being_asked() {
    let user = User::new();
    let (tool, arguments) = outside("touch made");
    user.call_with(tool, arguments, &["--allow", "unjailed:*"])
        .error()
        .has("Give them the command");
    for denial in ["exec:*", "unjailed:*"] {
        let command = user.command(&["--mode", "rpc", "--deny", denial]);
        Attended::of(command, &[outside("touch made")]).next(&[]).has("rules deny");
    }
    assert!(!user.path("made").exists());
}

#[test]
fn a_bash_that_a_tool_could_have_written_is_passed_over() {
    let user = User::new();
    let impostor = user.write("bin/bash", "#!/bin/sh\necho impostor");
    std::fs::set_permissions(impostor, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let mut command = user.command(&["--mode", "rpc"]);
    command.env("PATH", format!("{}:/usr/bin:/bin", user.path("bin").display()));
    assert_eq!(Attended::of(command, &[outside("echo real")]).next(&["once"]), "real\n");
}

#[test]
fn no_plugin_can_declare_what_only_the_user_may_name() {
    let user = User::new();
    let tool = ["t", r#"{"type":"object"}"#, "exec:git", "unjailed:git"];
    user.write(user.mortise_home.join("plugins/p.wasm"), mimic(&[&tool]));
    let listed = user.run(&["plugin", "list"]);
    (listed.stdout + &listed.stderr).has("only the user can name");
}
