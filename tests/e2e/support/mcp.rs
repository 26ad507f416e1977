//! A client of `mortise mcp` over standard input.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{Called, User};

pub struct McpClient {
    pub process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    answers: HashMap<u64, Value>,
    requests: u64,
}

impl McpClient {
    pub fn start(user: &User) -> Self {
        let mut command = user.command(&["mcp"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut client = Self { process, lines, answers: HashMap::new(), requests: 0 };
        let about = json!({ "name": "test", "version": "1" });
        let id = client.request(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about }),
        );
        client.finish(id);
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Called {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    /// Starts a call, and returns its id.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn finish(&mut self, id: u64) -> Called {
        loop {
            if let Some(result) = self.answers.remove(&id) {
                return Called(result);
            }
            let answer: Value = self.lines.next().unwrap().unwrap().parse().unwrap();
            self.answers.extend(answer["id"].as_u64().map(|id| (id, answer["result"].clone())));
        }
    }

    pub fn cancel(&mut self, id: u64) {
        let params = json!({ "requestId": id });
        self.send(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        let id = self.requests;
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    fn send(&mut self, message: Value) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
