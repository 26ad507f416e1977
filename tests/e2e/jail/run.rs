//! One run of Mortise, whose model is the test: it makes a call, looks at the world, and goes on.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::person::Person;
use crate::support::model::{calls, says};
use crate::support::server::{Server, respond};

pub const API_KEY: &str = "decoy-api-key";

/// Only there so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Run {
    pub process: Child,
    replies: Sender<String>,
    results: Receiver<String>,
    stderr: File,
}

impl Person {
    pub fn start(&self, flags: &[&str]) -> Run {
        Run::of(self.mortise().args(flags))
    }
}

impl Run {
    pub fn of(mortise: &mut Command) -> Self {
        let ((replies, queued), (arrived, results)) = (channel::<String>(), channel());
        let queued = Mutex::new(queued);
        let model = Server::start(move |request, socket| {
            let body: Value = serde_json::from_slice(&request.body).unwrap();
            let last = body["messages"].as_array().unwrap().last().unwrap();
            _ = arrived.send(last["content"].as_str().unwrap_or_default().to_owned());
            if let Ok(reply) = queued.lock().unwrap().recv() {
                respond(socket, 200, &["content-type: text/event-stream"], reply);
            }
        });
        mortise.args(["-p", "go", "--model", "test", "--base-url", &model.url("/v1")]);
        let stderr = tempfile::tempfile().unwrap();
        let process = mortise
            .env("MORTISE_API_KEY", API_KEY)
            .stdout(Stdio::null())
            .stderr(stderr.try_clone().unwrap())
            .spawn()
            .unwrap();
        results.recv_timeout(PATIENCE).unwrap();
        Self { process, replies, results, stderr }
    }

    /// The result of a call to `bash`.
    pub fn call(&self, arguments: Value) -> String {
        self.replies.send(calls(&[("bash", arguments)])).unwrap();
        self.results.recv_timeout(PATIENCE).unwrap()
    }

    /// Starts a call to `bash`, and does not wait for its result.
    pub fn begin(&self, command: &str) {
        self.replies.send(calls(&[("bash", json!({ "command": command }))])).unwrap();
    }

    pub fn bash(&self, command: &str) -> String {
        self.call(json!({ "command": command }))
    }

    /// What a script printed, which must have succeeded. A native shell runs it, so that all of it
    /// is up to the jail.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let (printed, status) = self.native(script);
        assert_eq!(status, 0, "{script}\n{printed}");
        printed
    }

    #[track_caller]
    pub fn fails(&self, script: &str) -> String {
        let (printed, status) = self.native(script);
        assert_ne!(status, 0, "{script}\n{printed}");
        printed
    }

    #[track_caller]
    fn native(&self, script: &str) -> (String, u8) {
        let script = format!("(set -e\n{script}\n) 2>&1; echo \"[status $?]\"");
        let result = self.bash(&format!("/bin/dash -c '{}'", script.replace('\'', r"'\''")));
        let (printed, rest) = result.rsplit_once("[status ").unwrap_or_else(|| panic!("{result}"));
        (printed.to_owned(), rest.split(']').next().unwrap().parse().unwrap())
    }

    /// Returns what the user was told on standard error.
    pub fn finish(mut self) -> String {
        self.replies.send(says("done")).unwrap();
        assert!(self.process.wait().unwrap().success());
        let mut told = String::new();
        self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut told)).unwrap();
        told
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
