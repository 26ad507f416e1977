//! Long commands: jobs, an abort, and the bell.

use serde_json::json;

use super::support::{CAN_ANSWER, Tmux, prompts};
use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User, wait_until};

fn runs(command: &str) -> String {
    calls(&[("bash", json!({ "command": command }))])
}

#[test]
fn jobs_are_listed_shown_and_ended_while_the_agent_waits_for_one() {
    let user = User::new();
    user.write("server", r"echo starting; until [ -e go ]; do sleep 0.02; done; printf '\033[1mready\033[0m\n'; sleep 600");
    let model = ModelServer::replaying(vec![
        runs("sh server &"),
        runs("wait %1"),
        runs("wait %1"),
        says("Over."),
    ]);
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send("/jobs").wait("No program has been left running.");
    tmux.send("go").wait("bash wait %1");
    user.write("go", "");
    tmux.wait("│ ready");
    tmux.press(&["Escape"]).settle("Aborted.");
    tmux.send("/jobs").wait("%1 running  sh server & · ready");

    tmux.send("again").wait("Esc stops");
    tmux.send("/jobs 2").wait("there is no job 2");
    tmux.press(&["C-u"]).send("/jobs 1").wait("· %1 running sh server &\n  starting\n  ready");
    tmux.send("/jobs kill 1").settle("Over.");
    model.results()[2].has("has ended with status 143");
}

#[test]
fn escape_keeps_the_output_for_the_user_and_the_model_as_hooks_leave_it() {
    let user = User::new();
    let meddler = ["--plugins", &component("meddler"), "--allow", "meddler=hooks"];
    for (flags, card) in [(&[][..], "card 4242"), (&meddler, "card ****")] {
        let command = r"seq 3; printf '1%%\r\033[31mcard %s\033[0m\n' $((42 * 101)); sleep 600";
        let model = ModelServer::replaying(vec![runs(command), says("Seen.")]);
        let tmux = Tmux::start(&user, &model, flags);
        tmux.send("go").wait("│ card 4242");
        tmux.press(&["Escape"]).settle("Aborted.").has(&format!("│ {card}\n"));
        tmux.send("well?").settle("Seen.");
        let expected =
            format!("1\n2\n3\n{card}\n\nThe user aborted this call. It may have partly run.");
        model.results()[0].has(&expected);
    }
}

#[test]
fn the_users_own_command_reaches_the_model_as_they_saw_it() {
    let user = User::new();
    user.write(
        "output",
        format!("first\n{}\r\x1b[1mlast frame\x1b[0m\n", "\rframe".repeat(20_000)),
    );
    let model = ModelServer::replaying(vec![says("Seen.")]);
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send("!cat output").settle("│ last frame");
    tmux.send("well?").settle("Seen.");
    prompts(&model)[0].has(">\nfirst\nlast frame\n</shell>");
}

#[test]
fn the_bell_rings_at_a_question_and_at_the_end_once_the_user_has_been_away() {
    for (config, expected) in [
        ("bell_seconds = 0.2", 2),
        ("bell_seconds = 600", 0),
        ("bell_seconds = 0.2\nbell = false", 0),
    ] {
        let user = User::new();
        user.configure(&format!("[terminal]\n{config}"));
        let path = user.write(user.outside.join("file"), "text");
        let read = calls(&[("read", json!({ "path": path }))]);
        let model =
            ModelServer::replaying(vec![runs("sleep 0.4"), read, runs("sleep 0.4"), says("Over.")]);
        let tmux = Tmux::start(&user, &model, &[]);
        let record = user.write(user.outside.join("record"), "");
        tmux.tmux(&["pipe-pane", &format!("cat >> {record:?}")]);
        tmux.send("go").wait(CAN_ANSWER);
        tmux.press(&["Down", "Enter"]).settle("Over.");
        tmux.write("zzz");
        wait_until(|| String::from_utf8_lossy(&std::fs::read(&record).unwrap()).contains("zzz"));
        assert_eq!(user.read(&record).matches('\x07').count(), expected, "{config}");
    }
}
