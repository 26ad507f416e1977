//! A change lands on what the model and the tool saw, or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use serde_json::{Value, json};

use crate::support::mcp::McpClient;
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

const STALE: &str = "has changed since you last saw it";
const UNREAD: &str = "you have not read it";

type Call = (&'static str, Value);

enum Step {
    /// One reply of the model's.
    Model(Vec<Call>),
    /// What the user does to the file `f` before the next reply.
    Person(fn(&Path)),
}
use Step::{Model, Person};

/// Runs a prompt, and gives all the results that the model then has before it.
fn converse(user: &User, flags: &[&str], steps: Vec<Step>) -> Vec<String> {
    let steps = Mutex::new(steps.into_iter());
    let file = user.path("f");
    let model = ModelServer(Server::start(move |_, socket| {
        let reply = loop {
            match steps.lock().unwrap().next() {
                Some(Person(act)) => act(&file),
                Some(Model(batch)) => break calls(&batch),
                None => break says("done"),
            }
        };
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }));
    Ran::of(user.command(&["-p", "go"]).args(flags).args(model.flags())).succeeded();
    model.results()
}

/// Starts with `f` holding `text`, and gives the results and what `f` then holds.
fn play(text: &str, steps: Vec<Step>) -> (Vec<String>, String) {
    let user = User::new();
    user.write("f", text);
    let results = converse(&user, &[], steps);
    (results, fs::read_to_string(user.path("f")).unwrap_or("(missing)".into()))
}

fn one(call: Call) -> Step {
    Model(vec![call])
}

fn read() -> Call {
    ("read", json!({ "path": "f" }))
}

fn read_lines(offset: u32, limit: u32) -> Call {
    ("read", json!({ "path": "f", "offset": offset, "limit": limit }))
}

fn write(content: &str) -> Call {
    ("write", json!({ "path": "f", "content": content }))
}

fn edit(old: &str, new: &str) -> Call {
    ("edit", json!({ "path": "f", "edits": [{ "oldText": old, "newText": new }] }))
}

fn bash(command: &str) -> Call {
    ("bash", json!({ "command": command }))
}

fn append(file: &Path) {
    File::options().create(true).append(true).open(file).unwrap().write_all(b"theirs\n").unwrap();
}

#[test]
fn a_save_after_the_read_survives_until_it_is_read() {
    let stale = || vec![one(read()), Person(append), one(write("ONE\n")), one(write("ONE\n"))];
    let (results, text) = play("one\n", stale());
    results[1].has(STALE).has("Read it again");
    results[2].has(STALE);
    assert_eq!(text, "one\ntheirs\n");

    let again = [one(read()), one(write("ONE\ntheirs\n"))];
    assert_eq!(play("one\n", stale().into_iter().chain(again).collect()).1, "ONE\ntheirs\n");
}

#[test]
fn a_here_document_does_not_erase_a_save_either() {
    for script in ["cat > f <<E", "cat <<'E' >f", "tee f <<E", "cd d && cat >../f <<E"] {
        let replace = || one(bash(&format!("{script}\nONE\nE\n")));
        let prepare = || vec![one(bash("mkdir d")), one(read()), Person(append), replace()];
        let (results, text) = play("one\n", prepare());
        results[2].has(STALE);
        assert_eq!(text, "one\ntheirs\n", "{script}");
        let again = prepare().into_iter().chain([one(bash("cat f")), replace()]);
        assert_eq!(play("one\n", again.collect()).1, "ONE\n", "{script}");
    }
    // The script's own changes are no surprise, and a file that was never read may be a new one.
    let twice = || one(bash("echo more >>f; cat >f <<E\na\nE\ncat >f <<E\nb\nE\n"));
    assert_eq!(play("one\n", vec![one(read()), twice()]).1, "b\n");
    assert_eq!(play("one\n", vec![twice()]).1, "b\n");
}

#[test]
fn contents_count_and_not_times() {
    let same_size_and_time = Person(|file| {
        let modified = file.metadata().unwrap().modified().unwrap();
        fs::write(file, "two\n").unwrap();
        File::open(file).unwrap().set_modified(modified).unwrap();
    });
    assert_eq!(play("one\n", vec![one(read()), same_size_and_time, one(write("x"))]).1, "two\n");

    let same_contents = Person(|file| {
        fs::write(file.with_extension("new"), "one\n").unwrap();
        fs::rename(file.with_extension("new"), file).unwrap();
    });
    assert_eq!(play("one\n", vec![one(read()), same_contents, one(write("x"))]).1, "x");
}

#[test]
fn a_file_that_was_never_read_is_shown_before_it_is_replaced() {
    let (results, text) = play("theirs\n", vec![Model(vec![write("a"), write("b")])]);
    results[0].has(UNREAD).has("\n\ntheirs");
    assert_eq!(text, "theirs\n");
    assert_eq!(play("theirs\n", vec![one(write("a")), one(write("b"))]).1, "b");

    let (results, text) = play(&"long\n".repeat(20_000), vec![one(write("a")), one(write("b"))]);
    results[0].has("discard its 100000 bytes").lacks("long");
    assert_eq!(text, "b");

    assert_eq!(play("", vec![one(write("a"))]).1, "a");
    play("same", vec![one(write("same"))]).0[0].has("Replaced");
}

#[test]
fn a_file_that_the_user_created_or_deleted_stays_so() {
    let delete = || Person(|file| fs::remove_file(file).unwrap());
    let (results, text) = play("", vec![delete(), one(read()), Person(append), one(write("a"))]);
    results[1].has(STALE);
    assert_eq!(text, "theirs\n");

    let (results, text) = play("one\n", vec![one(read()), delete(), one(write("a"))]);
    results[1].has("was deleted or moved");
    assert_eq!(text, "(missing)");
    assert_eq!(play("one\n", vec![one(read()), delete(), one(write("a")), one(write("b"))]).1, "b");
}

#[test]
fn part_of_a_file_is_not_all_of_it() {
    let steps = vec![one(read()), Person(append), one(read_lines(1, 1)), one(write("x"))];
    let (results, text) = play("one\n", steps);
    results[2].has("more than you have read").has("theirs");
    assert_eq!(text, "one\ntheirs\n");

    let pages = Model(vec![read_lines(3, 9), read_lines(1, 1), read_lines(2, 1)]);
    assert_eq!(play("1\n2\n3\n4\n", vec![pages, one(write("x"))]).1, "x");
    let with_a_gap = Model(vec![read_lines(3, 9), read_lines(1, 1)]);
    assert_eq!(play("1\n2\n3\n", vec![with_a_gap, one(write("x"))]).1, "1\n2\n3\n");
}

#[test]
fn a_file_that_cannot_be_shown_can_still_be_replaced() {
    let binary = Person(|file| fs::write(file, b"\0\x01").unwrap());
    let steps = vec![one(read()), binary, one(read()), one(write("a")), one(write("b"))];
    let (results, text) = play("one\n", steps);
    results[2].has("discard its 2 bytes");
    assert_eq!(text, "b");
}

#[test]
fn every_spelling_of_a_path_is_one_file() {
    let user = User::new();
    let absolute = user.write("f", "one\n");
    fs::create_dir(user.path("d")).unwrap();
    symlink("../f", user.path("d/link")).unwrap();
    let write_to = |path: Value| one(("write", json!({ "path": path, "content": path })));
    let steps = vec![
        one(("read", json!({ "path": "d/link" }))),
        write_to(json!("./d/../f")),
        write_to(json!(absolute)),
        Person(append),
        write_to(json!("d/link")),
    ];
    let results = converse(&user, &[], steps);
    results[1].has("Replaced");
    results[2].has("Replaced");
    results[3].has(STALE);
}

#[test]
fn the_models_own_changes_need_no_new_read() {
    let steps = vec![
        Model(vec![read(), edit("one", "two")]),
        Model(vec![write("three\n"), edit("three", "four"), write("five\n")]),
        one(bash("rm f")),
        one(write("six\n")),
        one(bash("cat > f <<'EOF'\n\"seven\" é\nEOF\n")),
        one(write("eight\n")),
    ];
    let (results, text) = play("zero\r\none\r\n", steps);
    results.concat().lacks("nothing was");
    assert_eq!(text, "eight\n");
}

#[test]
fn an_edit_does_not_stand_for_a_read() {
    let steps = vec![one(read()), Person(append), one(edit("one", "two")), one(write("x"))];
    let (results, text) = play("one\n", steps);
    results[2].has(STALE);
    assert_eq!(text, "two\ntheirs\n");
}

#[test]
fn a_read_in_the_same_reply_came_too_late() {
    let steps = vec![one(read()), Person(append), Model(vec![read(), write("x")])];
    assert_eq!(play("one\n", steps).1, "one\ntheirs\n");
}

#[test]
fn a_file_that_the_shell_printed_whole_has_been_read() {
    let after = |command| play("one\ntwo\n", vec![one(bash(command)), one(write("x"))]).1;
    assert_eq!(after("echo before; cat f; echo after"), "x");
    for command in ["head -1 f", "cat f > /dev/null; echo a long enough line", "wc f"] {
        assert_eq!(after(command), "one\ntwo\n", "{command}");
    }
    let shortened = Person(|file| fs::write(file, "one\n").unwrap());
    assert_eq!(play("one\ntwo\n", vec![one(bash("cat f")), shortened, one(write("x"))]).1, "one\n");
}

#[test]
fn what_was_seen_goes_with_the_session() {
    let user = User::new();
    user.write("f", "one\n");
    converse(&user, &[], vec![one(read())]);
    converse(&user, &["-c"], vec![one(write("two\n"))])[1].has("Replaced");
    append(&user.path("f"));
    converse(&user, &["-c"], vec![one(write("x")), one(read())])[2].has(STALE);
    converse(&user, &[], vec![one(write("x"))])[0].has(UNREAD);
    assert_eq!(user.read("f"), "two\ntheirs\n");
}

#[test]
fn other_callers_need_not_read_first_but_are_held_to_what_they_read() {
    let user = User::new();
    user.write("f", "one\n");
    user.call("write", write("two\n").1).ok();
    let mut client = McpClient::start(&user);
    let mut call = |(tool, arguments): Call| client.call(tool, arguments);
    call(write("three\n")).ok();
    append(&user.path("f"));
    call(write("x")).error().has(STALE);
    call(read()).ok();
    call(write("four\n")).ok();
    assert_eq!(user.read("f"), "four\n");
}

#[test]
fn the_edits_of_several_processes_all_land() {
    let user = User::new();
    let names = ["a", "b", "c"];
    let lines = |value: &str| -> String {
        (0..30).flat_map(|line| names.map(|name| format!("<{name}{line}={value}>\n"))).collect()
    };
    user.write("f", lines("old"));
    thread::scope(|scope| {
        for (name, mut client) in names.map(|name| (name, McpClient::start(&user))) {
            scope.spawn(move || {
                for line in 0..30 {
                    let (tool, arguments) =
                        edit(&format!("<{name}{line}=old"), &format!("<{name}{line}=new"));
                    client.call(tool, arguments).ok();
                }
            });
        }
    });
    assert_eq!(user.read("f"), lines("new"));
    assert_eq!(fs::read_dir(&user.workspace).unwrap().count(), 1);
}

#[test]
fn a_commit_waits_for_the_commit_of_another_process() {
    let user = User::new();
    let path = user.write("f", "one\n");
    let mut client = McpClient::start(&user);
    let other = File::open(&path).unwrap();
    other.lock().unwrap();
    let (tool, arguments) = edit("one", "two");
    // A lock that is never given up is no commit's, and must not block the file for good.
    let start = std::time::Instant::now();
    client.call(tool, arguments).ok();
    assert!(start.elapsed().as_secs() >= 2, "it did not wait");
    assert_eq!(user.read("f"), "two\n");
}
