//! The lines on standard input and output.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use mortise::driver::{Action, Controller};
use mortise::{check_json_width, json_line};
use mortise_tui::outlet::stdout;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{Receiver, channel};

use super::commands::{self, View};
use super::dialogs::OpenDialog;

/// Room for a prompt with a dozen of the largest images.
const MAX_LINE_BYTES: usize = 64 << 20;
/// Past this many unanswered commands, the client's writes wait.
const BACKLOG: usize = 64;
/// With more output than this unread, commands wait. It is above what live output can fill, so
/// that a noisy tool can still be aborted.
const UNREAD_BYTES: usize = 16 << 20;

pub struct Request {
    pub envelope: Envelope,
    pub command: Result<(Action, View)>,
}

/// What a response repeats of its command.
pub struct Envelope {
    id: Option<Value>,
    name: String,
}

impl Envelope {
    fn of(record: Option<&Map<String, Value>>) -> Self {
        let field = |name| record?.get(name);
        let name = field("type").and_then(Value::as_str).unwrap_or("parse").to_owned();
        Self { id: field("id").cloned(), name }
    }

    /// `Null` stands for no data.
    pub fn respond(self, outcome: Result<Value>) {
        let mut record =
            json!({ "type": "response", "command": self.name, "success": outcome.is_ok() });
        if let Some(id) = self.id {
            record["id"] = id;
        }
        match outcome {
            Ok(Value::Null) => {}
            Ok(data) => record["data"] = data,
            Err(error) => record["error"] = format!("{error:#}").into(),
        }
        stdout().write(&json_line(&record));
    }
}

/// Returns once the client has read enough to be sent another response.
pub async fn room_to_respond() {
    stdout().backlog_within(UNREAD_BYTES).await;
}

/// Reads on a thread of its own, which also passes on answers to questions.
pub fn read(dialog: Arc<OpenDialog>, controller: Controller) -> Receiver<Request> {
    let (sender, requests) = channel(BACKLOG);
    let runtime = tokio::runtime::Handle::current();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let mut is_cut = false;
        while let Some(record) = next_record(&mut input, &mut is_cut) {
            let envelope = Envelope::of(record.as_ref().ok());
            let record = record.map(Value::Object);
            if envelope.name == "extension_ui_response" {
                if let Err(error) = record.and_then(|record| dialog.answer(record, &controller)) {
                    runtime.block_on(room_to_respond());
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

/// A line that is too long is refused at once, and its rest passed over by the next call.
fn next_record(input: &mut impl BufRead, is_cut: &mut bool) -> Option<Result<Map<String, Value>>> {
    if std::mem::take(is_cut) {
        input.skip_until(b'\n').ok()?;
    }
    loop {
        let mut line = Vec::new();
        let length = input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).ok()?;
        *is_cut = length > MAX_LINE_BYTES && !line.ends_with(b"\n");
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        match text {
            _ if length == 0 => return None,
            _ if *is_cut => {
                let limit = MAX_LINE_BYTES >> 20;
                return Some(Err(anyhow!("a line has at most {limit} MiB; send less at once")));
            }
            [] => {}
            _ => return Some(parse(text)),
        }
    }
}

fn parse(line: &[u8]) -> Result<Map<String, Value>> {
    check_json_width(line)?;
    serde_json::from_slice(line).map_err(|error| {
        anyhow!("a command is a JSON object on one line: {:.500}", error.to_string())
    })
}
