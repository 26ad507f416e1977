//! The snapshot and the jail's survey, begun while the model thinks.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::{Mutex, mpsc};

use serde_json::json;

use super::{assert_tree, native, runs, tree};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, User, wait_until};

const SNAPSHOT_IS_READY: &str = "undo's snapshot is ready for the first program";
const SURVEY_IS_READY: &str = "the survey is ready for the first program";

/// A run whose model thinks until the test gives it a reply.
struct Thinking {
    host: Child,
    model: ModelServer,
    replies: mpsc::Sender<String>,
    log: PathBuf,
}

impl Thinking {
    fn start(user: &User) -> Self {
        let (replies, next) = mpsc::channel::<String>();
        let next = Mutex::new(next);
        let model = ModelServer(Server::start(move |_, socket| {
            if let Ok(reply) = next.lock().unwrap().recv() {
                respond(socket, 200, &["content-type: text/event-stream"], reply);
            }
        }));
        let log = user.outside.join("log");
        let mut command = user.command(&["-p", "go"]);
        command.args(model.flags()).env("MORTISE_LOG", "debug");
        command.stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        Self { host: command.spawn().unwrap(), model, replies, log }
    }

    /// Gives the whole log so far.
    fn wait_for(&self, line: &str) -> String {
        let log = || fs::read_to_string(&self.log).unwrap();
        wait_until(|| log().contains(line));
        log()
    }

    fn reply(&self, reply: String) {
        self.replies.send(reply).unwrap();
    }

    /// Gives the tools' results.
    fn finish(mut self) -> Vec<String> {
        self.reply(says("done"));
        wait_until(|| self.host.try_wait().unwrap().is_some());
        assert!(self.host.wait().unwrap().success());
        self.model.results()
    }
}

impl Drop for Thinking {
    fn drop(&mut self) {
        _ = self.host.kill().and_then(|()| self.host.wait());
    }
}

fn journals(user: &User) -> usize {
    let store = user.mortise_home.join("undo");
    tree(&store).keys().filter(|path| path.parent().is_some_and(|it| it.ends_with("runs"))).count()
}

#[test]
fn undo_gives_back_what_the_user_changed_while_the_model_thought() {
    for (config, is_copied) in [("", true), ("[undo]\nquota_mib = 1", false)] {
        let user = User::new();
        user.configure(config);
        for file in ["edited", "deleted", "linked", "written", "moved/file", "same/file"] {
            user.write(file, file.repeat(3000));
        }
        fs::hard_link(user.path("linked"), user.outside.join("twin")).unwrap();
        let run = Thinking::start(&user);
        run.wait_for(SNAPSHOT_IS_READY).has(&format!("is_copied={is_copied}"));

        user.write("edited", "mine");
        user.write("new/deep/file", "mine");
        user.write(user.outside.join("twin"), "mine");
        fs::remove_file(user.path("deleted")).unwrap();
        fs::rename(user.path("moved"), user.path("same/moved")).unwrap();
        let mine = tree(&user.workspace);
        run.reply(runs("echo agent >written"));
        run.reply(runs(&native("rm -r *")));
        run.finish()[1].lacks("cannot undo");
        assert!(tree(&user.workspace).is_empty());
        user.run(&["undo"]).succeeded();
        assert_tree(&user, &mine, config);
        assert_eq!(journals(&user), 0);
    }
}

#[test]
fn a_kill_during_the_first_program_loses_nothing_of_its_call() {
    let user = User::new();
    user.write("a", "a");
    user.write("b", "b");
    let whole = tree(&user.workspace);
    let run = Thinking::start(&user);
    run.wait_for(SNAPSHOT_IS_READY);
    run.reply(runs(&format!("rm a; {}", native("rm b; sleep 600"))));
    wait_until(|| !user.path("b").exists());
    drop(run);
    user.run(&["undo", "--force"]).succeeded();
    assert_tree(&user, &whole, "after the undo");
}

#[test]
fn secrets_and_repositories_that_appear_while_the_model_thinks_are_guarded() {
    let user = User::new();
    user.write("old/.env", "decoy");
    user.write("app/main.c", "");
    let run = Thinking::start(&user);
    run.wait_for(SURVEY_IS_READY);
    user.write("app/.env", "decoy");
    user.write("new/deep/.env", "decoy");
    fs::rename(user.path("old"), user.path("renamed")).unwrap();
    user.git(&["init", "-q", "app"]);
    run.reply(runs(&native("cat app/.env new/deep/.env renamed/.env; touch app/.git/x")));
    let result = run.finish().remove(0);
    result.lacks("decoy").has("Read-only file system");
    assert_eq!(result.matches("Permission denied").count(), 3, "{result}");
}

#[test]
fn a_run_ends_without_waiting_for_its_snapshot() {
    let user = User::new();
    user.call("write", json!({ "path": "file", "content": "text" })).ok();
    // A collection holds the store like this, and so no copy can be made.
    let store = File::open(user.mortise_home.join("undo/v1")).unwrap();
    store.lock().unwrap();
    let run = Thinking::start(&user);
    wait_until(|| journals(&user) == 1);
    run.reply(calls(&[("read", json!({ "path": "file" }))]));
    run.wait_for(SURVEY_IS_READY).lacks(SNAPSHOT_IS_READY);
    run.finish()[0].has("text");
    assert_eq!(journals(&user), 0);
}

#[test]
fn nothing_is_begun_where_no_program_may_run_or_in_the_home_directory() {
    let mut at_home = User::new();
    at_home.workspace = at_home.home.clone();
    let denied = User::new().with(&["--deny", "exec:*"]);
    for (user, reason) in [(at_home, "holds the home directory"), (denied, "none may run")] {
        let run = Thinking::start(&user);
        run.wait_for(reason);
        run.finish();
        assert!(!user.mortise_home.join("undo").exists());
    }
}
