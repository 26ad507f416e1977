//! Writing a prompt.

use rustix::process::Signal;

use super::support::{READY, Tmux, prompts};
use crate::support::model::{ModelServer, says};
use crate::support::{BINARY, Has, User};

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

#[test]
fn tab_waits_for_its_list_and_asks_again_for_one_with_no_match() {
    let (user, model) = (User::new(), model());
    user.write("guide.md", "");
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.press(&["@gui", "Tab", "@"]).wait("→ guide.md").has("› @guide.md @");
    user.write("later.md", "");
    tmux.press(&["lat", "Tab"]).wait_for_draft("@guide.md @later.md");
}

#[test]
fn a_paste_with_no_brackets_is_not_sent_at_its_line_breaks() {
    let (user, model) = (User::new(), model());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.paste_bare("/quit\tnow\n\nthird é\n").wait("third");
    tmux.write("typed").wait_for_draft("/quit    now\n\n  third é\n  typed");
    let long = "x".repeat(6000) + &"\na line of text".repeat(20_000);
    tmux.press(&["C-c"]).wait_for_draft("");
    tmux.paste_bare(&long).wait_for_draft("[paste #1, 20001 lines]");
    tmux.press(&["Enter"]).settle("First.");
    assert!(prompts(&model) == [long]);

    // As a script sends it, in one write.
    tmux.press(&["one line", "Enter"]).settle("Second.");
    tmux.paste_bare(&"too much\n".repeat(1 << 20)).wait("A paste has at most 8 MiB");
    tmux.wait_for_draft("");
}

#[test]
fn the_users_editor_gets_the_whole_draft_and_the_keyboard() {
    let (user, model) = (User::new(), model());
    let script = r#"cp "$2" given; stat -c %a "${2%/*}" > mode; echo "$2" > path
        echo "editing $1"; read -r line; echo "$line" > "$2"; [ "$line" != fail ]"#;
    user.write("edit", script);
    let flags = model.flags();
    let command = ["env", "EDITOR=false", "VISUAL=sh edit --wait", BINARY];
    let tmux = Tmux::run(&user, &[&command[..], &flags.each_ref().map(String::as_str)].concat());
    tmux.wait(READY);
    let long = "line\n".repeat(20);
    tmux.write("see ").paste(&long).press(&["C-g"]).wait("editing --wait");
    assert_eq!([user.read("given"), user.read("mode")], [format!("see {long}\n"), "700\n".into()]);
    tmux.send("fail").wait("The draft is unchanged");
    tmux.wait_for_draft("see [paste #1, 20 lines]");

    tmux.press(&["C-g"]).wait_for(|screen| screen.matches("editing --wait").count() == 2);
    tmux.send("written elsewhere").wait_for_draft("written elsewhere");
    assert!(!user.path(user.read("path").trim()).exists());
    tmux.write("!").press(&["Enter"]).settle("First.");
    assert_eq!(prompts(&model), ["written elsewhere!"]);

    tmux.press(&["C-g"]).wait_for(|screen| screen.matches("editing --wait").count() == 3);
    tmux.signal(Signal::INT);
    tmux.send("still here").wait_for_draft("still here");
    tmux.press(&["C-g"]).wait_for(|screen| screen.matches("editing --wait").count() == 4);
    tmux.signal(Signal::TERM);
    tmux.wait("exit 143, restored");
}
