//! The permission prompt.

use serde_json::json;

use super::support::{CAN_ANSWER, Tmux};
use crate::support::components::{component, mimic};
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
    let (joined, _) = joined.split_once("The directory").unwrap();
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

#[test]
fn at_the_keyboard_a_refusal_can_have_a_reason_and_a_rule_needs_no_question() {
    let user = User::new();
    let read = calls(&[("read", json!({ "path": user.write(user.outside.join("f"), "text") }))]);
    let model = ModelServer::replaying(vec![read.clone(), says("One."), read, says("Two.")]);
    let tmux = Tmux::start(&user, &model, &["go"]);
    tmux.wait(CAN_ANSWER);
    tmux.press(&["Up", "Up", "Enter"]).wait("instead?");
    tmux.send("look in docs").settle("One.");
    tmux.send(&format!("/allow read:{}", user.outside.display())).wait("until Mortise exits.");
    tmux.send("again").settle("Two.");
    model.results()[0].has("look in docs");
    assert_eq!(model.results()[1], "text");
}

/// Mortise, asking for `write:.git` for this command.
fn asking<'a>(user: &'a User, command: &str) -> (Tmux<'a>, ModelServer) {
    let call = calls(&[("bash", json!({ "command": command, "needs": ["write:.git"] }))]);
    let model = ModelServer::replaying(vec![call, says("Finished.")]);
    (Tmux::start(user, &model, &["go"]), model)
}

/// What is on the screen itself, without the scrollback.
fn in_view(tmux: &Tmux<'_>) -> String {
    tmux.tmux(&["capture-pane", "-p"])
}

/// Joins the rows that were wrapped, and drops the spaces, since a row may end in one.
fn unwrapped(screen: &str) -> String {
    screen.replace("\n┃       ", "").replace(' ', "")
}

#[test]
fn a_long_command_is_shown_to_its_end_and_again_after_a_resize() {
    let user = User::new();
    let command = format!("git add {} && git reset --hard", "文档/notes.md ".repeat(30).trim());
    let whole = format!("command:{}\n", command.replace(' ', ""));
    let (tmux, _model) = asking(&user, &command);
    tmux.wait(CAN_ANSWER).lacks("off screen");
    unwrapped(&in_view(&tmux)).has(&whole);

    tmux.press(&["Down"]).wait("→ Allow once");
    tmux.resize(50, 40);
    let screen = tmux.wait_for(|it| it.matches("asks for").count() == 2 && it.contains(CAN_ANSWER));
    let restated =
        screen.rsplit_once("In this call").unwrap().1.lacks("→ Allow once").lacks("off screen");
    unwrapped(restated).has(&whole);
    tmux.resize(50, 12);
    tmux.wait("It starts off screen");
}

#[test]
fn padding_and_invisible_characters_hide_nothing() {
    let user = User::new();
    let command = format!(
        "rm -r src{}echo one{}; rm\u{a0}a\u{200b}b\u{e0041}\u{3164}\r\n# done",
        "\n \t".repeat(100) + "\n",
        " ".repeat(3000),
    );
    let (tmux, _model) = asking(&user, &command);
    tmux.wait(CAN_ANSWER).lacks("off screen");
    in_view(&tmux).has(
        "┃   command:\n\
         ┃   │ rm -r src\n\
         ┃   │ [100 blank lines]\n\
         ┃   │ echo one [3000 spaces] ; rm\\u{a0}a\\u{200b}b\\u{e0041}\\u{3164}\\r\n\
         ┃   │ # done\n",
    );
}

#[test]
fn a_command_taller_than_the_screen_says_so_and_can_be_paged_through() {
    let user = User::new();
    let lines: Vec<_> = (1..=60).map(|number| format!("echo step-{number}.")).collect();
    let (tmux, _model) = asking(&user, &lines.join("\n"));
    let screen = tmux.wait(CAN_ANSWER);
    lines.iter().for_each(|line| _ = screen.has(&format!("┃   │ {line}\n")));
    in_view(&tmux).has("It starts off screen: PgUp shows all").lacks("step-1.");

    // With no scrollback at all, the pages still hold every line.
    let mut pages = String::new();
    let mut first_row = 1;
    while !pages.contains("asks for") {
        tmux.press(&[if first_row == 1 { "PageUp" } else { "PageDown" }]);
        let is_next = |screen: &str| {
            let end = screen.split_once("┃ Rows ").and_then(|(_, rest)| rest.split(' ').nth(2));
            end.and_then(|end| end.parse::<usize>().ok()).filter(|&end| end >= first_row)
        };
        first_row = is_next(&tmux.wait_for(|screen| is_next(screen).is_some())).unwrap() + 1;
        pages += &in_view(&tmux);
    }
    lines.iter().for_each(|line| _ = pages.has(line));
    tmux.wait(CAN_ANSWER);
    tmux.press(&["Down", "Enter"]).settle("Finished.").has("Allowed once.");
}

#[test]
fn a_question_shows_the_arguments_that_a_hook_put_in_and_every_capability() {
    let user = User::new().with(&["--plugins", &component("meddler"), "--allow", "meddler=hooks"]);
    let hosts: Vec<_> = (0..40).map(|number| format!("net:host{number}.example.com")).collect();
    let tool =
        ["parrot", r#"{"type":"object"}"#].into_iter().chain(hosts.iter().map(String::as_str));
    user.write(user.mortise_home.join("plugins/p.wasm"), mimic(&[&tool.collect::<Vec<_>>()]));
    let model = ModelServer::replaying(vec![calls(&[("parrot", json!({ "text": "quiet" }))])]);
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.wait(CAN_ANSWER);
    screen.has("┃   text: LOUD\n").has("It starts off screen");
    hosts.iter().for_each(|host| _ = screen.has(&format!("┃   {host}\n")));
}

#[test]
fn the_plain_question_shows_the_whole_call_and_says_when_it_has_scrolled() {
    let user = User::new();
    let command = format!("git reset --hard\u{200b}{}", "\necho filler".repeat(30));
    let arguments = json!({ "command": command, "needs": ["write:.git"] }).to_string();
    let tmux = Tmux::run(&user, &[BINARY, "call", "bash", &arguments]);
    let screen = tmux.wait("[N]o?");
    screen.has("  command:\n  │ git reset --hard\\u{200b}\n");
    assert_eq!(screen.matches("  │ echo filler\n").count(), 30);
    in_view(&tmux).has("taller than the screen");
}
