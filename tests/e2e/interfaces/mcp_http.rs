//! `mortise mcp --http`: who gets in, and what concurrent clients do to each other.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::load;
use super::mcp::patient_user;
use super::served::{Client, Served, TOKEN, answer, call, initialize, misbehave};
use crate::support::components::component;
use crate::support::{Has, Ran, User};

/// How long to watch for something that must not happen.
const A_WHILE: Duration = Duration::from_millis(300);
/// Only there so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);

fn cancel(id: usize) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
}

#[test]
fn it_does_not_start_without_a_good_token() {
    let user = User::new();
    user.run(&["mcp", "--http", "0"]).failed(2).has("MORTISE_MCP_TOKEN").has("--token-file");
    for token in ["", "hunter2", "long enough, but with spaces"] {
        let mut command = user.command(&["mcp", "--http", "0"]);
        Ran::of(command.env("MORTISE_MCP_TOKEN", token))
            .failed(2)
            .has("16 or more")
            .lacks("hunter");
    }
    user.run(&["mcp", "--http", "0", "--token-file", "absent"]).failed(2).has("cannot read");
    user.run(&["mcp", "--http", "somewhere"]).failed(2).has("127.0.0.1:8765");
}

#[tokio::test]
async fn the_revision_with_batches_is_not_agreed_to() {
    let user = User::new();
    let server = Served::of(user.command(&["mcp", "--http", "0"]).env("MORTISE_MCP_TOKEN", TOKEN));
    for (asked, agreed) in [("2025-03-26", "2024-11-05"), ("2025-06-18", "2025-06-18")] {
        let mut request = initialize();
        request["params"]["protocolVersion"] = asked.into();
        let response = server.post(&request).bearer_auth(TOKEN).send().await.unwrap();
        assert_eq!(answer(response).await["result"]["protocolVersion"], agreed);
        let output = Ran::fed(&mut user.command(&["mcp"]), format!("{request}\n")).succeeded();
        assert_eq!(output.parse::<Value>().unwrap()["result"]["protocolVersion"], agreed);
    }
    // A client of that time names no revision in its later requests.
    let listing = server.post(call(1, "ls", json!({}))).bearer_auth(TOKEN).send().await.unwrap();
    assert_eq!(answer(listing).await["result"]["isError"], false);
}

#[tokio::test]
async fn it_binds_loopback_and_checks_token_and_origin() {
    let user = User::new();
    let file = user.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let mut command = user.command(&["mcp", "--http", "0", "--origin", "HTTPS://App.Example:443/"]);
    let server = Served::of(command.arg("--token-file").arg(file));
    server.url.has("http://127.0.0.1:");

    let write = call(1, "write", json!({ "path": "made.txt", "content": "made" }));
    let status = async |headers: &[(&str, &str)]| {
        let request =
            headers.iter().fold(server.post(&write), |it, &(name, value)| it.header(name, value));
        request.send().await.unwrap().status()
    };
    let good = &format!("bearer {TOKEN}");
    assert_eq!(status(&[]).await, 401);
    for bad in ["Bearer", "Bearer wrong", TOKEN, &good[..good.len() - 1], &format!("Basic {TOKEN}")]
    {
        assert_eq!(status(&[("authorization", bad)]).await, 401, "{bad}");
    }
    for origin in [
        "null",
        "http://app.example",
        "https://app.example:8443",
        "http://localhost.example",
        "http://127.0.0.1.example",
        "ftp://localhost",
    ] {
        assert_eq!(status(&[("authorization", good), ("origin", origin)]).await, 403, "{origin}");
    }
    assert_eq!(status(&[("origin", "http://localhost")]).await, 401);
    assert!(!user.path("made.txt").exists());
    assert_eq!(status(&[("authorization", good), ("origin", "https://app.example")]).await, 200);
    assert_eq!(user.read("made.txt"), "made");
    for origin in ["http://localhost:6274", "http://127.0.0.1", "https://[::1]:3000"] {
        assert_eq!(status(&[("authorization", good), ("origin", origin)]).await, 200, "{origin}");
    }
    assert_eq!(server.get("/health").send().await.unwrap().status(), 200);

    let client = server.connect().await;
    for call in [
        call(2, "read", json!({ "path": "token" })),
        call(3, "write", json!({ "path": "token", "content": "changed" })),
    ] {
        answer(client.send(call).await).await.to_string().has("Denied").lacks(TOKEN);
    }
}

#[tokio::test]
async fn a_bad_message_is_refused_and_the_server_goes_on() {
    let server = Served::start(&User::new(), &[]);
    for body in ["", "{", "[]", "{}"] {
        let status = server.post(body).bearer_auth(TOKEN).send().await.unwrap().status();
        assert!(status.is_client_error(), "{body}: {status}");
    }
    let huge = server.post(" ".repeat((16 << 20) + 1)).bearer_auth(TOKEN).send().await.unwrap();
    huge.text().await.unwrap().has("16 MiB");
    answer(server.post(initialize()).bearer_auth(TOKEN).send().await.unwrap()).await;
}

#[tokio::test]
async fn any_server_answers_a_client_that_met_another_and_sees_new_plugins() {
    let user = User::new();
    let (first, second) = (Served::start(&user, &[]), Served::start(&user, &[]));
    let client = Client { server: &second, label: first.connect().await.label };
    user.write(
        user.mortise_home.join("plugins/probe.wasm"),
        std::fs::read(component("probe")).unwrap(),
    );
    assert_eq!(client.text(call(1, "parrot", json!({ "text": "here" }))).await, "here");
}

#[tokio::test]
async fn concurrent_edits_of_one_file_all_land() {
    let user = User::new();
    let lines = |state: &str| (0..40).map(|line| format!("<{line} {state}>\n")).collect::<String>();
    let padding = "padding that makes each edit take a moment\n".repeat(5000);
    user.write("list.txt", lines("old") + &padding);
    let server = Served::start(&user, &[]);
    let edit = async |line: usize| {
        let edits =
            json!([{ "oldText": format!("<{line} old>"), "newText": format!("<{line} new>") }]);
        let call = call(1, "edit", json!({ "path": "list.txt", "edits": edits }));
        server.connect().await.text(call).await
    };
    join_all((0..40).map(edit)).await;
    assert_eq!(user.read("list.txt").replace(&padding, ""), lines("new"));
}

#[tokio::test]
async fn calls_past_the_limit_wait_and_a_client_cancels_only_its_own() {
    let user = patient_user();
    let server = Served::start(&user, &["--max-calls", "2"]);
    let [one, other, third] =
        [server.connect().await, server.connect().await, server.connect().await];
    let (first, second) =
        (one.send(misbehave(1, "sleep")).await, other.send(misbehave(1, "sleep")).await);

    let mut waiting = Box::pin(third.text(call(1, "parrot", json!({ "text": "at last" }))));
    assert!(timeout(A_WHILE, &mut waiting).await.is_err());
    assert_eq!(one.send(cancel(1)).await.status(), 202);
    timeout(PATIENCE, first.text()).await.unwrap().unwrap().has("started").lacks("result");
    assert_eq!(timeout(PATIENCE, waiting).await.unwrap(), "at last");
    assert!(timeout(A_WHILE, second.text()).await.is_err());
}

#[tokio::test]
async fn hanging_up_stops_the_call() {
    let user = patient_user();
    let server = Served::start(&user, &["--max-calls", "1"]);
    let client = server.connect().await;
    drop(client.send(misbehave(1, "spin")).await);
    let next = client.text(call(2, "parrot", json!({ "text": "free" })));
    assert_eq!(timeout(PATIENCE, next).await.unwrap(), "free");
}

#[tokio::test]
async fn sigterm_lets_a_call_finish() {
    let user = User::with_probe(&[]);
    user.configure("[limits]\ncall_seconds = 1");
    let mut server = Served::start(&user, &[]);
    let running = server.connect().await.send(misbehave(1, "sleep")).await;
    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    answer(running).await["result"].to_string().has("time limit");
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}

#[tokio::test]
async fn many_clients_get_the_right_results_and_memory_stays_flat() {
    let samples = load::run(3000).await;
    let (early, last) = (&samples[2], &samples[9]);
    let growth = last.resident_kib.saturating_sub(early.resident_kib);
    assert!(growth < 16 << 10, "{growth} KiB more after {} calls, {:?}", last.calls, last.elapsed);
}
