//! What the host itself costs, measured through the release binary against a loopback model
//! server that answers at once. `docs/performance.md` has the method and the figures.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use mortise::{Config, Home, Mortise, Options, ToolCall};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::components::{component, mimic};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Ran, User};

const STARTS: usize = 101;
const TURNS: usize = 200;
const STOPS: usize = 11;
const ROUNDS: usize = 5;
const CALLS: usize = 5000;

fn main() {
    let user = User::new();
    user.write("small.txt", "a line of an ordinary small file\n".repeat(15));
    user.run(&["plugin", "list"]).succeeded();
    report("start to first request", starts(&user));
    report(
        "turn: read a small file",
        turns(&user, TURNS, "read", json!({ "path": "small.txt" }), "ordinary"),
    );

    let user = user.with(&["--plugins", &component("probe")]);
    report("turn: an empty tool", turns(&user, TURNS, "nothing", json!({}), "(no output)"));
    report("empty tool call", warm_calls(&user, &component("probe"), "nothing", "{}"));
    report("empty tool call from a script", scripted_calls(&user));
    for (language, plugin) in templates(&user) {
        report(
            &format!("warm call, {language}"),
            warm_calls(&user, &plugin, "greet", r#"{"name":"Ada"}"#),
        );
    }
    for count in [50, 200] {
        let user = with_installed(count);
        report(&format!("start with {count} plugins"), starts(&user));
        subcommands(&user);
    }
    report(
        "start with an empty cache",
        (0..3).map(|_| start_once(&User::with_empty_cache())).collect(),
    );

    let user = User::with_probe(&["net:127.0.0.1", "sql:db"]).with(&["--db", "db=empty.sqlite"]);
    user.write("empty.sqlite", "");
    let silent = Server::start(|_, _| std::thread::park());
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    for (what, tool, arguments) in [
        ("spins", "misbehave", json!({ "how": "spin" })),
        ("sleeps", "misbehave", json!({ "how": "sleep" })),
        ("waits on HTTP", "request", json!({ "url": silent.url("/") })),
        ("waits on SQL", "query", json!({ "database": "db", "statements": [endless] })),
    ] {
        report(&format!("Ctrl-C, tool {what}"), interrupts(&user, tool, arguments.clone()));
        report(&format!("past timeout, tool {what}"), timeouts(&user, tool, arguments));
    }
}

/// A model server that also notes when it had read each request.
fn timed_server(replies: Vec<String>) -> (ModelServer, Arc<Mutex<Vec<Instant>>>) {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    let server = Server::start(move |_, socket| {
        let mut noted = noted.lock().unwrap();
        noted.push(Instant::now());
        respond(socket, 200, &["content-type: text/event-stream"], &replies[noted.len() - 1]);
    });
    (ModelServer(server), arrivals)
}

fn starts(user: &User) -> Vec<Duration> {
    (0..STARTS).map(|_| start_once(user)).collect()
}

fn start_once(user: &User) -> Duration {
    let (server, arrivals) = timed_server(vec![says("done")]);
    let began = Instant::now();
    assert_eq!(user.prompt(&server).succeeded(), "done\n");
    arrivals.lock().unwrap()[0] - began
}

/// Each plugin has one tool and one stored grant.
fn with_installed(count: usize) -> User {
    let user = User::new();
    for number in 0..count {
        let schema = r#"{"type":"object","properties":{"text":{"type":"string","description":"What to work on"}}}"#;
        let file = user.write(
            format!("p{number}.wasm"),
            mimic(&[&[&format!("tool{number}"), schema, "state"]]),
        );
        user.run(&["plugin", "install", file.to_str().unwrap(), "--yes"]).succeeded();
    }
    // Until a file has been still for two seconds, each start hashes it again.
    std::thread::sleep(Duration::from_secs(2));
    user
}

/// From each command's start to its exit. A round leaves things as it found them.
fn subcommands(user: &User) {
    let server = Server::start(|_, socket| {
        respond(socket, 200, &["content-type: text/event-stream"], says("done"));
    });
    let doctor = format!("doctor --model test --base-url {}", server.url("/v1"));
    let check = format!("plugin check {}", component("guard"));
    let commands = [
        "plugin list",
        "plugin info p0",
        "plugin update",
        "plugin revoke p0",
        "plugin grant p0 state",
        &check,
        "plugin remove p0",
        "plugin install p0.wasm --yes",
        "plugin new project --lang rust",
        "secret set TOKEN",
        "secret list",
        "secret remove TOKEN",
        "models",
        "demo",
        "completions bash",
        "man",
        &doctor,
    ];
    let mut times = commands.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (command, times) in commands.iter().zip(&mut times) {
            let (words, began) = (Vec::from_iter(command.split(' ')), Instant::now());
            Ran::fed(&mut user.command(&words), "a-made-up-secret").succeeded();
            times.push(began.elapsed());
        }
        std::fs::remove_dir_all(user.path("project")).unwrap();
    }
    for (command, times) in commands.iter().zip(times) {
        report(&format!("  {command:.30}"), times);
    }
}

/// The `plugin new` templates, built.
fn templates(user: &User) -> [(&'static str, String); 3] {
    ["python", "js", "c"].map(|language| {
        let project = user.outside.join(language).display().to_string();
        user.run(&["plugin", "new", &project, "--lang", language]).succeeded();
        Ran::of(
            Command::new(BINARY)
                .args(["plugin", "build", &project])
                .env("MORTISE_HOME", &user.mortise_home),
        )
        .succeeded();
        (language, project + "/dist")
    })
}

/// From one request's arrival to the next one's, which includes the server's own time.
fn turns(user: &User, count: usize, tool: &str, arguments: Value, expected: &str) -> Vec<Duration> {
    let mut replies = vec![calls(&[(tool, arguments)]); count];
    replies.push(says("done"));
    let (server, arrivals) = timed_server(replies);
    user.prompt(&server).succeeded();
    assert_eq!(server.results().iter().filter(|result| result.contains(expected)).count(), count);
    arrivals.lock().unwrap().array_windows().map(|&[before, after]| after - before).collect()
}

/// From Ctrl-C to the host's exit, with a call in progress.
fn interrupts(user: &User, tool: &str, arguments: Value) -> Vec<Duration> {
    let interrupt = |_| {
        let mut host = user
            .command(&["call", tool, &arguments.to_string()])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(100));
        let began = Instant::now();
        kill_process(Pid::from_child(&host), Signal::INT).unwrap();
        assert_eq!(host.wait().unwrap().code(), Some(130));
        began.elapsed()
    };
    (0..STOPS).map(interrupt).collect()
}

/// How long after its limit a call's error result reaches the model.
fn timeouts(user: &User, tool: &str, arguments: Value) -> Vec<Duration> {
    let limit = Duration::from_millis(100);
    user.configure(&format!("[limits]\ncall_seconds = {}", limit.as_secs_f64()));
    let late = turns(user, STOPS, tool, arguments, "time limit")
        .into_iter()
        .map(|turn| turn - limit)
        .collect();
    user.configure("");
    late
}

/// The whole path of a call, as the loop makes it: validation, grants, a fresh instance, the result.
fn warm_calls(user: &User, plugin: &str, tool: &str, arguments: &str) -> Vec<Duration> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let options = Options {
            workspace: Some(user.workspace.clone()),
            plugins: vec![plugin.into()],
            ..Options::default()
        };
        let home = Home::at(&user.mortise_home).unwrap();
        let mortise = Mortise::open(&home, &Config::default(), options, &|_| {}).await.unwrap();
        let (call, mut times) = (ToolCall::parse("id", tool, arguments), Vec::new());
        for _ in 0..CALLS {
            let began = Instant::now();
            let result = mortise.tools().call(&call, Arc::new(|_| {})).await;
            times.push(began.elapsed());
            assert!(!result.is_error, "{result:?}");
        }
        times
    })
}

/// What each `tool` command adds to a script: a turn with 200 of them, less a turn with none.
fn scripted_calls(user: &User) -> Vec<Duration> {
    const COUNT: u32 = 200;
    let time = |body: &str| {
        let command = format!("for i in $(seq {COUNT}); do {body}; done; echo finished");
        turns(user, STOPS, "bash", json!({ "command": command }), "finished")
    };
    let pairs = time("tool nothing || exit").into_iter().zip(time("true"));
    pairs.map(|(with, without)| with.saturating_sub(without) / COUNT).collect()
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
    println!("{name:<34} median {:>7.3} ms   p95 {:>7.3} ms   n = {}", at(50), at(95), times.len());
}
