//! Pastes, replies, output and sessions that are too large to show whole.

use serde_json::json;

use super::support::{Tmux, prompts};
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User};

fn numbers(prefix: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{prefix}{number}\n")).collect()
}

#[test]
fn a_huge_paste_is_refused_whole_and_a_long_line_is_shown_cut() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("Seen.")]));
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("see ").paste(&("x".repeat(8 << 20) + "!")).write("it ").wait("at most 8 MiB");
    tmux.wait_for_draft("see it");
    let long = "Z".repeat(100_000);
    let screen = tmux.paste(&long).press(&["Enter"]).settle("Seen.");
    assert_eq!(screen.matches('Z').count(), 4000 - "see it ".len());
    assert!(prompts(&model) == [format!("see it {long}")]);
}

#[test]
fn nested_long_and_invisible_markdown_is_shown_to_its_end() {
    let reply = [
        format!("{} quoted", ">".repeat(20_000)),
        format!("{}linked", "[*".repeat(20_000)),
        format!("before{}after", "\u{200b}".repeat(20_000)),
        format!("|Heading|\n|-|\n{}", numbers("|row", 150)),
        format!("```rust\nlet a;\n{}\nlet b;\n```\nEnd.", "x".repeat(1024)),
    ];
    let (user, model) = (User::new(), ModelServer::replaying(vec![says(&reply.join("\n\n"))]));
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.settle("End.").replace('\u{200b}', "");
    screen.has("quoted").has("row150").has("  before\n").has("  after\n");
    assert_eq!(screen.matches("Heading").count(), 2);
    assert_eq!(tmux.coloured().matches("[35mlet").count(), 1);
}

#[test]
fn a_call_shows_the_start_of_its_result_error_or_diff() {
    let user = User::new();
    user.write("a.txt", "y".repeat(600) + &numbers("\nold", 1));
    user.write("b.txt", numbers("line", 9));
    let edit = json!({ "oldText": "y".repeat(600), "newText": numbers("new", 60) });
    let model = ModelServer::replaying(vec![
        calls(&[("read", json!({ "path": "b.txt" }))]),
        calls(&[("bash", json!({ "command": "seq 101 130; false" }))]),
        calls(&[("edit", json!({ "path": "a.txt", "edits": [edit] }))]),
        says("End."),
    ]);
    let screen = Tmux::start(&user, &model, &["go"]).settle("End.");
    screen.has("line4\n  │ … 5 more lines").has("│ 130").lacks("│ 120");
    screen.has("+new38\n  │ … ").has("y…\n");
}

#[test]
fn only_the_end_of_a_commands_output_or_of_a_session_is_kept() {
    let user = User::new();
    let model = ModelServer::replaying((0..32).map(|_| says("Reply.")).collect());
    let first = Tmux::start(&user, &model, &[]);
    first.send("!seq 100000").settle("│ 100000");
    for number in 1..=32 {
        first.send(&format!("prompt {number}")).settle(&format!("prompt {number}\n"));
        first.wait_for(|screen| screen.matches("Reply.").count() == number);
    }
    assert!(prompts(&model)[0].has("start of the output is left out").len() < 51 << 10);
    first.send("/quit").wait("exit 0");
    Tmux::start(&user, &model, &["-c"])
        .wait("prompt 32")
        .has("4 earlier messages")
        .lacks("prompt 2\n");
}

#[test]
fn undo_and_completion_look_back_only_so_far() {
    let (user, model) = (User::new(), ModelServer::replaying(Vec::new()));
    let directory = ["d".repeat(250), "e".repeat(250)].join("/");
    user.write(format!("{directory}/the-file-name"), "");
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write(&format!("a{}b", " ".repeat(100))).press(&["C-_"; 110]).write("!");
    tmux.wait_for_draft("a!");
    tmux.write(&format!(" @{directory}/the-file")).wait("→ ddd");
    tmux.write("-").wait_for(|screen| !screen.contains("→ ddd"));
}
