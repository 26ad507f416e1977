//! A model server that speaks chat completions and replays the replies that it was given.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::server::{Server, respond};
use super::{Ran, User};

pub struct ModelServer(pub Server);

impl ModelServer {
    /// Each reply is the body of an event stream.
    pub fn replaying(replies: Vec<String>) -> Self {
        let replies = Mutex::new(replies.into_iter());
        Self(Server::start(move |_, socket| match replies.lock().unwrap().next() {
            Some(reply) => respond(socket, 200, &["content-type: text/event-stream"], reply),
            None => respond(socket, 400, &[], "no reply is left"),
        }))
    }

    pub fn flags(&self) -> [String; 4] {
        ["--base-url".into(), self.0.url("/v1"), "--model".into(), "test".into()]
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.0
            .requests()
            .iter()
            .map(|request| serde_json::from_slice(&request.body).unwrap())
            .collect()
    }

    /// The tool results in the last request, in order.
    pub fn results(&self) -> Vec<String> {
        let last = self.bodies().pop().unwrap();
        let results =
            last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }
}

impl User {
    pub fn prompt(&self, model: &ModelServer) -> Ran {
        Ran::of(self.command(&["-p", "go"]).args(model.flags()))
    }
}

/// A stream of these deltas, and then its end.
pub fn stream(deltas: &[Value], finish_reason: &str) -> String {
    let chunks = deltas.iter().map(|delta| json!({ "choices": [{ "index": 0, "delta": delta }] }));
    let last = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": finish_reason }] });
    chunks.chain([last]).map(|chunk| format!("data: {chunk}\n\n")).collect::<String>()
        + "data: [DONE]\n\n"
}

pub fn says(text: &str) -> String {
    stream(&[json!({ "content": text })], "stop")
}

/// Arguments that are a string are sent as they are.
pub fn calls(calls: &[(&str, Value)]) -> String {
    let deltas = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), String::from);
        let function = json!({ "name": name, "arguments": arguments });
        json!({ "tool_calls": [{ "index": index, "id": format!("call_{index}"), "function": function }] })
    });
    stream(&deltas.collect::<Vec<_>>(), "tool_calls")
}
