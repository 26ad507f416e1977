//! Input that is endless, huge or deep is either taken in stride or refused, under a cap on memory.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use super::mock::{APIS, Mock, PNG, Reply, messages, user};
use super::sessions::{echo, said};
use super::wire::{calls, chat, piece, says, sse};
use crate::support::server::Server;
use crate::support::{Has, Ran, User};

const MIB: usize = 1 << 20;

fn capped(model: &Mock, user: &User, arguments: &[&str]) -> Ran {
    let mut command = user.capped(600_000 << 10);
    command.env("MORTISE_MODEL", "test").env("MORTISE_BASE_URL", model.server.url("/v1"));
    Ran::of(command.args(arguments).args(["--api", model.api]))
}

/// A server that sends `start`, and then `filler` for ever.
fn endless(status: u16, start: &'static str, filler: String) -> Mock {
    let server = Server::start(move |_, socket| {
        _ = write!(socket, "HTTP/1.1 {status} X\r\n\r\n{start}");
        while socket.write_all(filler.as_bytes()).is_ok() {}
    });
    Mock { server, api: "chat" }
}

#[track_caller]
fn refused(model: Mock, cause: &str) {
    capped(&model, &user(), &["-p", "go"]).failed(1).has(cause).has("max_output");
    assert_eq!(model.count(), 1);
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

fn make_fifo(user: &User, path: &Path) {
    Ran::of(user.program("mkfifo").arg(path)).succeeded();
}

#[test]
fn an_endless_reply_is_refused_and_not_asked_for_again() {
    let text = sse([json!({ "choices": [{ "delta": { "content": "x".repeat(9999) } }] })]);
    refused(endless(200, "", text), "its text is over 16 MiB");
    refused(endless(200, "data: ", "x".repeat(MIB)), "one event is over 16 MiB");
    refused(endless(200, "", format!("data: {:9999}\n", "x")), "one event is over 16 MiB");
    refused(endless(200, "", format!("event: {:9999}\n\n", "x")), "its stream is over 256 MiB");
}

#[test]
fn an_endless_error_is_cut_short() {
    let error = capped(&endless(400, "", "no ".repeat(9999)), &user(), &["-p", "go"]).failed(1);
    assert!(error.has("HTTP 400: no no").len() < 1100);
}

#[test]
fn calls_are_limited_in_number_and_not_by_their_index() {
    let call = |index: i64| piece(index.into(), Value::Null, "none", "{}".into());
    let stream =
        |count| chat(&(0..count).map(|at| call(i64::MAX - at)).collect::<Vec<_>>(), "stop");
    refused(Mock::new("chat", [stream(2001)]), "over 2000 blocks");
    let events = Mock::new("chat", [stream(2000), says("chat", "done")]).events(&user(), &["go"]);
    assert_eq!(messages(&events, "toolResult").len(), 2000);
}

#[test]
fn eight_calls_run_at_once() {
    let reads = vec![("read", json!({ "path": "a.txt" })); 20];
    let model = Mock::new("chat", [crate::support::model::calls(&reads), says("chat", "done")]);
    let events = model.events(&user(), &["go"]);
    let unfinished = events.iter().scan(0, |count, event| {
        *count += i32::from(event["type"] == "tool_execution_start");
        *count -= i32::from(event["type"] == "tool_execution_end");
        Some(*count)
    });
    assert!(unfinished.max().is_some_and(|most| (2..=8).contains(&most)));
}

#[test]
fn a_finished_reply_gives_up_on_its_usage() {
    let stream = says("chat", "done").replace("data: [DONE]\n\n", "");
    let model = Mock::new("chat", [Reply::Stall(stream, ": ping\n\n")]);
    assert_eq!(capped(&model, &user(), &["-p", "go"]).succeeded(), "done\n");
}

#[test]
fn a_summary_goes_in_portions_when_the_window_is_unknown() {
    let (user, model) = (user(), echo());
    user.write("long.txt", "x".repeat(900_000));
    model.run(&user, &["-p", "@long.txt"]).succeeded();
    capped(&model, &user, &["-c", "-p", "/compact"]).succeeded();
    let sizes = model.server.requests().into_iter().map(|request| request.body.len() / 100_000);
    assert_eq!(sizes.collect::<Vec<_>>(), [9, 4, 4, 1]);
}

#[test]
fn a_secret_is_limited() {
    let user = user();
    let set = |bytes| Ran::fed(&mut user.command(&["secret", "set", "S"]), vec![b'x'; bytes]);
    set(16 << 10).succeeded();
    set((16 << 10) + 1).failed(1).has("at most 16 KiB");
}

#[test]
fn json_is_limited_in_its_number_of_values() {
    let many = format!("[{}0]", "0,".repeat(500_000));
    refused(Mock::new("responses", [format!("data: {many}\n\n")]), "over 500000 values");
    let arguments = format!(r#"{{"path":{many}}}"#);
    refused(Mock::new("chat", [calls("chat", "a", "ls", Some(&arguments))]), "over 500000 values");

    let (user, text) = (user(), json!({ "path": "out", "content": format!("\"{many}") }));
    let write = calls("chat", "a", "write", Some(&text.to_string()));
    capped(&Mock::new("chat", [write, says("chat", "done")]), &user, &["-p", "go"]).succeeded();
    assert_eq!(user.read("out"), text["content"]);
}

#[test]
fn json_is_limited_in_depth() {
    for (depth, cause) in [(64, "over 64 levels deep"), (100_000, "recursion limit")] {
        let call = calls("chat", "a", "ls", Some(&format!(r#"{{"path":{}}}"#, nested(depth))));
        let model = Mock::new("chat", [call, says("chat", "done")]);
        capped(&model, &user(), &["-p", "go"]).succeeded();
        said(&model)[2].has("did not run").has(cause);
    }
    for api in APIS {
        let event = format!("data: {{\"error\":{}}}\n\n", nested(100_000));
        let model = Mock::answering(api, move |_| event.clone().into());
        capped(&model, &user(), &["-p", "go"]).failed(1).has("an event that cannot be read");
    }
    // This much can be read as an event, but could not be read back from the session.
    let item = format!(r#"{{"type":"reasoning","summary":{}}}"#, nested(124));
    let stream = super::wire::responses(&[serde_json::from_str(&item).unwrap()]);
    refused(Mock::new("responses", [stream]), "over 64 levels deep");
}

#[test]
fn a_name_on_every_piece_of_a_call_does_not_split_it() {
    let named = |arguments: &str| piece(0.into(), Value::Null, "write", arguments.into());
    let mut pieces = vec![named(r#"{"path":"out","content":"\"}"#)];
    pieces.extend(vec![named(&"{}".repeat(50)); 20_000]);
    pieces.push(named(r#""}"#));
    let (user, model) = (user(), Mock::new("chat", [chat(&pieces, "stop"), says("chat", "done")]));
    capped(&model, &user, &["-p", "go"]).succeeded();
    assert_eq!(user.read("out").len(), 2_000_002);
}

#[test]
fn a_sessions_lines_are_limited_on_the_way_in_and_out() {
    let (user, model) = (user(), echo());
    let go = |flags: &[&str]| {
        capped(&model, &user, &[&["-p", "go", "--session", "s.jsonl"], flags].concat())
    };
    go(&[]).succeeded();
    let before = user.read("s.jsonl");
    // Each of these bytes takes six in JSON.
    user.write("a.txt", vec![1; 6 * MIB]);
    user.write("b.txt", vec![1; 6 * MIB]);
    go(&["@a.txt", "@b.txt"]).failed(1).has("a message is over 64 MiB");
    assert_eq!(user.read("s.jsonl"), before);

    let file = File::options().write(true).open(user.path("s.jsonl")).unwrap();
    file.set_len(8 << 30).unwrap();
    go(&[]).failed(1).has("line 6 is over 64 MiB");
    assert_eq!(file.metadata().unwrap().len(), 8 << 30);

    user.write("s.jsonl", before.replacen(r#""cwd":""#, &format!(r#""cwd":"{:65535}"#, ""), 1));
    go(&[]).failed(1).has("not a session file");
}

#[test]
fn entries_that_name_each_other_as_parents_are_read_in_file_order() {
    let (user, model) = (user(), echo());
    model.run(&user, &["-p", "one", "--session", "s.jsonl"]).succeeded();
    let mut file = user.read("s.jsonl");
    for (id, parent) in [("a", "b"), ("b", "a"), ("c", "c"), ("a", "c")] {
        let message = json!({ "role": "user", "content": [{ "type": "text", "text": format!("{id}{parent}") }] });
        let entry = json!({ "type": "message", "id": id, "parentId": parent, "message": message });
        file += &format!("{entry}\n");
    }
    user.write("s.jsonl", file);
    capped(&model, &user, &["-p", "two", "--session", "s.jsonl"]).succeeded();
    assert_eq!(said(&model), ["one", "re one", "ab\nba\ncc\nac\ntwo"]);
}

#[test]
fn a_pipe_or_a_device_is_refused_as_a_session_or_where_mortise_finds_it() {
    let (user, model) = (user(), echo());
    make_fifo(&user, &user.path("fifo"));
    for path in ["fifo", "/dev/zero"] {
        for flag in ["--session", "--fork"] {
            capped(&model, &user, &["-p", "go", flag, path]).failed(1).has("not a regular file");
        }
    }

    user.write(".mortise/skills/s/notes", "");
    user.write(".mortise/prompts/notes", "");
    for path in ["AGENTS.md", ".mortise/skills/s/SKILL.md", ".mortise/prompts/t.md"] {
        make_fifo(&user, &user.path(path));
    }
    let errors = capped(&model, &user, &["-p", "/t"]).failed(1);
    errors.has("SKILL.md is left out: it is not a regular").has("t.md: it is not a regular");

    let config = user.mortise_home.join("config.toml");
    std::fs::remove_file(&config).unwrap();
    symlink("/dev/zero", &config).unwrap();
    capped(&model, &user, &["-p", "go"]).failed(1).has("config.toml: it is not a regular file");
    assert_eq!(model.count(), 0);
}

#[test]
fn each_kind_of_file_has_its_size() {
    let (user, model) = (user(), echo());
    let config = user.mortise_home.join("config.toml");
    for (path, argument, limit) in [
        ("big", "@big", "8 MiB"),
        ("big", "--agent=big", "256 KiB"),
        ("big", "--model=script:big", "32 MiB"),
        ("big", "@/dev/zero", "8 MiB"),
        ("big", "--agent=/dev/zero", "256 KiB"),
        ("big", "--model=script:/dev/zero", "32 MiB"),
        (".mortise/prompts/t.md", "/t", "256 KiB"),
        (config.to_str().unwrap(), "go", "1 MiB"),
    ] {
        File::create(user.write(path, "")).unwrap().set_len(8 << 30).unwrap();
        let error = capped(&model, &user, &["-p", argument, "go"]).failed(1);
        error.has(&format!("it is over {limit}; shorten"));
    }
    user.configure(&format!("plugins = {}", nested(100_000)));
    capped(&model, &user, &["-p", "go"]).failed(1).has("config.toml: line 1");
}

#[test]
fn a_prompt_is_limited_with_all_that_it_brings_in() {
    let (user, model) = (user(), echo());
    let go = |prompt: &str| capped(&model, &user, &["-p", prompt]);
    user.write("big", vec![b'x'; 8 * MIB]);
    let spellings: String = (0..99).map(|ups| format!(" @{}big", "../work/".repeat(ups))).collect();
    go(&spellings).failed(1).has("the prompt is over 32 MiB");

    user.write("big.png", [PNG, &vec![0; 32 * MIB]].concat());
    go("@big.png").failed(1).has("over 32 MiB; scale it down");

    user.write(".mortise/prompts/t.md", "$@".repeat(100_000));
    go(&format!("/t {}", "x".repeat(100_000))).failed(1).has("over 8 MiB once filled in");

    let unclosed = "${".repeat(100_000);
    user.write(".mortise/prompts/t.md", format!("{unclosed}1}}"));
    go("/t one").succeeded();
    assert_eq!(said(&model), [format!("{}one", &unclosed[2..])]);
}

#[test]
fn skills_are_limited_in_number_and_in_what_they_add_to_the_prompt() {
    let (user, model) = (user(), echo());
    let skill = |name: &str, fields: &str| {
        user.write(format!(".mortise/skills/{name}/SKILL.md"), format!("---\n{fields}\n---\n"))
    };
    skill("a", &format!("name: {}\ndescription: {}", "n".repeat(99), "d".repeat(9999)));
    skill("b", &format!("description: {}", nested(100_000)));
    skill("c", &format!("description: deep\nlist:\n{}", "- ".repeat(100_000)));
    let aliases = (1..99).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1));
    skill("d", &format!("description: aliased\na0: &a0 x\n{}", aliases.collect::<String>()));
    for number in 0..2000 {
        std::fs::create_dir(user.path(format!(".mortise/skills/z{number}"))).unwrap();
    }
    let ran = capped(&model, &user, &["-p", "go"]);
    ran.stderr.has("has over 2000 directories");
    ran.succeeded();
    let sent = model.last().to_string();
    sent.has(&format!("- {} (", "n".repeat(64))).has(&format!(": {}\\n", "d".repeat(1024)));
    sent.has("aliased").has(&"[".repeat(1024)).lacks(&"[".repeat(1025));
}
