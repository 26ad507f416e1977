//! The history on disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use super::cost::PRICED;
use super::mock::{Mock, PNG, Reply, lines, list, of_type, refusal, text, user};
use super::wire::{calls, reads, says};
use crate::support::{Has, User, wait_until};

/// Answers `X` with `re X`.
pub fn echo() -> Mock {
    Mock::answering("chat", |body| {
        let last = text(&list(&body["messages"]).last().unwrap()["content"]);
        says("chat", &format!("re {last:.20}")).into()
    })
}

/// What the last request held after the system prompt.
pub fn said(model: &Mock) -> Vec<String> {
    list(&model.last()["messages"])[1..]
        .iter()
        .map(|message| text(&message["content"]).into())
        .collect()
}

fn files(user: &User) -> Vec<PathBuf> {
    let shelves = fs::read_dir(user.mortise_home.join("sessions")).into_iter().flatten();
    let files = shelves.flat_map(|shelf| fs::read_dir(shelf.unwrap().path()).unwrap());
    let mut files: Vec<_> =
        files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

fn ask(model: &Mock, user: &User, prompt: &str) -> crate::support::Ran {
    model.run(user, &["-p", prompt, "--session", "s.jsonl"])
}

#[test]
fn a_session_is_a_private_chain_of_entries() {
    let (user, model) = (user(), echo());
    model.run(&user, &["-p", "one", "--thinking", "low"]).succeeded();
    let [file] = &files(&user)[..] else { panic!() };
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(file), mode(file.parent().unwrap())], [0o600, 0o700]);

    let entries = lines(&user.read(file));
    let kinds: Vec<_> = entries.iter().map(|entry| text(&entry["type"])).collect();
    assert_eq!(
        kinds,
        ["session", "model_change", "thinking_level_change", "briefing", "message", "message"]
    );
    assert_eq!((&entries[0]["version"], &entries[1]["parentId"]), (&json!(1), &Value::Null));
    assert!(entries[1..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));

    let before = user.read(file);
    model.run(&user, &["-p", "two", "-c"]).succeeded();
    assert!(user.read(file).starts_with(&before));
    assert_eq!(model.last()["reasoning_effort"], "low");
}

#[test]
fn continue_takes_this_directorys_latest_and_a_list_gives_ids() {
    let (user, model) = (user(), echo());
    model.run(&user, &["-p", "one", "-c"]).stderr.has("no session to continue");
    model.run(&user, &["-p", "two\n\x1b[2J"]).succeeded();
    model.run(&user, &["-p", "unsaved", "--no-session"]).succeeded();
    assert!(
        model
            .command(&user, &["-p", "elsewhere"])
            .current_dir(&user.outside)
            .output()
            .unwrap()
            .status
            .success()
    );
    model.run(&user, &["-p", "three", "-c"]).succeeded();
    said(&model)[0].has("two");

    let listed = user.run(&["session", "list"]).succeeded();
    let [latest, first] = listed.lines().collect::<Vec<_>>()[..] else { panic!("{listed}") };
    latest.has("two").lacks("\x1b");
    model.run(&user, &["-p", "four", "--session", &first[..16]]).succeeded();
    assert_eq!(said(&model), ["one", "re one", "four"]);
    model
        .run(&user, &["-p", "five", "--session", "0123456789abcdef"])
        .failed(2)
        .has("session list");
}

#[test]
fn sessions_follow_a_project_that_is_renamed_and_are_found_by_id_after_any_move() {
    let user = user();
    let model = echo();
    let within = |directory: &PathBuf, arguments: &[&str]| {
        crate::support::Ran::of(model.command(&user, arguments).current_dir(directory))
    };
    let listed = |directory: &PathBuf| {
        crate::support::Ran::of(user.command(&["session", "list"]).current_dir(directory))
            .succeeded()
    };
    model.run(&user, &["-p", "one"]).succeeded();
    let id = listed(&user.workspace)[..16].to_owned();
    let refusal = within(&user.outside, &["-p", "no", "--session", &id]).failed(2);
    refusal.has(user.workspace.to_str().unwrap()).has(&format!("{id}.jsonl"));

    let renamed = user.home.join("renamed");
    fs::rename(&user.workspace, &renamed).unwrap();
    fs::create_dir(&user.workspace).unwrap();
    model.run(&user, &["-p", "a namesake"]).succeeded();
    within(&renamed, &["-p", "two", "-c"]).succeeded();
    assert_eq!(said(&model), ["one", "re one", "two"]);
    within(&renamed, &["-p", "new"]).succeeded();
    assert_eq!(listed(&renamed).has(&id).lacks("namesake").lines().count(), 2);

    // As after a move to another disk.
    fs::remove_dir_all(&renamed).and_then(|()| fs::remove_dir(&user.workspace)).unwrap();
    let moved = user.home.join("moved");
    fs::create_dir(&moved).unwrap();
    assert_eq!(listed(&moved), "");
    within(&moved, &["-p", "three", "--session", &id]).succeeded();
    within(&moved, &["-p", "four", "-c"]).succeeded();
    assert_eq!(said(&model).len(), 7);
}

#[test]
fn a_branch_keeps_the_other_and_a_fork_leaves_its_source_alone() {
    let (user, model) = (user(), echo());
    ask(&model, &user, "one").succeeded();
    ask(&model, &user, "two").succeeded();
    let id_of = |words: &str| {
        let tree = user.run(&["session", "tree", "s.jsonl"]).succeeded();
        tree.lines().find(|line| line.ends_with(words)).unwrap()[2..10].to_owned()
    };
    model
        .run(&user, &["-p", "other", "--session", "s.jsonl", "--from", &id_of("re one")])
        .succeeded();
    ask(&model, &user, "more").succeeded();
    assert_eq!(said(&model), ["one", "re one", "other", "re other", "more"]);
    user.run(&["session", "tree", "s.jsonl"])
        .succeeded()
        .has(&format!("branch from {}", id_of("re one")));

    let before = user.read("s.jsonl");
    model.run(&user, &["-p", "copy", "--fork", "s.jsonl", "--from", &id_of("re two")]).succeeded();
    model.run(&user, &["-p", "on", "-c"]).succeeded();
    assert_eq!(said(&model), ["one", "re one", "two", "re two", "copy", "re copy", "on"]);
    assert_eq!(user.read("s.jsonl"), before);
    user.read(&files(&user)[0]).has("parentSession").lacks("other");
    model.run(&user, &["-p", "x", "-c", "--from", "nothing"]).failed(2).has("no entry `nothing`");
}

#[test]
fn scratch_space_is_kept_with_the_session() {
    let write = calls("chat", "a", "write", Some(r#"{"path":"/tmp/note","content":"kept here"}"#));
    let (read, done) = (reads("chat", "/tmp/note"), says("chat", "done"));
    let (user, model) =
        (user(), Mock::new("chat", [write, done.clone(), read.clone(), done.clone(), read, done]));
    model.run(&user, &["-p", "go"]).succeeded();
    model.run(&user, &["-p", "go", "-c"]).succeeded();
    said(&model).pop().unwrap().has("kept here");
    model.run(&user, &["-p", "go"]).succeeded();
    said(&model).pop().unwrap().lacks("kept here");
}

#[test]
fn a_second_process_is_kept_out_but_can_fork() {
    let (user, model) = (user(), echo());
    let stalled = Mock::new("chat", [Reply::Stall(String::new(), ":\n")]);
    let mut first = stalled.command(&user, &["-p", "one"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| stalled.count() == 1);
    let file = &files(&user)[0];
    let before = user.read(file);
    let (second, fork) = (
        model.run(&user, &["-p", "two", "-c"]),
        model.run(&user, &["-p", "two", "--fork", file.to_str().unwrap()]),
    );
    first.kill().unwrap();
    first.wait().unwrap();
    second.failed(1).has("another Mortise has it open").has("--fork");
    fork.succeeded();
    assert_eq!(user.read(file), before);
    model.run(&user, &["-p", "two", "--session", file.to_str().unwrap()]).succeeded();
}

#[test]
fn a_torn_tail_is_set_aside_and_reported() {
    let (user, model) = (user(), echo());
    ask(&model, &user, "one").succeeded();
    ask(&model, &user, "€").succeeded();
    let whole = user.read("s.jsonl");
    let in_character = whole.rfind('€').unwrap() + 1;
    for (length, is_torn, kept) in [
        (in_character, true, 3),
        (whole.len() - 2, true, 3),
        (whole.len() - 1, false, 5),
        (10, true, 1),
        (50, true, 1),
    ] {
        let cut = &whole.as_bytes()[..length];
        user.write("s.jsonl", cut);
        user.write("s.jsonl.torn", "");
        assert_eq!(ask(&model, &user, "next").stderr.contains("s.jsonl.torn"), is_torn);
        assert_eq!(said(&model).len(), kept);
        let tail = cut.rsplit(|&byte| byte == b'\n').next().unwrap();
        assert_eq!(fs::read(user.path("s.jsonl.torn")).unwrap().starts_with(tail), is_torn);
        assert_eq!(ask(&model, &user, "last").stderr, "");
        lines(&user.read("s.jsonl"));
    }
}

#[test]
fn a_torn_tail_is_not_written_through_a_link() {
    let (user, model) = (user(), echo());
    ask(&model, &user, "one").succeeded();
    let torn = user.read("s.jsonl") + "a command";
    user.write("s.jsonl", &torn);
    std::os::unix::fs::symlink("a.txt", user.path("s.jsonl.torn")).unwrap();
    ask(&model, &user, "two").failed(1).has("s.jsonl.torn, which is not a regular file");
    assert_eq!([user.read("a.txt"), user.read("s.jsonl")], ["alpha".into(), torn]);
}

#[test]
fn a_compaction_that_names_an_entry_off_its_branch_keeps_everything() {
    let (user, model) = (user(), echo());
    for prompt in ["one", "two"] {
        ask(&model, &user, prompt).succeeded();
    }
    let whole = user.read("s.jsonl");
    let entries = lines(&whole);
    let cut = json!({
        "type": "compaction", "id": "c", "parentId": entries[4]["id"],
        "summary": "notes", "firstKeptEntryId": entries[5]["id"], "tokensBefore": 1,
    });
    user.write("s.jsonl", format!("{whole}{cut}\n"));
    ask(&model, &user, "three").succeeded();
    assert_eq!(said(&model)[1..], ["re one", "three"]);
}

#[test]
fn damage_in_the_middle_loses_only_its_own_line() {
    let (user, model) = (user(), echo());
    for prompt in ["one", "two"] {
        ask(&model, &user, prompt).succeeded();
    }
    let whole = user.read("s.jsonl");
    let reply = whole.split_inclusive('\n').nth(4).unwrap();
    for damage in ["\0\0\0\0\n", "\0\0\0\0", "{\"half\n"] {
        user.write("s.jsonl", whole.replace(reply, damage));
        ask(&model, &user, "three").stderr.has("1 damaged line(s), the first being line 5");
        assert_eq!(said(&model), ["one\ntwo", "re two", "three"]);
    }
    user.write("s.jsonl", format!("\u{feff}{}", whole.replace('\n', "\r\n")));
    assert_eq!(ask(&model, &user, "three").stderr, "");
    assert_eq!(said(&model).len(), 5);
}

#[test]
fn an_empty_file_gets_a_header_and_any_other_is_left_untouched() {
    let (user, model) = (user(), echo());
    let path = user.write("s.jsonl", "");
    ask(&model, &user, "one").succeeded();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let whole = user.read("s.jsonl");
    let scratch = text(&lines(&whole)[0]["scratch"]).to_owned();
    for (contents, cause) in [
        ("my notes".to_owned(), "not a session file"),
        ("{\"a\":1}\n{\"b\":".to_owned(), "not a session file"),
        (
            whole.replace("\"version\":1", "\"version\":2") + "{\"torn",
            "format 2, from a newer Mortise",
        ),
        (whole.replace(&format!("\"scratch\":\"{scratch}"), "\"scratch\":\"../.."), "not an id"),
    ] {
        user.write("s.jsonl", &contents);
        ask(&model, &user, "two").failed(1).has(cause);
        assert_eq!(user.read("s.jsonl"), contents);
    }
    model.run(&user, &["-p", "two", "--session", "."]).failed(1).has("not a regular file");
}

#[test]
fn only_line_feeds_end_a_record() {
    let (user, model, prompt) = (user(), echo(), "a\u{2028}b\u{2029}c");
    let printed = model.run(&user, &["--mode", "json", prompt, "--session", "s.jsonl"]).succeeded();
    for output in [printed, user.read("s.jsonl")] {
        output.has(r"a\u2028b\u2029c").lacks("\u{2028}").lacks("\u{2029}");
    }
    user.write("s.jsonl", user.read("s.jsonl").replace(r"\u2028", "\u{2028}"));
    ask(&model, &user, "two").succeeded();
    assert_eq!(said(&model)[0], prompt);
}

#[test]
fn a_long_session_sends_only_what_its_last_compaction_kept() {
    let (user, model) = (user(), echo());
    ask(&model, &user, "one").succeeded();
    let mut file = user.read("s.jsonl");
    for number in 0..5000 {
        let message = json!({ "role": "user", "content": [{ "type": "text", "text": format!("{number} {:.<900}", "") }] });
        let parent = format!("{}", number - 1);
        file += &format!(
            "{}\n",
            json!({ "type": "message", "id": number.to_string(), "parentId": parent, "message": message })
        );
    }
    let cut = json!({ "type": "compaction", "id": "c", "parentId": "4999", "summary": "notes", "firstKeptEntryId": "4998", "tokensBefore": 1 });
    user.write(
        "s.jsonl",
        format!("{file}{cut}\n{}\n", json!({ "type": "unknown", "id": "u", "parentId": "c" })),
    );
    let events = model.events(&user, &["two", "--fork", "s.jsonl"]);
    said(&model)[0].has("notes").has("4998 ").has("4999 ").lacks("4997 ");
    assert_eq!(
        of_type(&events, "session")[0]["parentSession"],
        user.path("s.jsonl").to_str().unwrap()
    );
}

#[test]
fn a_prompt_that_is_repeated_after_no_reply_is_sent_once() {
    let user = user().with(&["--session", "s.jsonl"]);
    let model = Mock::answering("chat", |_| says("chat", "done").into());
    let spent = Mock::answering("chat", |_| refusal(400, "You have reached your usage limits."));
    let nightly = ["-p", "the nightly job", "@dot.png"];
    let count = |part: &str| model.last().to_string().matches(part).count();
    user.write("dot.png", PNG);
    model.run(&user, &nightly).succeeded();
    for night in 0..3 {
        // Like a new date, this puts a note between the prompts.
        user.write("AGENTS.md", format!("Rule {night}"));
        spent.run(&user, &nightly).failed(1);
    }
    spent.run(&user, &["-p", "the nightly job", "@a.txt"]).failed(1);
    model.run(&user, &nightly).succeeded();
    assert_eq!([count("the nightly job"), count("data:image"), count("alpha")], [3, 2, 1]);
    model.run(&user, &nightly).succeeded();
    assert_eq!([count("the nightly job"), count("data:image")], [4, 3]);
    assert_eq!(user.read("s.jsonl").matches("the nightly job").count(), 7);
}

fn without_typo() -> Mock {
    Mock::answering("chat", |body| match text(&body["model"]) {
        "typo" => refusal(404, "model: typo"),
        _ => says("chat", "done").into(),
    })
}

#[test]
fn a_model_that_never_answered_does_not_become_the_sessions() {
    let model = without_typo();
    let user = user().with(&["-c"]);
    user.configure(&format!("model = 'own/m'\n{}{PRICED}", model.as_provider("own")));
    for standing in ["m", "other"] {
        user.run(&["-p", "go", "--model", "own/typo"]).failed(1);
        let ran = user.run(&["-p", "again"]);
        ran.stderr.has(&format!(
            "`own/typo` never answered in this session, so it goes on with `own/{standing}`"
        ));
        ran.succeeded();
        assert_eq!(model.last()["model"], standing);
        user.run(&["-p", "go", "--model", "own/other"]).stderr.lacks("never answered");
    }
    let capped =
        |flags: &[&str]| user.run(&[&["-p", "go", "--max-cost", "1"], flags].concat()).failed(2);
    capped(&[]).has("price of `own/other`").has("is this session's; --model chooses another");
    capped(&["--model", "own/other"]).lacks("this session's");
}

#[test]
fn a_prompt_that_a_local_model_never_answered_goes_nowhere_else_unasked() {
    let model = without_typo();
    let user = user().with(&["-c"]);
    let providers = model.as_provider("own") + &model.as_provider("vllm");
    user.configure(&format!("model = 'own/m'\n{providers}models.typo.context_window = 99999"));
    user.run(&["-p", "private", "--model", "vllm/typo"]).failed(1);
    user.run(&["-p", "again"]).failed(2).has("`vllm/typo` never answered").has("--model");
    assert_eq!(model.count(), 1);
    user.run(&["-p", "again", "--model", "own/m"]).succeeded();
}
