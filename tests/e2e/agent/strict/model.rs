//! A model that says and calls things at random, in each API's form.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::rules::signature;
use crate::agent::wire::{self, history, piece};

pub struct Dice {
    seed: u64,
    rolls: AtomicU64,
}

impl Dice {
    pub fn new(seed: impl Hash) -> Self {
        let mut hash = DefaultHasher::new();
        seed.hash(&mut hash);
        Self { seed: hash.finish(), rolls: AtomicU64::new(0) }
    }

    pub fn below(&self, limit: usize) -> usize {
        let mut hash = DefaultHasher::new();
        (self.seed, self.rolls.fetch_add(1, Ordering::Relaxed)).hash(&mut hash);
        hash.finish() as usize % limit
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// It always thinks, where `model` can. `reads` are the files that it calls for.
pub fn reply(api: &str, model: &str, body: &Value, said: &str, reads: &[&str]) -> String {
    let signed = signature(api, model, body, history(api, body).len());
    let calls = reads.iter().enumerate().map(|(at, path)| {
        let id = match model {
            _ if model.starts_with("mistral") => format!("{}{at}", &signed[3..11]),
            // These number their calls from the start in every reply.
            _ if model.starts_with("deepseek") || model.starts_with("gemini-4") => {
                format!("call_{at}")
            }
            _ => format!("id_{signed}{at}"),
        };
        (at, id, json!({ "path": path }))
    });
    match api {
        "chat" => {
            let thought = match model.starts_with("mistral") {
                true => {
                    json!({ "content": [{ "type": "thinking", "thinking": [{ "text": signed }] }] })
                }
                false => json!({ "reasoning_content": signed }),
            };
            let calls = calls
                .map(|(at, id, path)| piece(at.into(), id.into(), "read", path.to_string().into()));
            let deltas: Vec<_> =
                [thought, json!({ "content": said })].into_iter().chain(calls).collect();
            wire::chat(&deltas, "stop")
        }
        "responses" => {
            let thought = json!({ "type": "reasoning", "id": format!("rs_{signed}"), "summary": [], "encrypted_content": signed });
            let said = json!({ "type": "message", "id": format!("msg_{signed}"), "content": [{ "text": said }] });
            let calls = calls.map(|(_, id, path)| {
                json!({ "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "read", "arguments": path.to_string() })
            });
            let thought = (model != "gpt-4.1").then_some(thought);
            wire::responses(&thought.into_iter().chain([said]).chain(calls).collect::<Vec<_>>())
        }
        "messages" => {
            let thought = json!({ "type": "thinking", "thinking": "", "signature": signed });
            let calls = calls.map(|(_, id, path)| json!({ "type": "tool_use", "id": id, "name": "read", "input": path }));
            let blocks =
                [thought, json!({ "type": "text", "text": said })].into_iter().chain(calls);
            wire::messages(&blocks.collect::<Vec<_>>(), "end_turn")
        }
        _ => {
            let mut parts =
                vec![json!({ "text": "Hmm", "thought": true }), json!({ "text": said })];
            parts.extend(calls.map(|(_, id, path)| json!({ "functionCall": { "id": id, "name": "read", "args": path } })));
            parts[if reads.is_empty() { 1 } else { 2 }]["thoughtSignature"] = signed.into();
            wire::gemini(parts.into(), "STOP")
        }
    }
}
