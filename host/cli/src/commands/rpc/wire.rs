//! The lines on standard input and output.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use mortise::driver::{Action, Controller};
use mortise::{JsonLines, json_line};
use mortise_tui::outlet::stdout;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::sync::mpsc::{Receiver, channel};

use super::commands;
use super::dialogs::OpenDialog;
use super::responses::View;

/// Past this many unanswered commands, the client's writes wait.
const BACKLOG: usize = 64;

/// What a response holds, if anything. It is text, since a session's tree can be deeper than a stack.
pub type Data = Option<Box<RawValue>>;

pub struct Request {
    pub envelope: Envelope,
    pub command: Result<(Action, View)>,
}

/// What a response repeats of its command.
pub struct Envelope {
    pub id: Option<Value>,
    name: String,
}

impl Envelope {
    fn of(record: Option<&Map<String, Value>>) -> Self {
        let field = |name| record?.get(name);
        let name = field("type").and_then(Value::as_str).unwrap_or("parse").to_owned();
        Self { id: field("id").cloned(), name }
    }

    pub fn respond(self, outcome: Result<Data>) {
        #[derive(Serialize)]
        #[serde(tag = "type", rename = "response")]
        struct Response {
            command: String,
            success: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<Value>,
            #[serde(skip_serializing_if = "Option::is_none")]
            data: Data,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<String>,
        }
        stdout().write(&json_line(&Response {
            command: self.name,
            success: outcome.is_ok(),
            id: self.id,
            error: outcome.as_ref().err().map(|error| format!("{error:#}")),
            data: outcome.ok().flatten(),
        }));
    }
}

/// Reads on a thread of its own, which also passes on answers to questions.
pub fn read(dialog: Arc<OpenDialog>, controller: Controller) -> Receiver<Request> {
    let (sender, requests) = channel(BACKLOG);
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        for record in JsonLines::new(io::stdin().lock()) {
            let envelope = Envelope::of(record.as_ref().ok());
            let record = record.map(Value::Object);
            if envelope.name == "extension_ui_response" {
                if let Err(error) = record.and_then(|record| dialog.answer(record, &controller)) {
                    runtime.block_on(stdout().room_to_respond());
                    envelope.respond(Err(error));
                }
                continue;
            }
            let command = record.and_then(commands::parse);
            if sender.blocking_send(Request { envelope, command }).is_err() {
                break;
            }
        }
        controller.cancel_dialogs();
    });
    requests
}
