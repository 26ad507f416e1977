//! A program that drives `--mode rpc`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::User;
use crate::support::model::ModelServer;

/// Only there so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rpc {
    pub process: Child,
    /// Every record that has been read.
    pub seen: Vec<Value>,
    lines: Receiver<String>,
}

impl Rpc {
    pub fn start(user: &User, model: &ModelServer) -> Self {
        Self::of(user.command(&["--mode", "rpc"]), model)
    }

    pub fn of(mut command: Command, model: &ModelServer) -> Self {
        command.args(model.flags()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.stderr(Stdio::null()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(process.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process, seen: Vec::new(), lines }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.process.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub fn send(&mut self, command: Value) {
        self.write(format!("{command}\n"));
    }

    /// Reads up to the next record of this type.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Value {
        self.until_any(&[kind])
    }

    #[track_caller]
    pub fn until_any(&mut self, kinds: &[&str]) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no {kinds:?} after {}", json!(self.seen));
            };
            let record: Value = line.parse().unwrap();
            self.seen.push(record.clone());
            if kinds.iter().any(|&kind| record["type"] == kind) {
                return record;
            }
        }
    }

    /// The data of a command that must succeed.
    #[track_caller]
    pub fn ok(&mut self, command: Value) -> Value {
        let response = self.request(command);
        assert_eq!(response["success"], true, "{response}");
        response["data"].clone()
    }

    #[track_caller]
    pub fn error(&mut self, command: Value) -> String {
        let response = self.request(command);
        assert_eq!(response["success"], false, "{response}");
        response["error"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn prompt(&mut self, message: &str) {
        let data = self.ok(json!({ "type": "prompt", "message": message }));
        assert_eq!(data["disposition"], "started");
    }

    /// Runs a prompt to its end.
    #[track_caller]
    pub fn ask(&mut self, message: &str) {
        self.prompt(message);
        self.until("agent_settled");
    }

    /// Runs a command that gives tools more, and agrees to it. Gives what follows.
    #[track_caller]
    pub fn confirm(&mut self, command: &str) -> String {
        self.send(json!({ "type": "prompt", "message": command }));
        let (mut question, mut is_answered) = (Value::Null, false);
        while question["method"] != "select" || !is_answered {
            let record = self.until_any(&["extension_ui_request", "response"]);
            is_answered |= record["type"] == "response";
            question = if record["method"] == "select" { record } else { question };
        }
        self.send(
            json!({ "type": "extension_ui_response", "id": question["id"], "value": "once" }),
        );
        self.until("extension_ui_request").to_string()
    }

    pub fn close_input(&mut self) {
        self.process.stdin = None;
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }

    #[track_caller]
    fn request(&mut self, mut command: Value) -> Value {
        command["id"] = format!("request-{}", self.seen.len()).into();
        self.send(command.clone());
        let response = self.until("response");
        assert_eq!((&response["id"], &response["command"]), (&command["id"], &command["type"]));
        response
    }
}

impl Drop for Rpc {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
