//! `mortise mcp --http`, and a client that writes its messages by hand.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Command, Stdio};

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::User;

pub const TOKEN: &str = "a-token-for-the-tests";

pub struct Served {
    pub process: Child,
    pub url: String,
    http: reqwest::Client,
    _stderr: BufReader<ChildStderr>,
}

impl Served {
    pub fn start(user: &User, flags: &[&str]) -> Self {
        Self::of(user.command(&["mcp", "--http", "0"]).args(flags).env("MORTISE_MCP_TOKEN", TOKEN))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut line) =
            (BufReader::new(process.stderr.take().unwrap()), String::new());
        stderr.read_line(&mut line).unwrap();
        let url = line.trim().strip_prefix("Serving MCP at ").expect(&line).to_owned();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        Self { process, url, http, _stderr: stderr }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.http.get(self.url.replace("/mcp", path))
    }

    /// With no token.
    pub fn post(&self, body: impl ToString) -> RequestBuilder {
        let request = self.http.post(&self.url).header("content-type", "application/json");
        request.header("accept", "application/json, text/event-stream").body(body.to_string())
    }

    pub async fn connect(&self) -> Client<'_> {
        let response = self.post(initialize()).bearer_auth(TOKEN).send().await.unwrap();
        let label = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        assert_eq!(answer(response).await["result"]["serverInfo"]["name"], "mortise");
        Client { server: self, label }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Client<'a> {
    pub server: &'a Served,
    pub label: String,
}

impl Client<'_> {
    /// Returns as soon as the server has begun to answer.
    pub async fn send(&self, message: Value) -> Response {
        let request = self.server.post(message).bearer_auth(TOKEN);
        let request = request.header("mcp-protocol-version", "2025-11-25");
        request.header("mcp-session-id", &self.label).send().await.unwrap()
    }

    /// The text of a result that must not be an error.
    pub async fn text(&self, call: Value) -> String {
        let id = call["id"].clone();
        let answer = answer(self.send(call).await).await;
        assert_eq!((&answer["id"], &answer["result"]["isError"]), (&id, &json!(false)), "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

pub fn initialize() -> Value {
    json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {
        "protocolVersion": "2025-11-25", "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    } })
}

pub fn call(id: usize, tool: &str, arguments: Value) -> Value {
    let params = json!({ "name": tool, "arguments": arguments });
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params })
}

/// A call of the probe's that reports progress first, and so is answered with a stream.
pub fn misbehave(id: usize, how: &str) -> Value {
    let mut call = call(id, "misbehave", json!({ "how": how }));
    call["params"]["_meta"] = json!({ "progressToken": id });
    call
}

/// The last message of a response, whether that is JSON or a stream.
pub async fn answer(response: Response) -> Value {
    let (status, text) = (response.status(), response.text().await.unwrap());
    assert_eq!(status, 200, "{text}");
    let last = text.lines().rev().find_map(|line| line.strip_prefix("data: "));
    serde_json::from_str(last.unwrap_or(&text)).expect(&text)
}
