use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{Called, Has, User, wait_until};

const ENDLESS_QUERY: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";

fn misbehave(how: &str) -> Called {
    User::with_probe(&[]).call("misbehave", json!({ "how": how }))
}

#[test]
fn handles_and_what_the_host_allocates_are_bounded() {
    misbehave("hoard-handles").error().has("limit of 512 open handles");
    misbehave("allocate").error().has("memory limit of 512 MiB");
    misbehave("demand-randomness").error().has("crashed");
    misbehave("flood-transfer").error().has("crashed");
    assert!(misbehave("flood-stdout").error().has("the last words").len() < 5000);
}

#[test]
fn a_result_is_bounded_and_says_where_it_was_cut() {
    assert!(
        misbehave("flood-result").ok().has("[Output cut at 256 KiB; 1835008 more bytes").len()
            < 257 << 10
    );
    misbehave("flood-blocks").ok().has("cut at 64 blocks");
    misbehave("huge-image").ok().has("An image was left out");
    misbehave("huge-details").0["details"]["omitted"].as_str().unwrap().has("over 1 MiB");
}

#[test]
fn a_receipt_is_bounded() {
    let steps: Vec<_> = (0..150).map(|number| json!(["write", number.to_string(), ""])).collect();
    let receipt =
        &User::with_probe(&["write:."]).call("files", json!({ "steps": steps })).0["receipt"];
    assert_eq!(
        (receipt["written"].as_array().unwrap().len(), &receipt["omitted"]),
        (100, &json!(50))
    );
}

#[test]
fn a_timeout_ends_a_call_whatever_it_is_doing() {
    let user = User::with_probe(&["net:127.0.0.1", "sql:db"]).with(&["--db", "db=empty.sqlite"]);
    user.write("empty.sqlite", "");
    user.configure("[limits]\ncall_seconds = 1");
    let silent = Server::start(|_, _| std::thread::park());
    let stuck: [(&str, Value); 4] = [
        ("misbehave", json!({ "how": "spin" })),
        ("misbehave", json!({ "how": "sleep" })),
        ("request", json!({ "url": silent.url("/") })),
        ("query", json!({ "database": "db", "statements": [ENDLESS_QUERY] })),
    ];
    let model = ModelServer::replaying(vec![calls(&stuck), says("done")]);
    user.prompt(&model).succeeded();
    assert_eq!(
        model.results().iter().filter(|result| result.contains("time limit of 1 s")).count(),
        4
    );
}

#[test]
fn a_stopped_guest_does_not_run_on() {
    let user = User::with_probe(&["sql:db"]).with(&["--db", "db=empty.sqlite"]);
    user.write("empty.sqlite", "");
    user.configure("[limits]\ncall_seconds = 0.5\nquery_seconds = 3600");
    let reply = calls(&[
        ("misbehave", json!({ "how": "spin" })),
        ("query", json!({ "database": "db", "statements": [ENDLESS_QUERY] })),
    ]);
    // The second request is never answered, which keeps the host alive and idle.
    let model = ModelServer(Server::start(move |request, socket| {
        match String::from_utf8_lossy(&request.body).contains("time limit of") {
            false => respond(socket, 200, &["content-type: text/event-stream"], &reply),
            true => std::thread::park(),
        }
    }));
    let mut host = user.command(&["-p", "go"]).args(model.flags()).spawn().unwrap();
    wait_until(|| model.0.requests().len() == 2);
    let is_idle = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", host.id())).unwrap().flatten();
        threads
            .filter_map(|thread| std::fs::read_to_string(thread.path().join("stat")).ok())
            .all(|stat| !stat.contains(") R "))
    };
    let came_to_rest =
        (0..1000).inspect(|_| std::thread::sleep(Duration::from_millis(10))).any(|_| is_idle());
    host.kill().and_then(|()| host.wait()).unwrap();
    assert!(came_to_rest);
}

#[test]
fn ctrl_c_ends_a_call_with_status_130() {
    for how in ["spin", "sleep"] {
        let user = User::with_probe(&[]);
        let mut host = user
            .command(&["call", "misbehave", &json!({ "how": how }).to_string()])
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(host.stderr.take().unwrap()).lines().next().unwrap().unwrap().has("started");
        kill_process(Pid::from_child(&host), Signal::INT).unwrap();
        assert_eq!(host.wait().unwrap().code(), Some(130));
    }
}
