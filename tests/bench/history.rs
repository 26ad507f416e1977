//! A conversation of 10,000 turns: what a turn costs as the history grows, beside the cost of only
//! sending as many bytes, and then the commands that open the session.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod times;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::model::{ModelServer, says, stream};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};
use crate::times::median;

const TURNS: usize = 10_000;
/// Each figure is the median of this many turns.
const WINDOW: usize = 101;

/// When each request had been read, and its size.
type Arrivals = Arc<Mutex<Vec<(Instant, usize)>>>;

fn main() {
    let user = User::new();
    let small = "a line of an ordinary small file\n".repeat(15);
    user.write("small.txt", &small);
    let (server, arrivals) = reading_model();
    assert_eq!(user.prompt(&server).succeeded(), "done\n");
    let conversation = arrivals.lock().unwrap().clone();
    assert!(conversation[TURNS].1 > TURNS * small.len(), "the last request lacks some results");

    println!("| Turn | Request | Whole turn | Only sending the request |\n|---|---|---|---|");
    for turn in [WINDOW, 1000, 3000, TURNS] {
        let window = &conversation[turn - WINDOW..=turn];
        let whole = window.array_windows().map(|[before, after]| after.0 - before.0);
        let bytes = window[WINDOW / 2].1;
        let (whole, sending) = (median(whole), median(exchanges(&server.0, bytes)));
        println!("| {turn} | {} kB | {whole:.2} ms | {sending:.2} ms |", bytes / 1000);
    }

    let listed = user.run(&["session", "list"]).succeeded();
    let session = listed.split(' ').next().unwrap();
    println!("\n| Command | Time |\n|---|---|");
    for (command, input, expected) in [
        ("-c -p more", "", "done"),
        ("--fork ID -p more", "", "done"),
        ("-c --mode rpc", "{\"type\":\"get_messages\"}\n", "call_9999"),
        ("session list", "", session),
        ("session tree ID", "", "done"),
    ] {
        let words: Vec<_> =
            command.split(' ').map(|word| if word == "ID" { session } else { word }).collect();
        let timed = |_| {
            let (mut command, began) = (user.command(&words), Instant::now());
            command.envs([("MORTISE_BASE_URL", &*server.0.url("/v1")), ("MORTISE_MODEL", "test")]);
            Ran::fed(&mut command, input).succeeded().has(expected);
            began.elapsed()
        };
        println!("| `{command}` | {:.0} ms |", median((0..5).map(timed)));
    }
}

/// Asks to read a file [`TURNS`] times, and is done from then on.
fn reading_model() -> (ModelServer, Arrivals) {
    let read = json!({ "name": "read", "arguments": r#"{"path":"small.txt"}"# });
    let call = |turn| json!({ "index": 0, "id": format!("call_{turn}"), "function": read });
    let replies: Vec<_> = (0..TURNS)
        .map(|turn| stream(&[json!({ "tool_calls": [call(turn)] })], "tool_calls"))
        .chain([says("done")])
        .collect();
    let arrivals = Arrivals::default();
    let noted = arrivals.clone();
    let server = Server::forgetful(move |request, socket| {
        let mut noted = noted.lock().unwrap();
        let reply = &replies[noted.len().min(TURNS)];
        noted.push((Instant::now(), request.body.len()));
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    });
    (ModelServer(server), arrivals)
}

/// The times of requests that cost nothing to make.
fn exchanges(server: &Server, bytes: usize) -> impl Iterator<Item = Duration> {
    let request =
        format!("POST / HTTP/1.1\r\ncontent-length: {bytes}\r\n\r\n{}", "x".repeat(bytes));
    let mut socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    socket.set_nodelay(true).unwrap();
    (0..WINDOW).map(move |_| {
        let (began, mut reply) = (Instant::now(), [0; 4096]);
        socket.write_all(request.as_bytes()).unwrap();
        let length = socket.read(&mut reply).unwrap();
        assert!(reply[..length].ends_with(b"[DONE]\n\n"));
        began.elapsed()
    })
}
