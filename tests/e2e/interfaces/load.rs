//! Many MCP clients at once. `tests/bench/mcp.rs` runs the same at full size.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;

use super::served::{Served, call, misbehave};
use crate::support::User;

pub const CLIENTS: usize = 64;

pub struct Sample {
    pub calls: usize,
    pub elapsed: Duration,
    pub resident_kib: u64,
}

/// Checks every result, and samples the server after each tenth of the calls.
pub async fn run(calls: usize) -> Vec<Sample> {
    let user = User::with_probe(&[]);
    user.write("small.txt", "a line of an ordinary small file\n".repeat(15));
    let server = Served::start(&user, &[]);
    let (begun, done, samples) = (Cell::new(0), Cell::new(0), RefCell::new(Vec::new()));
    let start = Instant::now();

    let client = async |number: usize| {
        let client = server.connect().await;
        while begun.get() < calls {
            let id = begun.replace(begun.get() + 1);
            let (text, path) = (format!("client {number}, call {id}"), format!("{number}.txt"));
            let (call, expected) = match id % 10 {
                0 => (call(id, "write", json!({ "path": path, "content": text })), &*path),
                1 => (misbehave(id, "terminate"), "that is all"),
                2..6 => (call(id, "read", json!({ "path": "small.txt" })), "ordinary small file"),
                _ => (call(id, "parrot", json!({ "text": text })), &*text),
            };
            let result = client.text(call).await;
            assert!(result.contains(expected), "{result}");
            done.set(done.get() + 1);
            if done.get() % (calls / 10) == 0 {
                let resident_kib = resident_kib(server.process.id());
                let sample = Sample { calls: done.get(), elapsed: start.elapsed(), resident_kib };
                samples.borrow_mut().push(sample);
            }
        }
    };
    join_all((0..CLIENTS).map(client)).await;
    samples.into_inner()
}

fn resident_kib(process: u32) -> u64 {
    let mut ps = std::process::Command::new("ps");
    let output = ps.args(["-o", "rss=", "-p", &process.to_string()]).output().unwrap();
    String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
}
