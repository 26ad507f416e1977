//! What is asked and when, what an answer gives, and what the model hears where nobody is asked.

mod answers;
mod commands;
mod hints;
mod network;
mod outside;
mod plain;

use std::process::Command;

use serde_json::{Value, json};

use crate::interfaces::rpc_client::Rpc;
use crate::support::User;
use crate::support::model::{ModelServer, calls, says};

const QUESTION: &str = "extension_ui_request";

/// A user who is there to answer, and a model that makes one call for each prompt.
struct Attended {
    rpc: Rpc,
    model: ModelServer,
    /// Those of the latest prompt.
    questions: Vec<Value>,
}

impl Attended {
    fn start(user: &User, script: &[(&str, Value)]) -> Self {
        Self::of(user.command(&["--mode", "rpc"]), script)
    }

    fn of(command: Command, script: &[(&str, Value)]) -> Self {
        let replies =
            script.iter().flat_map(|call| [calls(std::slice::from_ref(call)), says("Done.")]);
        let model = ModelServer::replaying(replies.collect());
        Self { rpc: Rpc::of(command, &model), model, questions: Vec::new() }
    }

    /// Has the next call made, which must ask as many questions as there are answers. Gives its result.
    #[track_caller]
    fn next(&mut self, answers: &[&str]) -> String {
        self.rpc.prompt("go");
        self.questions.clear();
        for answer in answers {
            let question = self.rpc.until_any(&[QUESTION, "agent_settled"]);
            assert_eq!(question["type"], QUESTION, "not asked: {:?}", self.model.results().pop());
            self.answer(&question, answer);
            self.questions.push(question);
        }
        let end = self.rpc.until_any(&[QUESTION, "agent_settled"]);
        assert_eq!(end["type"], "agent_settled", "one question too many: {end}");
        self.model.results().pop().unwrap()
    }

    fn answer(&mut self, question: &Value, answer: &str) {
        self.rpc.send(
            json!({ "type": "extension_ui_response", "id": question["id"], "value": answer }),
        );
    }

    #[track_caller]
    fn command(&mut self, line: &str) {
        self.rpc.ok(json!({ "type": "prompt", "message": line }));
    }

    fn wanted(&self) -> Vec<&str> {
        let wanted = self.questions.iter().filter_map(|it| it["permission"]["wanted"].as_array());
        wanted.flatten().map(|it| it["capability"].as_str().unwrap()).collect()
    }
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

fn needing(command: &str, needs: &[&str]) -> (&'static str, Value) {
    ("bash", json!({ "command": command, "needs": needs }))
}
