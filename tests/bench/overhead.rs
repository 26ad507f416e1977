//! What the host itself costs, measured through the release binary against a loopback model
//! server that answers at once. `docs/performance.md` has the method and the figures.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::sync::Arc;
use std::time::{Duration, Instant};

use mortise::{Config, Home, Mortise, Options, ToolCall};
use serde_json::{Value, json};

use crate::support::User;
use crate::support::components::component;
use crate::support::model::{ModelServer, calls, says};

const STARTS: usize = 101;
const TURNS: usize = 200;
const CALLS: usize = 5000;

fn main() {
    let user = User::new();
    user.write("small.txt", "a line of an ordinary small file\n".repeat(15));
    user.run(&["plugin", "list"]).succeeded();
    report("start to first request", starts(&user));
    report(
        "turn: read a small file",
        turns(&user, "read", json!({ "path": "small.txt" }), "ordinary"),
    );

    let user = user.with(&["--plugins", &component("probe")]);
    report("turn: an empty tool", turns(&user, "nothing", json!({}), "(no output)"));
    report("empty tool call", empty_calls(&user));
}

fn starts(user: &User) -> Vec<Duration> {
    let server = ModelServer::replaying(vec![says("done"); STARTS]);
    let start = |number: usize| {
        let began = Instant::now();
        assert_eq!(user.prompt(&server).succeeded(), "done\n");
        server.0.requests()[number].arrived - began
    };
    (0..STARTS).map(start).collect()
}

/// From one request's arrival to the next one's, which includes the server's own time.
fn turns(user: &User, tool: &str, arguments: Value, expected: &str) -> Vec<Duration> {
    let mut replies = vec![calls(&[(tool, arguments)]); TURNS];
    replies.push(says("done"));
    let server = ModelServer::replaying(replies);
    user.prompt(&server).succeeded();
    assert_eq!(server.results().iter().filter(|result| result.contains(expected)).count(), TURNS);
    server
        .0
        .requests()
        .array_windows()
        .map(|[before, after]| after.arrived - before.arrived)
        .collect()
}

/// The whole path of a call, as the loop makes it: validation, grants, a fresh instance, the result.
fn empty_calls(user: &User) -> Vec<Duration> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let options = Options {
            workspace: Some(user.workspace.clone()),
            plugins: vec![component("probe").into()],
            ..Options::default()
        };
        let home = Home::at(&user.mortise_home).unwrap();
        let mortise = Mortise::open(&home, &Config::default(), options, &|_| {}).await.unwrap();
        let (call, mut times) = (ToolCall::parse("id", "nothing", "{}"), Vec::new());
        for _ in 0..CALLS {
            let began = Instant::now();
            let result = mortise.tools().call(&call, Arc::new(|_| {})).await;
            times.push(began.elapsed());
            assert!(!result.is_error, "{result:?}");
        }
        times
    })
}

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort();
    let at = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1000.0;
    println!("{name:<28} median {:>7.3} ms   p95 {:>7.3} ms   n = {}", at(50), at(95), times.len());
}
