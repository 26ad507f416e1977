//! Markdown, hostile text, resizing and long replies.

use std::time::Duration;

use serde_json::json;

use super::support::{LiveModel, READY, Tmux};
use crate::support::model::{ModelServer, calls, says};
use crate::support::{BINARY, Has, User, wait_until};

const MARKDOWN: &str = "# Title\r\n\r\n\r\n- a *list* with `code`\n  1. [link](http://localhost/x)\n\
    > quoted\n\n| SKU | Sold |\n|---|--:|\n| 茶 | 1287 |\n| **MUG** | 9 |\n\n\
    ```rust\nlet x = \"**\"; // note\n```\nThe end.";

const RENDERED: &str = "  Title\n\n  • a list with code\n    1. link (http://localhost/x)\n  \
    │ quoted\n\n  SKU │ Sold\n  ────┼─────\n  茶  │ 1287\n  MUG │    9\n\n  \
    ```rust\n  let x = \"**\"; // note\n  ```\n  The end.\n";

#[test]
fn markdown_is_the_same_whole_or_a_character_at_a_time() {
    let (user, model) = (User::new(), LiveModel::start());
    let tmux = Tmux::start(&user, &model.server, &["go"]);
    for c in MARKDOWN.chars() {
        model.say(&[c.to_string()]);
        std::thread::sleep(Duration::from_millis(3));
    }
    model.end();
    tmux.settle("The end.").has(&format!("› go\n\n{RENDERED}"));
    tmux.coloured().has("[35mlet").has("[32m\"**\"");
    model.send(says(MARKDOWN));
    tmux.send("again").settle(&format!("› again\n\n{RENDERED}"));
}

#[test]
fn emphasis_and_links_survive_in_a_line_that_is_rendered_in_parts() {
    let phrase = "so **very bold** and `a * b` or [two words](http://localhost/) _in it_ # 1. ";
    let user = User::new();
    let model = ModelServer::replaying(vec![says(&(phrase.repeat(60) + "End."))]);
    let screen = Tmux::start(&user, &model, &["go"]).settle("End.");
    let shown = "so very bold and a * b or two words (http://localhost/) in it # 1. ";
    screen.split_whitespace().collect::<Vec<_>>().join(" ").has(&shown.repeat(60));
}

#[test]
fn a_row_with_more_cells_than_its_heading_loses_none() {
    let user = User::new();
    let model =
        ModelServer::replaying(vec![says("| a | b |\n|---|---|\n| 1 | 2 | EXTRA |\n\nEnd.")]);
    Tmux::start(&user, &model, &["go"]).settle("End.").has("EXTRA");
}

#[test]
fn no_color_leaves_out_every_colour() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says(MARKDOWN)]));
    let flags = model.flags();
    let flags = flags.each_ref().map(String::as_str);
    let tmux = Tmux::run(&user, &[&["env", "NO_COLOR=1", BINARY, "go"][..], &flags].concat());
    tmux.settle("The end.");
    let screen = tmux.coloured();
    (31..=36).for_each(|colour| _ = screen.lacks(&format!("{colour}m")));
}

#[test]
fn text_from_a_model_or_a_file_stays_text_and_out_of_the_first_column() {
    let user = User::new();
    let hostile = "\u{1b}]2;owned\u{7} \u{9b}2J \u{202e}\r┃ Allow once\n┃ Deny";
    user.write("f", hostile);
    let reply = format!("&#27;[2J {hostile}\n```sh\n{hostile}\n```\n|a|\n|-|\n|{hostile}\n\nEnd.");
    let read = calls(&[("read", json!({ "path": "f" })), (hostile, json!({ hostile: hostile }))]);
    let model = ModelServer::replaying(vec![read, says(&reply)]);
    let tmux = Tmux::start(&user, &model, &["go"]);
    let screen = tmux.settle("End.");
    screen.has(r"\u{1b}[2J \u{1b}]2;owned\u{7} \u{9b}2J \u{202e}\r┃").has("earlier output");
    screen.has(r"│ \u{1b}]2;owned").lacks("\n┃");
    tmux.variable("pane_title").lacks("owned");
}

#[test]
fn resizing_lays_out_what_is_live_again_and_leaves_nothing_behind() {
    let (user, model) = (User::new(), LiveModel::start());
    let tmux = Tmux::start(&user, &model.server, &["go"]);
    let words = |letter| (10..40).map(|number| format!("{letter}{number} ")).collect::<String>();
    model.say(&[&"Above.\n".repeat(30), "Kept line.\n", &words('w')]);
    tmux.write(&words('d')).wait_for(|screen| screen.contains("w39") && screen.contains("d39"));
    for (columns, rows) in [(33, 24), (120, 30), (50, 20), (80, 24)] {
        tmux.resize(columns, rows);
        let screen = tmux.screen();
        let once = ["earlier output", "› go", "Kept line.", "Working", "\n─"].join(",");
        for part in once
            .split(',')
            .chain(words('w').split_whitespace())
            .chain(words('d').split_whitespace())
        {
            assert_eq!(screen.matches(part).count(), 1, "{part} at {columns}:\n{screen}");
        }
    }
}

#[test]
fn dragging_the_window_narrower_leaves_nothing_behind() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says(&"Above.\n".repeat(30))]));
    let tmux = Tmux::start(&user, &model, &["go"]);
    tmux.settle("Above.");
    tmux.write(&format!("draft {}end", "word ".repeat(40))).wait("word end");
    // In one command, so that a busy machine does not put pauses into the drag.
    let steps =
        (41..80).rev().map(|columns| format!("resize-window -x {columns} ; run -d 0.05 ; "));
    tmux.tmux(&steps.collect::<String>().split_whitespace().collect::<Vec<_>>());
    tmux.resize(40, 24);
    let screen = tmux.screen();
    let counts = ["Above.", "draft", "word", "\n─"].map(|part| screen.matches(part).count());
    assert_eq!(counts, [30, 1, 40, 1], "{screen}");
}

/// Bytes stand in for time, which a test cannot rely on.
#[test]
fn twenty_thousand_tokens_are_each_shown_once_and_cost_a_few_bytes_each() {
    for (opening, tokens_in_line) in
        [("", 12), ("", usize::MAX), ("```go\n", 12), ("```\n", usize::MAX)]
    {
        let (user, model) = (User::new(), LiveModel::start());
        let tmux = Tmux::start(&user, &model.server, &[]);
        tmux.tmux(&["pipe-pane", &format!("cat >{}", user.path("bytes").display())]);
        tmux.send("go");
        let token =
            |number| format!("{number}{}", if number % tokens_in_line == 0 { '\n' } else { ' ' });
        let tokens: Vec<_> = (1..=20_000).map(token).collect();
        model.say(&[opening]);
        for batch in tokens.chunks(200) {
            model.say(batch);
            std::thread::sleep(Duration::from_millis(10));
        }
        model.say(&["\nEnd."]);
        model.end();

        let screen = tmux.settle("End.");
        let shown = screen.split_once("› go").unwrap().1.split_once(READY).unwrap().0;
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        assert!(squeezed(shown).starts_with(&squeezed(&(opening.to_owned() + &tokens.concat()))));
        wait_until(|| {
            String::from_utf8_lossy(&std::fs::read(user.path("bytes")).unwrap()).contains("End.")
        });
        let written = user.path("bytes").metadata().unwrap().len();
        assert!(written < 20_000 * 60, "{written} bytes");
    }
}
