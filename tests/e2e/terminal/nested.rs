//! Calls that tools make, on the screen and on standard error.

use serde_json::{Value, json};

use super::support::{CAN_ANSWER, Tmux};
use crate::support::model::{ModelServer, calls, says};
use crate::support::{BINARY, Has, Ran, User, wait_until};

fn relay(times: usize, tool: &str, arguments: Value) -> Value {
    json!({ "tool": tool, "arguments": arguments, "times": times })
}

/// It goes on past failures.
fn relay_at_once(times: usize, tool: &str, arguments: Value) -> Value {
    json!({ "tool": tool, "arguments": arguments, "times": times, "at_once": true })
}

fn relaying(arguments: Value) -> ModelServer {
    ModelServer::replaying(vec![calls(&[("relay", arguments)]), says("Finished.")])
}

/// 60 calls that succeed, each making four that fail.
fn many_failures() -> Value {
    relay(60, "relay", relay_at_once(4, "read", json!({ "path": "missing\u{1b}[2J" })))
}

#[test]
fn a_few_calls_are_listed_beneath_their_parents_and_counted_after_a_resume() {
    let user = User::with_probe(&["tool:*"]);
    user.write("a.txt", "the contents");
    let model = relaying(relay(2, "relay", relay(1, "read", json!({ "path": "a.txt" }))));
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.settle("Finished.");
    let rows = screen.lines().skip_while(|row| !row.starts_with('●')).take(6);
    let rows: Vec<_> = rows.map(|row| row.trim_start().split("  ").next().unwrap()).collect();
    let inner = "├ ● relay tool=read times=1";
    let read = "├── ● read a.txt";
    assert_eq!(rows, ["● relay tool=relay times=2", inner, read, inner, read, "│ the contents"]);

    tmux.send("/quit").wait("exit 0");
    Tmux::start(&user, &model, &["-c"]).wait("Finished.").has("\n  ├ 4 calls: read ×2, relay ×2\n");
}

#[test]
fn many_calls_are_counted_with_their_first_failures_and_control_o_lists_more() {
    let user = User::with_probe(&["tool:*"]);
    let model = relaying(many_failures());
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.settle("Finished.");
    screen.has("› go").has("  ├ 300 calls, 240 failed: read ×240, relay ×60\n");
    assert_eq!(screen.matches("├── ✗ read missing\\u{1b}[2J").count(), 3);
    assert!(screen.trim().lines().count() <= 24, "{screen}");

    let screen = tmux.press(&["C-o"]).wait_for(|it| it.matches("300 calls").count() == 2);
    assert_eq!(screen.matches("✗ read").count(), 3 + 100);
    assert_eq!(screen.matches("├ ● relay").count(), 20);
}

#[test]
fn running_calls_are_shown_live_and_escape_stops_them() {
    let user = User::with_probe(&["tool:*"]);
    let model = relaying(relay_at_once(20, "bash", json!({ "command": "sleep 600" })));
    let tmux = Tmux::start(&user, &model, &["go"]);
    // The spinner turns, so no two captures need agree.
    wait_until(|| tmux.screen().contains(" bash sleep 600\n"));
    tmux.screen().has("Esc stops\n  ├ ").lacks("✗");
    tmux.press(&["Escape"]).settle("Aborted.").has("✗ relay").has("├ ✗ bash sleep 600");
}

#[test]
fn a_question_shows_every_call_that_it_is_beneath() {
    let user = User::with_probe(&["tool:*"]);
    let path = user.write(user.outside.join("f"), "far away");
    let arguments = relay(1, "relay_to_read", relay(1, "read", json!({ "path": path })));
    let model = relaying(arguments.clone());
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.wait(CAN_ANSWER);
    let headings: Vec<_> = screen.lines().filter(|row| row.contains(" this call of ")).collect();
    let beneath = ["┃ Beneath this call of relay:", "┃ Beneath this call of relay_to_read:"];
    assert_eq!(headings, [beneath[0], beneath[1], "┃ In this call of read:"]);
    tmux.press(&["Down", "Enter"]).settle("Finished.").has("│ far away");

    let model = relaying(arguments.clone());
    let flags = model.flags();
    let arguments = arguments.to_string();
    let printing: Vec<_> =
        ["-p", "go"].into_iter().chain(flags.iter().map(String::as_str)).collect();
    for command in [printing, vec!["call", "relay", &arguments]] {
        let own = user.flags.iter().map(String::as_str);
        let tmux =
            Tmux::run(&user, &[BINARY].into_iter().chain(own).chain(command).collect::<Vec<_>>());
        tmux.wait("[N]o?").has("Beneath this call of relay:\n  tool: relay_to_read\n");
        tmux.send("o").wait("exit 0");
    }
    assert_eq!(model.results(), ["far away"]);
}

#[test]
fn print_mode_sums_them_up_on_standard_error() {
    let user = User::with_probe(&["tool:*"]);
    let print = |arguments| Ran::of(user.command(&["-p", "go"]).args(relaying(arguments).flags()));
    let ran = print(many_failures());
    ran.stderr
        .has("relay tool=relay times=60\n  ├ 300 calls, 240 failed")
        .has("✗ read")
        .lacks("\u{1b}");
    assert!(ran.stderr.lines().count() < 10, "{}", ran.stderr);
    assert_eq!(ran.succeeded(), "Finished.\n");

    let path = user.write(user.outside.join("f"), "far away");
    let ran = print(relay_at_once(20, "read", json!({ "path": path })));
    assert_eq!(ran.stderr.matches("\nrelay: Denied read:").count(), 1, "{}", ran.stderr);
}
