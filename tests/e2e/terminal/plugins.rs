//! Plugins' commands, questions and status items.

use serde_json::json;

use super::support::Tmux;
use crate::steering::director;
use crate::support::model::{ModelServer, calls};
use crate::support::{Has, User, wait_until};

#[test]
fn a_command_is_completed_asks_and_sets_a_status_item() {
    let (user, model) = (director(), ModelServer::replaying(Vec::new()));
    let tmux = Tmux::start(&user, &model, &[]);
    // While it completes, it can neither ask nor write.
    tmux.write("/do eat ").press(&["Tab"]).wait("apple-eat-false-false");
    tmux.press(&["C-u"]).send("/do status busy").wait("director: busy");
    tmux.send("/do input Your name?")
        .wait("? The plugin `director` asks: Your name?")
        .has("No answer grants anything");
    tmux.send("Ada").wait(r#"Ok("Ada")"#).has("asks: Your name?\n  Answered.");
    assert!(!user.path("completed.txt").exists());
}

#[test]
fn enter_takes_a_plugins_suggestion_only_if_it_was_chosen() {
    let (user, model) = (director(), ModelServer::replaying(Vec::new()));
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("/do status app").wait("→ apple-status");
    tmux.press(&["Enter"]).settle("director: app").lacks("director: apple");
    tmux.write("/do status app").wait("→ apple-status");
    tmux.press(&["Down", "Enter"]).wait("director: apple-status");
}

#[test]
fn escape_stops_a_sub_agent() {
    let user = User::new();
    let model = ModelServer::replaying(vec![
        calls(&[("subagent", json!({ "tasks": [{ "prompt": "wait", "write": true }] }))]),
        calls(&[("bash", json!({ "command": "touch begun; sleep 100" }))]),
    ]);
    let tmux = Tmux::start(&user, &model, &["go"]);
    wait_until(|| user.path("begun").exists());
    tmux.wait("sleep 100");
    tmux.press(&["Escape"]).settle("Aborted.");
    assert_eq!(model.bodies().len(), 2);
}
