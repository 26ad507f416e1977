//! What the user did is not the agent's to take back.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::{assert_tree, bash, native, runs, tree};
use crate::interfaces::rpc_client::Rpc;
use crate::jail::person::Person;
use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::{Called, Has, User, wait_until};

#[test]
fn a_file_that_the_user_changed_afterwards_is_left_unless_forced_and_then_kept() {
    let user = User::new();
    user.write("a", "old");
    user.write("b", "old");
    bash(&user, "echo agent | tee a >b; mkdir made; touch made/agents").ok();
    user.write("a", "mine");
    user.write("made/mine", "mine");
    let undone = user.run(&["undo"]);
    undone
        .stdout
        .has("leave   a: somebody else has changed it")
        .has("leave   made: it holds files");
    undone.failed(1).has("mortise undo --force");
    assert_eq!([user.read("a"), user.read("b"), user.read("made/mine")], ["mine", "old", "mine"]);

    user.run(&["undo", "--force"]).succeeded();
    assert_eq!([user.read("a"), user.read("made/mine")], ["old", "mine"]);
    user.run(&["redo"]).succeeded();
    assert_eq!([user.read("a"), user.read("b"), user.read("made/agents")], ["mine", "agent\n", ""]);
}

#[test]
fn what_the_user_changes_between_calls_stays() {
    let person = Person::as_the_tests_run();
    for name in ["agents", "mine", "shared", "unwanted"] {
        person.write(name, "old\n");
    }
    let run = person.start(&[]);
    run.ok("echo 1 >>agents; echo 1 >>shared");
    person.write("mine", "new");
    person.write("shared", "old\n1\nmine\n");
    fs::remove_file(person.path("unwanted")).unwrap();
    run.ok("echo 2 >>agents; echo 2 >>shared");
    run.finish();
    person.run(&["undo"]).stdout.has("leave   shared");
    let files = ["agents", "mine", "shared"].map(|name| person.read(name));
    assert_eq!(files, ["old\n", "new", "old\n1\nmine\n"]);
    assert!(!person.path("unwanted").exists());
}

#[test]
fn a_commit_of_the_users_during_a_call_is_not_the_calls() {
    let person = Person::as_the_tests_run();
    person.write("a", "old");
    person.commit_all();
    let run = person.start(&[]);
    run.begin(&native("touch started; while test ! -e ../work/go; do sleep 0.01; done"));
    wait_until(|| person.path("started").exists());
    person.sh("git commit -q --allow-empty -m mine; touch go");
    run.finish();
    person.run(&["undo"]).succeeded().lacks(".git");
    person.sh("git log --oneline").has("mine");
}

#[test]
fn a_save_during_a_call_where_its_program_cannot_write_is_not_the_calls() {
    let person = Person::as_the_tests_run();
    person.write("docs/a", "old");
    let run = person.start(&["--deny", "write:docs"]);
    run.begin(&native("touch started; while test ! -e go; do sleep 0.01; done"));
    wait_until(|| person.path("started").exists());
    person.sh("printf mine >docs/a; touch go");
    run.finish();
    person.run(&["undo"]).succeeded().has("started").lacks("docs");
    assert_eq!(person.read("docs/a"), "mine");
}

#[test]
fn an_index_that_git_only_refreshed_is_no_change() {
    let user = User::new().with(&["--allow", "write:.git"]);
    user.write("a", "old");
    user.git(&["init", "-q"]);
    user.git(&["add", "a"]);
    user.git(&["commit", "-qm", "first"]);
    bash(&user, "echo new >a; git add a").ok();
    let staged = fs::read(user.path(".git/index")).unwrap();
    let file = fs::File::open(user.path("a")).unwrap();
    file.set_modified(std::time::SystemTime::now() - Duration::from_secs(60)).unwrap();
    user.git(&["update-index", "--refresh"]);
    assert_ne!(fs::read(user.path(".git/index")).unwrap(), staged);
    user.run(&["undo"]).succeeded();
    user.git(&["diff", "--quiet", "HEAD"]);
    user.git(&["diff", "--quiet", "--cached"]);
}

#[test]
fn a_repository_that_the_user_has_built_on_is_left_whole() {
    for agents in ["git add -A", "git commit -qam agents", "git stash -q"] {
        let person = Person::as_the_tests_run();
        person.write("a", "first");
        person.commit_all();
        person.write("a", "second");
        let flags = ["--allow", "write:.git"];
        let mut call = person.mortise();
        Called::of(
            call.args(["call", "bash", "-", "--json"]).args(flags),
            &json!({ "command": agents }),
        )
        .ok();
        std::thread::sleep(Duration::from_millis(20));
        let mine = person
            .sh("git stash pop -q || true; git commit -qam mine --allow-empty; git rev-parse HEAD");
        let is_whole = format!("git fsck --strict; git archive {} a | grep -a second", mine.trim());

        person.run(&["undo"]).stdout.has("leave   .git: somebody else");
        assert_eq!(person.sh("git rev-parse HEAD"), mine);
        person.sh(&is_whole);
        person.run(&["undo", "--force"]).succeeded();
        person.sh(&is_whole);
    }
}

#[test]
fn a_database_and_its_log_go_back_together_or_not_at_all() {
    let python = |statements: &str, ending: &str| {
        let run = format!("c = sqlite3.connect('app.db'); c.executescript('{statements}')");
        format!("/usr/bin/python3 -c \"import os, sqlite3; {run}; {ending}\"")
    };
    let rows = python("", "print(c.execute('SELECT * FROM t').fetchall())");
    for users_ending in ["c.close()", "os._exit(0)"] {
        let person = Person::as_the_tests_run();
        person.sh(&python(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)",
            "os._exit(0)",
        ));
        bash(&person, &python("DELETE FROM t", "c.close()")).ok();
        std::thread::sleep(Duration::from_millis(20));
        person.sh(&python("INSERT INTO t VALUES (99)", users_ending));
        let mine = tree(&person.workspace);
        person.run(&["undo"]).stdout.has("leave   app.db");
        assert_tree(&person, &mine, "after the undo");
        person.run(&["undo", "--force"]).succeeded();
        assert_eq!(person.sh(&rows), "[(1,)]\n");
    }
}

fn after_a_prompt(user: &User, command: &str) -> Rpc {
    let model = ModelServer::replaying(vec![runs(command), says("done")]);
    let mut rpc = Rpc::start(user, &model);
    rpc.ask("go");
    rpc
}

/// In the background, until the test opens the pipe that it makes in scratch space.
fn when_told(script: &str) -> String {
    native(&format!("mkfifo /tmp/go; (cat /tmp/go; {script}) >/dev/null 2>&1 &"))
}

fn tell(user: &User) {
    let scratch = fs::read_dir(user.mortise_home.join("sessions/scratch")).unwrap().next().unwrap();
    fs::write(scratch.unwrap().path().join("bundled/go"), "").unwrap();
}

fn undo_once_it_has_ended(rpc: &mut Rpc) -> serde_json::Value {
    std::thread::sleep(Duration::from_millis(500));
    rpc.ok(json!({ "type": "undo" }))
}

#[test]
fn what_a_background_job_does_after_its_call_is_undone_but_not_what_the_user_did_while_it_slept() {
    let user = User::new();
    user.write("src/a", "old");
    user.write("b", "old");
    let mut rpc = after_a_prompt(&user, &when_told("rm -r src; echo new >b; touch last"));
    std::thread::sleep(Duration::from_millis(500));
    user.write("mine", "mine");
    let before = tree(&user.workspace);
    std::thread::sleep(Duration::from_millis(300));
    tell(&user);
    wait_until(|| user.path("last").exists());
    assert_eq!(undo_once_it_has_ended(&mut rpc)["left"], json!([]));
    assert_tree(&user, &before, "after the undo");
}

#[test]
fn while_a_background_program_keeps_running_only_deletions_are_undone_unforced() {
    let user = User::new();
    user.write("a", "old");
    user.write("mine", "old");
    let mut rpc =
        after_a_prompt(&user, &when_told("rm a; while true; do echo x >>log; sleep 0.01; done"));
    tell(&user);
    wait_until(|| user.path("log").exists());
    user.write("mine", "new");
    let undone = undo_once_it_has_ended(&mut rpc);
    undone["left"].to_string().has(r#""path":"mine","reason":"the change may be yours"#);
    assert_eq!([user.read("a"), user.read("mine")], ["old", "new"]);
}

#[test]
fn at_a_terminal_an_undo_asks_and_spares_what_is_saved_meanwhile() {
    let user = User::new();
    bash(&user, "echo agent | tee a >b").ok();
    let mut terminal = Terminal::run(user.command(&["undo"]));
    terminal.expect("remove  a").expect("[y/N]").type_line("n");
    assert_eq!(terminal.finish().0, 1);
    assert!(user.path("b").exists());

    let mut terminal = Terminal::run(user.command(&["undo"]));
    terminal.expect("[y/N]");
    user.write("a", "mine");
    terminal.type_line("y").expect("leave   a");
    terminal.finish();
    assert_eq!(user.read("a"), "mine");
    assert!(!user.path("b").exists());
}
