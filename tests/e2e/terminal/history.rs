//! Prompts from earlier sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::support::{Tmux, prompts};
use crate::support::model::{ModelServer, says};
use crate::support::{Has, User};

fn model() -> ModelServer {
    ModelServer::replaying(vec![says("Done."); 40])
}

fn store(user: &User, prompts: Value) {
    let file = json!({ "version": 1, "prompts": prompts });
    user.write(user.mortise_home.join("history.json"), file.to_string());
}

fn stored(user: &User) -> Vec<String> {
    let file: Value = user.read(user.mortise_home.join("history.json")).parse().unwrap();
    let prompts = file["prompts"].as_array().unwrap().iter();
    prompts.map(|prompt| prompt["text"].as_str().unwrap().into()).collect()
}

fn quit(tmux: &Tmux<'_>) {
    tmux.press(&["C-d"]).wait("exit 0, restored");
}

#[test]
fn up_recalls_this_workspaces_prompts_and_ctrl_r_searches_them_all() {
    let user = User::new();
    let model = model();
    let here = &user.workspace;
    let old = json!({ "text": "fix the parser\nand its Tests", "workspace": here });
    store(&user, json!([old, { "text": "tests \u{1b}[2J elsewhere", "workspace": "/srv" }]));
    let first = Tmux::start(&user, &model, &[]);
    first.send("write docs").settle("Done.");
    quit(&first);

    let tmux = Tmux::start(&user, &model, &[]);
    tmux.press(&["Up"]).wait_for_draft("write docs");
    tmux.press(&["Up"]).wait_for_draft("fix the parser\n  and its Tests");
    tmux.press(&["C-c"]).write("draft").press(&["C-r"]).write("nowhere").wait("None matches");
    tmux.press(&["Escape"]).wait_for_draft("draft");
    tmux.press(&["C-r"]).write("elsew tests").wait("→ tests \\u{1b}[2J elsewhere").lacks("parser");
    tmux.press(&["C-u"]).write("tests").wait("→ fix the parser and its Tests");
    tmux.press(&["C-r"]).wait("→ tests");
    tmux.press(&["Up", "Enter"]).wait_for_draft("fix the parser\n  and its Tests");
    tmux.press(&["Enter"]).settle("Done.");
    assert_eq!(prompts(&model), ["fix the parser\nand its Tests"]);
}

#[test]
fn a_resumed_session_recalls_its_prompts_and_not_its_summary() {
    let user = User::new();
    user.configure("[terminal]\nhistory = false");
    let model = model();
    let first = Tmux::start(&user, &model, &[]);
    first.send(&"early".repeat(12)).settle("Done.");
    first.send("late").wait_for(|screen| screen.matches("Done.").count() == 2);
    first.send("/compact").settle("Compacted the context");
    quit(&first);

    let tmux = Tmux::start(&user, &model, &["-c"]);
    tmux.wait("was summarised");
    tmux.press(&["Up"]).wait_for_draft("late");
    tmux.press(&["Up", "End", "!"]).wait_for_draft("late!");
}

#[test]
fn the_file_is_private_bounded_and_shared_by_two_processes() {
    let user = User::new();
    let model = model();
    let old =
        (0..2000).map(|number| json!({ "text": format!("old {number}"), "workspace": "/srv" }));
    store(&user, old.collect());
    let both = [Tmux::start(&user, &model, &[]), Tmux::start(&user, &model, &[])];
    std::thread::scope(|scope| {
        for (name, tmux) in ["a", "b"].into_iter().zip(&both) {
            scope.spawn(move || {
                for number in 0..5 {
                    tmux.send(&format!("!echo {name}{number}"))
                        .settle(&format!("│ {name}{number}"));
                }
            });
        }
    });
    both[0].send("!!echo secret").settle("│ secret");
    both[0].paste(&"long ".repeat(10_000)).press(&["Enter"]).settle("Done.");
    both.iter().for_each(quit);

    let mut texts = stored(&user);
    assert_eq!((texts.len(), &*texts[0]), (2000, "old 10"));
    texts[1990..].sort();
    let expected = ["a", "b"].map(|name| (0..5).map(move |number| format!("!echo {name}{number}")));
    assert_eq!(texts[1990..], expected.into_iter().flatten().collect::<Vec<_>>());
    let path = user.mortise_home.join("history.json");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    user.call_with("read", json!({ "path": path }), &["--allow", "read:~"]).error().lacks("old 10");
}

#[test]
fn nothing_is_stored_without_a_session_when_switched_off_or_over_a_newer_format() {
    let model = model();
    let newer = r#"{"version":2}"#;
    for (flags, config, file) in [
        (&["--no-session"][..], "", None),
        (&[], "[terminal]\nhistory = false", None),
        (&[], "", Some(newer)),
    ] {
        let user = User::new();
        let path = user.mortise_home.join("history.json");
        user.configure(config);
        file.iter().for_each(|file| _ = user.write(&path, file));
        let tmux = Tmux::start(&user, &model, flags);
        tmux.send("private").settle("Done.");
        file.iter().for_each(|_| _ = tmux.wait("Prompts are not kept"));
        tmux.press(&["Up"]).wait_for_draft("private");
        quit(tmux.press(&["C-c"]));
        assert_eq!(fs::read_to_string(path).ok().as_deref(), file);
    }
}
