//! `examples/commit-on-exit`, with real git.

use serde_json::json;

use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran, User};

/// With the flags that the example's own comment gives.
fn committer() -> User {
    let mut user = User::new();
    let plugin = user.outside.join("commit.wasm");
    std::fs::copy(component("commit_on_exit"), &plugin).unwrap();
    user = user.with(&["--plugins", plugin.to_str().unwrap()]);
    for need in ["conversation", "model", "exec:git", "read:.", "write:.git"] {
        user = user.with(&["--allow", &format!("commit={need}")]);
    }
    user.write(user.home.join(".gitconfig"), "[user]\nname = Ada\nemail = ada@localhost\n");
    user
}

fn with_repository() -> User {
    let user = committer();
    user.git(&["init", "--initial-branch=main"]);
    user.write("a.txt", "old\n");
    user.git(&["add", "."]);
    user.git(&["commit", "-m", "Begin"]);
    user
}

fn git(user: &User, arguments: &[&str]) -> String {
    Ran::of(user.program("git").args(arguments)).stdout
}

#[test]
fn it_commits_with_the_models_message_or_else_a_plain_one() {
    let user = with_repository();
    let write = calls(&[("write", json!({ "path": "b.txt", "content": "new\n" }))]);
    let model = ModelServer::replaying(vec![write, says("I made b."), says("Add b\n\nand more")]);
    let ran = user.prompt(&model);
    ran.stderr.has("commit: Committed ").has(": Add b");
    assert_eq!(ran.succeeded(), "I made b.\n");
    model.bodies()[2].to_string().has("I made b.").has("b.txt | 1 +");

    user.write("a.txt", "newer\n");
    user.prompt(&ModelServer::replaying(vec![says("done")])).succeeded();
    let log = git(&user, &["log", "--format=%an: %s"]);
    assert_eq!(log, "Ada: Save the work of a Mortise session\nAda: Add b\nt: Begin\n");
    assert_eq!(git(&user, &["status", "--porcelain"]), "");
}

#[test]
fn it_does_nothing_with_no_repository_no_change_or_a_conflict() {
    let remarks = |user: &User| {
        let model = ModelServer::replaying(vec![says("done")]);
        let ran = user.prompt(&model);
        assert_eq!((ran.code, model.bodies().len()), (Some(0), 1), "{ran:#?}");
        ran.stderr
    };
    remarks(&committer()).lacks("commit");
    let user = with_repository();
    remarks(&user).lacks("commit");

    for branch in [&["switch", "-c", "other"][..], &["switch", "main"]] {
        user.git(branch);
        user.write("a.txt", branch.concat());
        user.git(&["commit", "-am", "Change"]);
    }
    git(&user, &["merge", "other"]);
    remarks(&user).has("some files have conflicts");
    assert_eq!(git(&user, &["status", "--porcelain"]), "UU a.txt\n");
}
