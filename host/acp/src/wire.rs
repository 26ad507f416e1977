//! JSON-RPC, a message to a line.

use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use mortise::{JsonLines, json_line};
use mortise_tui::outlet::stdout;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{Receiver, channel};

/// Past this many unread messages, the editor's writes wait.
const BACKLOG: usize = 16;

pub enum Incoming {
    /// A request, or with no responder a notification.
    Call { method: String, params: Value, responder: Option<Responder> },
    /// To a request of ours. An error has no `result`.
    Response { id: u64, result: Value },
}

/// Answers one request. If it is dropped first, the editor is told that the request was cancelled.
pub struct Responder(Option<Value>);

impl Responder {
    pub fn succeed(mut self, result: impl Serialize) {
        self.send("result", json!(result));
    }

    pub fn fail(mut self, error: Error) {
        self.send("error", json!(error));
    }

    fn send(&mut self, key: &str, value: Value) {
        if let Some(id) = self.0.take() {
            write(json!({ "id": id, key: value }));
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.send("error", json!(Error::request_cancelled()));
        }
    }
}

/// The cause is in the message, which is all that some editors show.
pub fn error(code: ErrorCode, cause: impl Display) -> Error {
    Error::new(code.into(), format!("{:.4000}", format!("{cause:#}")))
}

pub fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_json::from_value(params).map_err(|cause| error(ErrorCode::InvalidParams, cause))
}

pub fn notify(method: &str, params: impl Serialize) {
    write(json!({ "method": method, "params": params }));
}

/// Gives the request's id. None is used twice, so a late answer cannot fit a later question.
pub fn request(method: &str, params: impl Serialize) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    write(json!({ "id": id, "method": method, "params": params }));
    id
}

fn write(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    stdout().write(&json_line(&message));
}

/// Reads on a thread of its own, which also refuses whatever is not a message.
pub fn read() -> Receiver<Incoming> {
    let (sender, receiver) = channel(BACKLOG);
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        for line in JsonLines::new(io::stdin().lock()) {
            let sorted = match line {
                Ok(fields) => sort(fields).map_err(|id| (id, invalid())),
                Err(cause) => Err((Value::Null, error(ErrorCode::ParseError, cause))),
            };
            match sorted {
                Ok(None) => {}
                Ok(Some(message)) => {
                    if sender.blocking_send(message).is_err() {
                        break;
                    }
                }
                Err((id, error)) => {
                    runtime.block_on(stdout().room_to_respond());
                    Responder(Some(id)).fail(error);
                }
            }
        }
    });
    receiver
}

fn invalid() -> Error {
    error(ErrorCode::InvalidRequest, "a message has a `method`, a `result` or an `error`")
}

/// `None` for a response to nothing that was asked. The error is the id to refuse it under.
fn sort(mut fields: Map<String, Value>) -> Result<Option<Incoming>, Value> {
    let id = fields.remove("id");
    if let Some(Value::String(method)) = fields.remove("method") {
        let params = fields.remove("params").unwrap_or_default();
        let responder = id.map(|id| Responder(Some(id)));
        return Ok(Some(Incoming::Call { method, params, responder }));
    }
    if !fields.contains_key("result") && !fields.contains_key("error") {
        return Err(id.unwrap_or_default());
    }
    let result = fields.remove("result").unwrap_or_default();
    Ok(id.and_then(|id| id.as_u64()).map(|id| Incoming::Response { id, result }))
}
