//! `MORTISE_LOG`: the reasons are there, and secrets are not.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::stalled::{Process, full_pipe};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User, wait_until};

const QUICK_RETRIES: &str = "[requests]\nretries = 2\nbackoff_seconds = 0.001\n";

/// The log's lines, without what Mortise would have said anyway.
fn log_of(command: &mut Command, level: &str) -> String {
    let stderr = Ran::of(command.env("MORTISE_LOG", level)).stderr;
    stderr.split_inclusive('\n').filter(|line| line.starts_with("20")).collect()
}

fn bash(user: &User, script: &str) -> Command {
    user.command(&["call", "bash", &json!({ "command": script }).to_string()])
}

fn asking(user: &User, model: &Server) -> Command {
    user.command(&["-p", "a private prompt", "--model", "m", "--base-url", &model.url("/v1")])
}

#[test]
fn a_failed_request_shows_its_status_message_and_retries() {
    let count = AtomicUsize::new(0);
    let model = Server::start(move |_, socket| match count.fetch_add(1, Ordering::Relaxed) % 3 {
        0 => respond(socket, 503, &[], r#"{"error":{"message":"overloaded"}}"#),
        1 => respond(socket, 429, &[], r#"{"error":{"message":"slow down"}}"#),
        _ => respond(socket, 200, &["content-type: text/event-stream"], says("a private reply")),
    });
    let user = User::new();
    user.configure(QUICK_RETRIES);
    let log = log_of(&mut asking(&user, &model), "trace");
    log.has("HTTP 503: overloaded")
        .has("retry 1 of 2")
        .has("HTTP 429: slow down")
        .has("retry 2 of 2");
    log.has("/v1/chat/completions answered HTTP 200").lacks("private").lacks("hyper");
    log_of(&mut asking(&user, &model), "warn").has("overloaded").lacks("HTTP 200");
    for level in ["", "off"] {
        assert_eq!(log_of(&mut asking(&user, &model), level), "");
    }
}

#[test]
fn a_level_that_is_none_is_refused_with_the_choices() {
    for level in ["loud", "1", "hyper=trace"] {
        let user = User::new();
        let mut command = user.command(&["secret", "list"]);
        Ran::of(command.env("MORTISE_LOG", level)).failed(2).has("debug or trace");
    }
}

#[test]
fn a_server_that_repeats_all_that_it_was_sent_puts_no_secret_in_the_log() {
    let model = Server::start(|request, socket| {
        let tokens = request.headers.values().filter_map(|value| value.split(' ').next_back());
        let tokens: Vec<_> = tokens.filter(|token| token.starts_with("decoy")).collect();
        let message = format!(
            "refused {} {tokens:?} {:?}, and decoy-password, decoy-proxy, decoy-variable at \
             https://me:decoy-login@host/?decoy-other",
            request.path, request.headers
        );
        respond(socket, 500, &[], json!({ "error": { "message": message } }).to_string());
    });
    let url = format!("http://me:decoy-password@127.0.0.1:{}/v1?token=decoy-query", model.port);
    for key in ["key_env = 'MINE'", "key_command = 'echo decoy-key'"] {
        let user = User::new();
        user.configure(&format!(
            "{QUICK_RETRIES}[providers.own]\nbase_url = {url:?}\nkey_header = 'x-key'\n{key}
            headers = {{ x-team = 'decoy-header' }}"
        ));
        let mut command = user.command(&["-p", "go", "--model", "own/m"]);
        command.env("MINE", "decoy-key").env("SOME_TOKEN", "decoy-variable");
        command.env("https_proxy", format!("http://me:decoy-proxy@127.0.0.1:{}", model.port));
        let log = log_of(&mut command, "trace");
        // The second is `me:decoy-password` in base 64.
        log.has("HTTP 500: refused /v1/chat").has("[hidden]").lacks("decoy").lacks("bWU6ZGVjb3k");
    }
    assert_eq!(model.requests()[0].headers["x-team"], "decoy-header");
}

#[test]
fn a_tools_secrets_and_variables_stay_out() {
    let site = Server::start(|_, socket| respond(socket, 403, &[], ""));
    let user = User::with_probe(&["secret:TOKEN@127.0.0.1", "net:127.0.0.1"]);
    Ran::fed(&mut user.command(&["secret", "set", "TOKEN"]), "decoy-stored").succeeded();
    let request =
        json!({ "url": site.url("/?decoy-query"), "headers": { "x-key": "{{secret:TOKEN}}" } });
    let path = json!({ "path": user.outside.join("decoy-stored") });
    let model = ModelServer::replaying(vec![
        calls(&[("request", request)]),
        calls(&[("read", path)]),
        says("done"),
    ]);
    let log = log_of(user.command(&["-p", "go"]).args(model.flags()), "trace");
    log.has("HTTP 403").has("outside/[hidden]").lacks("decoy");
    assert_eq!(site.requests()[0].headers["x-key"], "decoy-stored");

    // A program's own proxy password is the name of the second file.
    let script = r#"/bin/dash -c 'p=${HTTP_PROXY#*mortise:}; echo ${p%@*} >password' decoy-argument
        cat ~/$MINE ~/$(cat password)"#;
    let mut command = bash(&user, script);
    let log = log_of(command.args(["--allow", "env:MINE"]).env("MINE", "decoy-value"), "trace");
    log.has("home/[hidden]").lacks("decoy").lacks(user.read("password").trim());
}

#[test]
fn a_denied_path_program_or_host_is_there_with_the_reason() {
    let site = Server::start(|_, socket| respond(socket, 200, &[], ""));
    let user = User::new();
    user.write(".env", "decoy-secret");
    let log = |script| log_of(bash(&user, script).args(["--deny", "exec:git"]), "debug");
    log("cat .env").has("read:.env").has("it may hold secrets");
    log("git status").has("the user's rules deny exec:git");
    let curl = format!("/bin/cat .env; curl --noproxy '' '{}'", site.url("/?decoy-query"));
    let closed = format!("closed to the program path={:?}", user.path(".env"));
    log(&curl).has(&closed).has("403 Forbidden").has("has not granted it").lacks("decoy");
}

#[test]
fn what_is_skipped_is_there_with_the_reason() {
    let user = User::new();
    user.write(user.mortise_home.join("plugins/tool.wasm.bak"), "");
    user.write(user.mortise_home.join("plugins/broken.wasm"), "");
    user.write(".mortise/skills/loose.md", "");
    user.write(".mortise/skills/bare/SKILL.md", "---\nname: bare\n---\n");
    user.write(".agents/skills/denied/SKILL.md", "");
    user.write("AGENTS.md", b"\xff\0");
    let model = ModelServer::replaying(vec![says("done")]);
    let mut command = user.command(&["-p", "go", "--deny", "read:.agents"]);
    let log = log_of(command.args(model.flags()), "debug");
    for (name, reason) in [
        ("tool.wasm.bak", "a plugin is NAME.wasm"),
        ("broken.wasm", "did not load"),
        ("loose.md", "directory with a SKILL.md"),
        ("bare/SKILL.md", "no `description`"),
        ("work/.agents/skills", "rules deny"),
        ("AGENTS.md", "a binary file"),
        ("`chart`", "needs a database"),
    ] {
        log.lines().filter(|line| line.contains(name)).collect::<String>().has(reason);
    }
}

#[test]
fn what_the_keeper_cannot_do_is_there() {
    let user = User::new().with(&["--deny", "write:new/file"]);
    // The keeper made `new` to protect the file in it, and now must leave it.
    let log = log_of(&mut bash(&user, "/bin/touch new/other"), "debug");
    log.has("keeper: cannot remove the placeholder \"new\": Directory not empty");
}

#[test]
fn a_servers_text_stays_one_short_line_of_text() {
    let message = "a\u{1b}]0;title\u{7}b\r\nforged\u{202e}\u{9b}";
    let model = Server::start(move |_, socket| {
        respond(socket, 401, &[], json!({ "error": { "message": message } }).to_string());
    });
    let user = User::new();
    let log = log_of(&mut asking(&user, &model), "warn");
    assert_eq!(log.lines().count(), 1, "{log}");
    assert!(!log.has("forged").trim_end().contains(|c: char| c.is_control() || !c.is_ascii()));

    let path = json!({ "path": format!("/{}", "\u{1}a/".repeat(1300)) }).to_string();
    let log = log_of(&mut user.command(&["call", "read", &path]), "debug");
    assert!(log.lines().any(|line| line.ends_with('…')) && !log.contains('\u{1}'), "{log}");
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_the_turns_nor_the_exit() {
    let user = User::new();
    for number in 0..6000 {
        user.write(format!(".mortise/skills/{number:0200}"), "");
    }
    let script = json!({ "command": "/bin/touch made" });
    let model = ModelServer::replaying(vec![calls(&[("bash", script)]), says("done")]);
    // On one stream, the log counts towards the backlog at which turns wait.
    let (_unread, pipe) = full_pipe();
    let mut command = user.command(&["--mode", "json", "go"]);
    command.args(model.flags()).env("MORTISE_LOG", "trace");
    let run = Process(command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap());
    wait_until(|| user.path("made").exists());
    drop(run);

    let (_unread, pipe) = full_pipe();
    let mut command = bash(&user, "/bin/true");
    command.env("MORTISE_LOG", "trace").stdout(Stdio::null()).stderr(pipe);
    assert_eq!(Process(command.spawn().unwrap()).exit_code(), 0);
}
