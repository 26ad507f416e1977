//! The permission prompt.

use serde_json::json;

use super::support::{CAN_ANSWER, Tmux};
use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{BINARY, Has, User};

fn reading_outside(user: &User, name: &str, times: usize) -> ModelServer {
    let path = user.write(user.outside.join(name), "text");
    let read = calls(&[("read", json!({ "path": path }))]);
    ModelServer::replaying([vec![read; times], vec![says("Finished.")]].concat())
}

#[test]
fn a_question_names_plugin_tool_and_right_and_its_answer_lasts_as_chosen() {
    let user = User::new();
    let model = reading_outside(&user, "f", 4);
    let tmux = Tmux::start(&user, &model, &["go"]);
    let wanted = format!("┃   read:{}/f\n", user.outside.display());
    tmux.wait(CAN_ANSWER).has("┃ The tool read, of the plugin files, asks for:\n").has(&wanted);

    let next = |record: &str| tmux.wait_for(|it| it.contains(record) && it.contains(CAN_ANSWER));
    tmux.press(&["Up", "Enter"]);
    next("┃ Denied.");
    tmux.press(&["Down", "Enter"]);
    next("┃ Allowed once.");
    tmux.press(&["Down", "Down", "Enter"]);
    assert_eq!(tmux.settle("Finished.").matches("asks for").count(), 3);
    let results = model.results();
    results[0].has("Denied");
    assert_eq!(results[1..], ["text"; 3]);
    tmux.send("/permissions").wait("for this run");
}

#[test]
fn nothing_typed_ahead_or_typed_on_answers_a_question() {
    let user = User::new();
    let model = reading_outside(&user, "f", 1);
    let tmux = Tmux::start(&user, &model, &[]);
    // In one burst, which goes on while the question appears.
    let burst = ["send-keys", "-N", "50", "Down", "Enter", ";", "run-shell", "sleep 0.01", ";"];
    tmux.tmux(&[&["send-keys", "go", "Enter", ";"][..], &burst.repeat(60)].concat());
    tmux.wait(CAN_ANSWER);

    tmux.send("y").send("a").press(&["Enter"]).paste("\u{1b}[B\r").press(&["Down"]).send("1");
    tmux.wait(CAN_ANSWER).lacks("Allowed").lacks("Denied");
    assert_eq!(model.bodies().len(), 1);
    tmux.press(&["Escape"]).settle("Aborted.").has("┃ Not answered.").has("› y\n\n  a\n");
}

#[test]
fn a_question_longer_than_the_screen_is_shown_whole_and_cannot_be_forged() {
    let user = User::new();
    let name = format!("{}x\n┃   read:harmless\u{1b}[2J", "deep/".repeat(450));
    let model = reading_outside(&user, &name, 1);
    let screen = Tmux::start(&user, &model, &["go"]).wait(CAN_ANSWER);
    let joined = screen.split_once("asks for").unwrap().1.replace("\n┃       ", "");
    assert_eq!(joined.matches("deep/").count(), 450);
    joined.has(r"x\n┃").has(r"read:harmless\u{1b}[2J").lacks("\n┃   read:harmless");
}

#[test]
fn a_guard_can_ask_before_the_conversation_is_open() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("Finished.")]));
    let (flags, plugin) = (model.flags(), component("meddler"));
    let flags = flags.each_ref().map(String::as_str);
    let tmux = Tmux::run(&user, &[&[BINARY, "--plugins", &plugin][..], &flags].concat());
    tmux.wait(CAN_ANSWER).has("of the plugin meddler").has("┃   hooks");
    tmux.send("early").wait("↳ next: early");
    tmux.wait(CAN_ANSWER);
    tmux.press(&["Down", "Down", "Enter"]).settle("Finished.").has("› early");
}
