//! The events that need `hooks`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Event;

/// A call that is about to run. If the hook fails, the call is blocked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BeforeCall {
    pub call_id: String,
    /// Of the call whose tool made this one.
    pub parent_call_id: Option<String>,
    pub tool: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// With a reason for the model.
    Block(String),
    /// With a reason for the user, who must then allow the call. With nobody there, it is blocked.
    Ask(String),
    /// With new arguments, which are validated again and shown to the other hooks.
    Rewrite(Value),
}

impl Verdict {
    pub fn block(reason: impl Into<String>) -> Self {
        Self::Block(reason.into())
    }

    pub fn ask(reason: impl Into<String>) -> Self {
        Self::Ask(reason.into())
    }
}

impl Event for BeforeCall {
    type Reply = Verdict;
    const NAME: &str = "before-call";

    fn encode(verdict: Verdict) -> Value {
        match verdict {
            Verdict::Allow => json!({}),
            Verdict::Block(reason) => json!({ "block": reason }),
            Verdict::Ask(reason) => json!({ "ask": reason }),
            Verdict::Rewrite(arguments) => json!({ "arguments": arguments }),
        }
    }
}

/// A call that has run. If the hook fails, the result is withheld.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AfterCall {
    pub call_id: String,
    /// Of the call whose tool made this one.
    pub parent_call_id: Option<String>,
    pub tool: String,
    pub arguments: Value,
    pub text: String,
    pub is_error: bool,
    pub details: Value,
}

/// What the model sees in place of a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    pub text: String,
    pub is_error: bool,
}

impl Event for AfterCall {
    type Reply = Option<Replacement>;
    const NAME: &str = "after-call";

    fn encode(reply: Option<Replacement>) -> Value {
        reply.map_or(json!({}), |new| json!({ "text": new.text, "isError": new.is_error }))
    }
}

/// A prompt is about to run. The hook returns text for the model to see with it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prompt {}

impl Event for Prompt {
    type Reply = String;
    const NAME: &str = "context";

    fn encode(text: String) -> Value {
        json!({ "text": text })
    }
}
