//! Results, timeouts and rights.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{NO_EXEC, bash};
use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User};

#[test]
fn a_result_has_both_streams_the_status_and_the_programs() {
    let user = User::new();
    let called = bash(&user, "echo a; echo b >&2; sh -c 'echo c'; cat; exit 3");
    assert_eq!(called.error(), "a\nb\nc\n\nCommand exited with code 3");
    assert_eq!(called.0["details"], json!({ "exitCode": 3, "programs": ["sh"] }));
    assert_eq!(bash(&user, "true").ok(), "(no output)");
}

#[test]
fn long_output_keeps_its_ends_and_saves_the_whole() {
    let user = User::new();
    let called = bash(&user, "seq 100000");
    let text = called.ok();
    assert!(text.starts_with("1\n2\n"), "{text:.20}");
    text.has("\n40\n[…]\n99801\n");
    text.has(
        "100000\n\n[Showing lines 1-40 and lines 99801-100000 of 100000. Full output: /tmp/bash-",
    );
    let name = text.split("Full output: /tmp/").nth(1).unwrap().split(']').next().unwrap();
    let saved = called.0["receipt"]["written"][0].as_str().unwrap().has(name);
    let expected: String = (1..=100_000).map(|number| format!("{number}\n")).collect();
    assert!(fs::read_to_string(saved).unwrap() == expected);

    let text = bash(&user, "yes é | head -200000 | tr -d '\\n'").ok();
    text.has("é\n\n[Showing the end of line 1.").lacks("\u{fffd}");
    assert!(text.len() < 9000);

    bash(&user, "seq 2000").ok().has("\n1000\n").lacks("Showing");
    let text = bash(&user, "seq -f %099g 600").ok();
    text.has("0020\n[…]\n").has("[Showing lines 1-20 and lines 520-600 of 600.");
    bash(&user, "seq -f %099g 500").ok().lacks("Showing");
}

#[test]
fn later_calls_find_the_saved_output_and_the_background_program() {
    let user = User::new();
    let run = |command: &str| calls(&[("bash", json!({ "command": command }))]);
    let server = ModelServer::replaying(vec![
        run("{ until [ -e go ]; do sleep 0.01; done; seq 99999 && touch done; } & seq 5000"),
        run("touch go; until [ -e done ]; do sleep 0.01; done; mv /tmp/bash-*.log /tmp/saved"),
        calls(&[("read", json!({ "path": "/tmp/saved", "limit": 3 }))]),
        says("done"),
    ]);
    user.prompt(&server).succeeded();
    server.results()[1].lacks("timed out");
    server.results()[2].has("1\n2\n3");
}

#[test]
fn a_timeout_also_kills_what_a_finished_program_left_behind() {
    let user = User::new();
    // The daemon holds the lock for as long as it lives.
    let daemon = "setsid -f flock lock sh -c 'touch held; exec sleep 600'; until [ -e held ]; do sleep 0.01; done; sleep 600";
    let server = ModelServer::replaying(vec![
        calls(&[("bash", json!({ "command": daemon, "timeout": 2 }))]),
        calls(&[("bash", json!({ "command": "[ -e held ] && flock -w 20 lock echo free" }))]),
        says("done"),
    ]);
    user.prompt(&server).succeeded();
    assert_eq!(server.results()[1], "free\n");
}

#[test]
fn streaming_utilities_take_more_than_the_memory_limit() {
    let script = "yes $(printf %0999d 0) | head -40000 | grep 0 | sed s/0/1/ | cut -c2- | tail -n +2 | tee /dev/null | wc -l";
    let user = User::new().with(NO_EXEC);
    user.configure("[limits]\nmemory_mib = 16");
    assert_eq!(bash(&user, script).ok(), "39999\n");
    bash(&user, &script.replace("grep 0", "sort")).error().has("memory limit");
}

#[test]
fn a_timeout_keeps_the_output_and_stops_whatever_runs() {
    let user = User::new();
    user.write("file", "text\n");
    for endless in [
        "sleep 100",
        "while :; do :; done",
        "yes > /dev/null",
        "sed -i ':a;ba' file",
        "sh -c 'trap \"\" TERM; sleep 100'",
    ] {
        let called = user
            .call("bash", json!({ "command": format!("echo before; {endless}"), "timeout": 0.5 }));
        called.error().has("before\n").has("timed out after 0.5 seconds");
        assert_eq!(called.0["details"]["exitCode"], 124);
    }
    assert_eq!(bash(&user, "ls -A; cat file").ok(), "file\ntext\n");
    user.call("bash", json!({ "command": "true", "timeout": 120_000 })).error().has("in seconds");
}

#[test]
fn a_background_program_does_not_hold_the_call() {
    let called =
        User::new().call("bash", json!({ "command": "sleep 1000 & echo ok", "timeout": 100 }));
    called.ok().has("ok\n\n[Still running, as job %1.");
}

#[test]
fn a_refusal_names_the_program_and_comes_before_any_change() {
    let user = User::new().with(NO_EXEC);
    bash(&user, "touch made; git status").error().has("Nothing was run").has("exec:git");
    bash(&user, "touch made; sort -R x").error().has("the built-in sort").has("exec:sort");
    bash(&user, "touch made; eval true").error().has("`eval`").has("exec:bash");
    assert!(!user.path("made").exists());

    // Known only as it runs, it still cannot be silenced or built upon.
    user.write("kept", "text");
    bash(&user, "p=git; $p log 2>/dev/null > kept || true; touch made")
        .error()
        .has("stopped here")
        .has("exec:git");
    assert_eq!(user.read("kept"), "text");
    assert!(!user.path("made").exists());
}

#[test]
fn one_program_can_be_allowed_alone() {
    let user = User::new().with(NO_EXEC).with(&["--allow", "exec:git"]);
    assert_eq!(bash(&user, "git --version | cut -d' ' -f1").ok(), "git\n");
    bash(&user, "echo a | xargs sh -c true").error().has("exec:sh");
}

#[test]
fn needs_are_the_users_to_grant() {
    let user = User::new();
    user.git(&["init"]);
    let arguments = json!({ "command": "touch made .git/made", "needs": ["write:.git"] });
    user.call("bash", arguments.clone()).error().has("--allow");
    assert!(!user.path("made").exists());
    user.call_with("bash", arguments, &["--allow", "write:.git"]).ok();
    assert!(user.path(".git/made").exists());
}

#[test]
fn a_failure_on_a_rule_names_the_rule() {
    let user = User::new();
    user.git(&["init"]);
    user.write("a", "");
    user.write(".env", "KEY=decoy");
    let outside = user.write(user.outside.join("file"), "decoy");
    assert!(bash(&user, "git add a").error().ends_with("--allow write:.git"));
    bash(&user, "echo > .git/config").error().has("--allow").has("write:");
    for reader in ["cat", "/bin/cat"] {
        bash(&user, &format!("{reader} ./.env")).error().has("--allow").lacks("decoy");
        bash(&user, &format!("{reader} {outside:?}")).error().has("--allow").lacks("decoy");
    }
    bash(&user, "cat .env; true").ok().has("--allow");
    bash(&user, "/bin/cat ./missing /etc/missing").error().lacks("--allow");
}

#[test]
fn a_denial_is_never_taken_for_a_missing_file() {
    for flags in [&[], NO_EXEC] {
        let user = User::new().with(flags);
        user.write("text", "old\n");
        user.write(".env", "KEY=decoy");
        let outside = user.write(user.outside.join("template"), "new\n");
        let edit = format!("sed -i -e '1r {}' -e 1d text; true", outside.display());
        bash(&user, &edit).error().has("--allow read:");
        assert_eq!(bash(&user, "cat text; [ -s .env ] && ls").ok(), "old\ntext\n");
        bash(&user, &format!("[ -f {outside:?} ] || echo missing")).ok().has("--allow read:");
    }
}

#[test]
fn a_protected_file_survives_a_copy_and_remove() {
    let user = User::new().with(NO_EXEC);
    user.write("app/.env", "KEY=decoy");
    user.write("app/code", "code");
    bash(&user, "cp -r app new && rm -rf app").error().has(".env");
    bash(&user, "mv app /tmp/app").error().has(".env");
    assert_eq!((user.read("app/.env"), user.read("app/code")), ("KEY=decoy".into(), "code".into()));
}

#[test]
fn the_systems_files_are_seen_as_the_jail_shows_them() {
    let user = User::new();
    symlink("/bin/sh", user.path("python")).unwrap();
    bash(&user, "[ -x python ] && command -v /bin/sh && ./python -c 'exit 3'")
        .error()
        .has("/bin/sh\n")
        .has("code 3")
        .lacks("Denied");
    for command in [
        "[ -x python ]",
        "[ -f /etc/passwd ]",
        "grep -q root /etc/passwd",
        "read line < /etc/passwd",
        "cd /usr/bin",
        "for f in /bin/s?; do test -e $f; done",
    ] {
        bash(&user, command).ok();
    }
}

#[test]
fn the_users_own_utility_comes_first() {
    let user = User::new();
    let own = user.write("bin/sort", "#!/bin/sh\necho mine\n");
    fs::set_permissions(own, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(bash(&user, "PATH=$PWD/bin:$PATH; sort").ok(), "mine\n");
}

#[test]
fn an_installed_wasi_command_is_a_stage_like_any_other() {
    let user = User::new().with(NO_EXEC).with(&["--plugins", &component("shout")]);
    assert_eq!(bash(&user, "echo quiet | shout | tr Q q; shout <<< here").ok(), "qUIET\nHERE\n");
}

#[test]
fn an_installed_command_has_only_what_it_was_granted() {
    let user = User::new().with(&["--plugins", &component("shout")]);
    user.write("note", "private");
    let (read, variable) =
        (json!({ "command": "shout $PWD/note" }), json!({ "command": "shout -e TZ" }));
    user.call("bash", read.clone()).error().has("--allow").lacks("PRIVATE");
    assert_eq!(user.call_with("bash", read, &["--allow", "shout=read:."]).ok(), "PRIVATE");
    assert_eq!(user.call("bash", variable.clone()).ok(), "(no output)");
    assert_eq!(user.call_with("bash", variable, &["--allow", "shout=env:TZ"]).ok(), "UTC");
}

#[test]
fn an_installed_command_shadows_nothing() {
    let user = User::new();
    let commands = ["awk", "sort"].map(|name| user.outside.join(format!("{name}.wasm")));
    commands.iter().for_each(|path| _ = fs::copy(component("shout"), path).unwrap());
    let user = user.with(&["--plugins", commands[0].parent().unwrap().to_str().unwrap()]);
    assert_eq!(bash(&user, "echo a | awk 1 | sort").ok(), "a\n");
    user.call_with("bash", json!({ "command": "echo a | awk 1" }), NO_EXEC).error().has("exec:awk");
}
