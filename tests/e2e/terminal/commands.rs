//! Slash commands, and the user's own shell.

use super::support::{Tmux, prompts};
use crate::support::model::{ModelServer, says};
use crate::support::{BINARY, Has, User, wait_until};

fn counting() -> ModelServer {
    ModelServer::replaying((1..9).map(|number| says(&format!("Reply {number}."))).collect())
}

#[test]
fn a_session_resumes_from_the_flag_and_from_the_list() {
    let (user, model) = (User::new(), counting());
    let first = Tmux::start(&user, &model, &["apples"]);
    first.settle("Reply 1.");
    first.send("/new").send("pears").settle("Reply 2.");
    assert_eq!(prompts(&model), ["pears"]);
    first.send("/quit").wait("exit 0");

    let tmux = Tmux::start(&user, &model, &["-c"]);
    tmux.wait("› pears\n\n  Reply 2.").lacks("apples");
    tmux.press(&["Up"]).wait_for_draft("pears");
    tmux.press(&["C-c"]).send("/resume").wait("→ apples");
    tmux.press(&["Enter"]).wait("› apples\n\n  Reply 1.");
    tmux.send("more").settle("Reply 3.");
    assert_eq!(prompts(&model), ["apples", "more"]);
}

#[test]
fn tree_goes_back_within_a_session_and_fork_copies_it() {
    let (user, model) = (User::new(), counting());
    let tmux = Tmux::start(&user, &model, &["one"]);
    tmux.settle("Reply 1.");
    tmux.send("two").settle("Reply 2.");
    tmux.send("/tree").wait("Go on from:");
    tmux.press(&["Up", "Enter"]).wait_for_draft("two");
    tmux.send(" again").settle("Reply 3.");
    assert_eq!(prompts(&model), ["one", "two again"]);

    tmux.send("/tree").wait("├ › two again").has("├ › two\n");
    tmux.send("reply 2").send("/fork").wait("Fork from:");
    tmux.press(&["Enter"]).send("three").settle("Reply 4.").has("Forked into");
    assert_eq!(prompts(&model), ["one", "two", "three"]);
    assert_eq!(user.run(&["session", "list"]).succeeded().lines().count(), 2);
}

#[test]
fn model_thinking_and_compaction_change_the_next_request() {
    let (user, model) = (User::new(), counting());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send("/compact").settle("too little history");
    tmux.send("/model other").send("/thinking").wait("Thinking:");
    tmux.send("medi").press(&["BTab"]).wait("custom/other · thinking high");
    tmux.send(&"words ".repeat(200)).settle("Reply 1.");
    let body = model.bodies().pop().unwrap();
    assert_eq!((&body["model"], &body["reasoning_effort"]), (&"other".into(), &"high".into()));

    tmux.send("next").settle("Reply 2.");
    tmux.send("/compact the words").settle("Compacted the context");
    tmux.send("last").settle("Reply 4.");
    prompts(&model).concat().has("Reply 3.").lacks("words words");
}

#[test]
fn the_lists_show_what_is_loaded_and_allowed() {
    let (user, model) = (User::new().with(&["--deny", "net:example.com"]), counting());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send("/help").wait("Alt+Enter").has("/compact [FOCUS]");
    tmux.send("/tools").wait("current_time");
    tmux.send("/plugins").wait("files (bundled)").has("needs read:");
    tmux.send("/permissions").wait("net:example.com").has("denied").has("by default");
    tmux.send("/model").wait("needs ANTHROPIC_API_KEY");
}

#[test]
fn the_users_own_command_runs_outside_the_jail_and_tells_the_model_unless_doubled() {
    let (user, model) = (User::new(), counting());
    let secret = user.write(user.outside.join("f"), "outside text");
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send(&format!("!cat {}; exit 3", secret.display())).settle("│ outside text");
    tmux.send("!!echo pri''vate").settle("│ private");
    tmux.send("look").settle("Reply 1.");
    prompts(&model)[0].has("outside text").has("exit-code=\"3\"").lacks("private");

    tmux.send("!sleep 600 & echo $! >pid; echo sta''rted; wait").wait("│ started");
    tmux.press(&["Escape"]).settle("exit 137");
    // A process that has ended may wait a while to be reaped.
    let status =
        || user.program("ps").args(["-o", "stat=", "-p", user.read("pid").trim()]).output();
    wait_until(|| matches!(status().unwrap().stdout.trim_ascii(), [] | [b'Z', ..]));
}

#[test]
fn an_argument_is_completed_and_a_refused_command_returns_to_the_editor() {
    let user = User::new();
    let model = counting();
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("/thinking med").wait("→ medium");
    tmux.press(&["Enter"]).wait("Thinking is now medium.");
    tmux.send("/model").wait("? Model:");
    tmux.send("zzz-unlisted").wait("The model is now custom/zzz-unlisted.");
    tmux.send("/thinking never").wait_for_draft("/thinking never");
    tmux.press(&["C-c"]).send("/nonsense").wait("there is no command /nonsense");
    tmux.wait_for_draft("/nonsense");
    assert!(model.bodies().is_empty());
}

#[test]
fn a_missing_file_on_the_command_line_ends_it() {
    let user = User::new();
    user.write("script.json", "[]");
    let tmux = Tmux::run(&user, &[BINARY, "--model", "script:script.json", "see", "@missing.txt"]);
    tmux.wait("exit 1, restored").has("cannot attach missing.txt");
}
