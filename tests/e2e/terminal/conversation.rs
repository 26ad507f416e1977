//! Talking, steering and stopping.

use serde_json::json;

use super::support::{LiveModel, Tmux, prompts};
use crate::support::model::{ModelServer, calls, says, stream};
use crate::support::{Has, User};

#[test]
fn a_conversation_shows_thinking_calls_diffs_and_usage_beneath_what_was_there() {
    let user = User::new();
    user.write("a.txt", "one\ntwo\n");
    let edit = json!({ "path": "a.txt", "edits": [{ "oldText": "two", "newText": "2" }] });
    let usage =
        json!({ "choices": [], "usage": { "prompt_tokens": 2500, "completion_tokens": 40 } });
    let answer =
        [json!({ "reasoning_content": "Let me see." }), json!({ "content": "It is **done**." })];
    let model = ModelServer::replaying(vec![
        calls(&[("read", json!({ "path": "a.txt" }))]),
        calls(&[("edit", edit)]),
        stream(&answer, "stop").replace("data: [DONE]", &format!("data: {usage}\n\ndata: [DONE]")),
        says("Welcome."),
    ]);
    let tmux = Tmux::start(&user, &model, &["--context-window", "100000", "Fix it"]);
    let screen = tmux.settle("It is done.");
    screen.has("earlier output").has("› Fix it\n").has("● read a.txt").has("ms · read 1 file");
    screen.has("changed a.txt").has("│ -two\n  │ +2\n").has("custom/test");
    screen.has("2% of 100k · ↑2.5k ↓40");
    tmux.coloured().has("[31m-two").has("[32m+2").has("[2;3mLet me see.").has("[1mdone");
    assert_eq!(tmux.variable("alternate_on"), "0");

    tmux.press(&["C-o"]).wait(r#""oldText": "two""#);
    tmux.send("Thanks").settle("Welcome.");
    assert_eq!(prompts(&model), ["Fix it", "Thanks"]);
    tmux.press(&["C-d"]).wait("exit 0, restored").has("To go on: mortise --session").lacks("────");
}

#[test]
fn enter_steers_and_alt_enter_waits_for_the_end() {
    let (user, model) = (User::new(), LiveModel::start());
    let tmux = Tmux::start(&user, &model.server, &["go"]);
    model.say(&["Looking"]);
    tmux.wait("Looking");
    tmux.write("afterwards").press(&["M-Enter"]).send("go left").send("/tools");
    tmux.wait("↳ steering: go left\n↳ follow-up: afterwards\n↳ next: /tools");

    model.send(calls(&[("ls", json!({}))]));
    model.say(&["Going left"]);
    tmux.wait("Going left").lacks("steering");
    assert_eq!(prompts(&model.server), ["go", "go left"]);
    model.end();
    model.send(says("And that too."));
    tmux.settle("  Tools\n").has("› afterwards\n\n  And that too.").lacks("↳");
    assert_eq!(prompts(&model.server), ["go", "go left", "afterwards"]);
}

#[test]
fn escape_stops_a_stalled_reply_and_gives_back_what_was_queued() {
    let (user, model) = (User::new(), LiveModel::start());
    let tmux = Tmux::start(&user, &model.server, &["go"]);
    model.say(&["Half a sent"]);
    tmux.wait("Half a sent");
    tmux.send("queued").write("draft").wait("↳ steering");
    tmux.press(&["Escape"]).settle("Aborted. The unfinished reply is discarded.");
    tmux.wait_for_draft("queued\n\n  draft");

    model.end();
    model.send(says("Again."));
    tmux.press(&["Enter"]).settle("Again.");
    model.server.bodies()[1].to_string().has(r"queued\n\ndraft").lacks("Half a sent");
}

#[test]
fn a_running_call_shows_its_output_and_escape_stops_it() {
    let user = User::new();
    let command = json!({ "command": "echo $((6 * 7)); sleep 600" });
    let model = ModelServer::replaying(vec![calls(&[("bash", command)])]);
    let tmux = Tmux::start(&user, &model, &["go"]);
    tmux.wait("Esc stops\n  │ 42");
    tmux.press(&["Escape"]).settle("Aborted.").has("✗ bash echo").has("The user aborted this call");
}

#[test]
fn a_failed_request_is_shown_and_the_conversation_goes_on() {
    let user = User::new();
    let model = ModelServer::replaying(Vec::new());
    let tmux = Tmux::start(&user, &model, &["go"]);
    tmux.settle("no reply is left").has("\n✗ ");
    tmux.send("/quit").wait("exit 0, restored");
}
