//! Grants given at a terminal.

use std::time::Duration;

use serde_json::json;

use crate::support::components::mimic;
use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::{Called, Has, User};

const ANY: &str = r#"{"type":"object"}"#;
const QUESTION: &str = "[N]o?";

/// Has a model read a file outside the workspace twice, and gives these answers.
fn read_twice(user: &User, answers: &[&str]) -> Vec<String> {
    let read = calls(&[("read", json!({ "path": user.write(user.outside.join("f"), "text") }))]);
    let model = ModelServer::replaying(vec![read.clone(), read, says("done")]);
    let mut command = user.command(&["-p", "go"]);
    command.args(model.flags());
    let mut terminal = Terminal::run(command);
    for answer in answers {
        terminal
            .expect("The tool read, of the plugin files")
            .expect("outside/f")
            .expect(QUESTION)
            .type_line(answer);
    }
    let (code, screen) = terminal.finish();
    assert_eq!((code, screen.matches(QUESTION).count()), (0, answers.len()));
    model.results()
}

#[test]
fn an_answer_lasts_for_the_call_the_run_or_always() {
    let user = User::new();
    let results = read_twice(&user, &["o", ""]);
    assert_eq!(results[0], "text");
    results[1].has("Denied");
    assert_eq!(read_twice(&user, &["r"]), ["text", "text"]);
    assert_eq!(read_twice(&user, &["a"]), ["text", "text"]);
    assert_eq!(read_twice(&user, &[]), ["text", "text"]);
}

#[test]
fn a_stored_grant_belongs_to_one_build_of_a_plugin_and_one_workspace() {
    let user = User::new();
    let plugin = user.mortise_home.join("plugins/p.wasm");
    user.write(&plugin, mimic(&[&["t", ANY, "read:.", "state"]]));
    let mut terminal = Terminal::run(user.command(&["call", "t"]));
    terminal
        .expect(&format!("read:{}", user.workspace.display()))
        .expect("state")
        .expect(QUESTION)
        .type_line("always");
    assert_eq!(terminal.finish().0, 0);

    user.call("t", json!({})).ok();
    Called::of(user.command(&["call", "t", "-", "--json"]).current_dir(&user.outside), &json!({}))
        .error()
        .has("Denied read:.");
    user.write(&plugin, mimic(&[&["t", ANY, "read:.", "state"], &["extra", ANY]]));
    user.call("t", json!({})).error().has("Denied");
}

#[test]
fn the_clock_stops_while_the_user_decides() {
    let user = User::new();
    user.write(".env", "KEY=1");
    user.configure("[limits]\ncall_seconds = 1.5");
    let mut terminal = Terminal::run(user.command(&["call", "read", r#"{"path":".env"}"#]));
    terminal.expect("careful: it is hidden").expect(QUESTION);
    std::thread::sleep(Duration::from_secs(2));
    terminal.type_line("o").expect("KEY=1");
}

#[test]
fn a_scripts_own_timeout_also_waits_for_the_user() {
    let user = User::new();
    let path = user.write(user.outside.join("f"), "allowed at last");
    let script = format!("tool read --path {} && sleep 0.1 && echo in time", path.display());
    let arguments = json!({ "command": script, "timeout": 3 }).to_string();
    let mut terminal = Terminal::run(user.command(&["call", "bash", &arguments]));
    terminal.expect(QUESTION);
    std::thread::sleep(Duration::from_millis(3500));
    terminal.type_line("o").expect("allowed at last").expect("in time");
    assert_eq!(terminal.finish().0, 0);
}

#[test]
fn what_the_user_denied_is_not_asked_again() {
    let user = User::new().with(&["--deny", "read:f"]);
    let (code, screen) = Terminal::run(user.command(&["call", "read", r#"{"path":"f"}"#])).finish();
    assert_eq!(code, 1);
    screen.has("Denied").lacks(QUESTION);
}

#[test]
fn a_path_cannot_forge_part_of_the_question() {
    let user = User::new();
    let arguments = json!({ "path": "/x\n  read:harmless\u{1b}[1A" }).to_string();
    let mut terminal = Terminal::run(user.command(&["call", "read", &arguments]));
    terminal.expect(r"read:/x\n  read:harmless\u{1b}[1A").expect(QUESTION).type_line("n");
    terminal.finish().1.lacks("\u{1b}");
}
