//! Writing a prompt.

use super::support::{Tmux, prompts};
use crate::support::model::{ModelServer, says};
use crate::support::{Has, User};

fn model() -> ModelServer {
    ModelServer::replaying(vec![says("First."), says("Second.")])
}

#[test]
fn a_draft_has_lines_words_undo_and_history() {
    let (user, model) = (User::new(), model());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("one two").press(&["C-j"]).write("three\\").press(&["Enter"]).write("four");
    tmux.wait_for_draft("one two\n  three\n  four");
    tmux.press(&["Up", "Up", "C-e", "C-w", "C-a", "C-y", "Space", "C-k", "C-_", "Enter"]);
    tmux.settle("First.");
    assert_eq!(prompts(&model), ["two one \nthree\nfour"]);

    tmux.write("new").press(&["Up"]).wait_for_draft("two one\n  three\n  four");
    tmux.press(&["Down"]).wait_for_draft("new");
    tmux.press(&["C-c"]).wait_for_draft("");
    tmux.press(&["Up"]).wait_for_draft("new");
}

#[test]
fn wide_and_combined_characters_move_and_wrap_whole() {
    let (user, model) = (User::new(), model());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("日本🙂e\u{301}x").press(&["Left", "BSpace", "Left"]).wait_for_draft("日本🙂x");
    assert_eq!(tmux.variable("cursor_x"), "6");
    tmux.press(&["C-c"]).write(&"語".repeat(40));
    tmux.wait_for_draft(&format!("{}\n  語語", "語".repeat(38)));
    assert_eq!(tmux.variable("cursor_x"), "6");
}

#[test]
fn a_paste_is_not_sent_until_enter_and_a_long_one_arrives_whole() {
    let (user, model) = (User::new(), model());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.paste("a\n\tb\u{7}\n").write("c").wait_for_draft("a\n      b\\u{7}\n  c");
    let long = "a line ~ of text\n".repeat(20_000);
    tmux.press(&["C-c"]).write("see ").paste(&long).paste(&"x".repeat(3000)).press(&["BSpace"]);
    tmux.write("ok").wait_for_draft("see [paste #1, 20000 lines]ok");
    tmux.press(&["Enter"]).settle("First.").has("… 19981 more lines");
    assert!(prompts(&model) == [format!("see {long}ok")]);
}

#[test]
fn commands_templates_and_files_complete() {
    let (user, model) = (User::new(), model());
    user.write(".mortise/prompts/review.md", "Review $1 closely");
    user.write("src/my notes.md", "the notes");
    user.write(".gitignore", "built");
    user.write("built/notes.md", "");
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.write("/re").wait("→ resume").has("review  Review $1 closely");
    tmux.press(&["Down", "Down", "Tab"]).write("@notes").wait("→ src/my notes.md").lacks("built");
    tmux.press(&["Enter"]).wait_for_draft("/review @\"src/my notes.md\"");
    tmux.press(&["Enter"]).settle("First.");
    prompts(&model)[0].has("closely").has("the notes");

    tmux.send("/nonsense").wait("there is no command /nonsense");
    tmux.wait_for_draft("/nonsense");
}
