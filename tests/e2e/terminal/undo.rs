//! `/diff`, `/undo`, `/redo`, and the files of a point in `/tree`.

use serde_json::json;

use super::support::{Tmux, prompts};
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User, wait_until};

fn after_two_prompts(user: &User) -> (Tmux<'_>, ModelServer) {
    user.write("notes.txt", "my notes\n");
    let runs = |command: &str| calls(&[("bash", json!({ "command": command }))]);
    let first = runs("echo draft >plan.txt");
    let second = runs("/bin/dash -c 'rm notes.txt; echo final >plan.txt'");
    let model = ModelServer::replaying(vec![
        first,
        says("Planned."),
        second,
        says("Tidied."),
        says("Fine."),
    ]);
    let tmux = Tmux::start(user, &model, &["plan"]);
    tmux.settle("Planned.").has("created plan.txt");
    tmux.send("tidy").settle("Tidied.").has("deleted notes.txt").has("changed plan.txt");
    (tmux, model)
}

/// With the second prompt back in the editor.
fn after_an_undo(user: &User) -> (Tmux<'_>, ModelServer) {
    let (tmux, model) = after_two_prompts(user);
    tmux.send("/undo").wait("Go ahead?");
    tmux.press(&["Enter"]).wait_for_draft("tidy");
    (tmux, model)
}

#[test]
fn an_undo_lists_what_it_does_asks_and_gives_the_prompt_back() {
    let user = User::new();
    let (tmux, model) = after_two_prompts(&user);
    tmux.send("/diff").wait("+final").has("-my notes");
    tmux.send("/undo").wait("Go ahead?").has("restore  notes.txt");
    assert!(!user.path("notes.txt").exists());
    tmux.press(&["Enter"]).wait_for_draft("tidy");
    assert_eq!([user.read("notes.txt"), user.read("plan.txt")], ["my notes\n", "draft\n"]);
    tmux.send(" gently").settle("Fine.");
    assert_eq!(prompts(&model), ["plan", "tidy gently"]);
}

#[test]
fn a_command_typed_just_after_an_undo_replaces_the_prompt_that_came_back() {
    let user = User::new();
    let (tmux, model) = after_an_undo(&user);
    tmux.send("/redo").wait("This redo would");
    assert_eq!(prompts(&model), ["plan", "tidy"]);
}

#[test]
fn a_slash_adds_to_a_draft_that_was_changed_after_an_undo() {
    let user = User::new();
    let (tmux, _model) = after_an_undo(&user);
    tmux.press(&["C-r"]).send("und").wait_for_draft("/undo");
    tmux.write("/x").wait_for_draft("/undo/x");
}

#[test]
fn tree_offers_the_files_of_a_point_on_any_branch() {
    let user = User::new();
    let (tmux, _model) = after_two_prompts(&user);
    tmux.send("/tree").wait("Go on from:");
    tmux.press(&["Up", "Up", "Up", "Enter"]).wait("The conversation and the files");
    tmux.press(&["Enter"]).wait_for_draft("plan");
    assert!(user.path("notes.txt").exists() && !user.path("plan.txt").exists());

    tmux.press(&["C-c"]).send("/tree").wait("Go on from:");
    tmux.send("Planned").wait("Only the conversation");
    tmux.press(&["Enter"]);
    wait_until(|| user.path("plan.txt").exists());
    assert_eq!([user.read("notes.txt"), user.read("plan.txt")], ["my notes\n", "draft\n"]);
}
