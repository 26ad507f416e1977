//! Hooks see and change other tools' calls. The type of a `#[hook]` function's parameter says when
//! it runs. The user must grant the plugin `hooks`.
//!
//! ```
//! #[hook(tools = "bash")]
//! fn no_force_push(call: BeforeCall) -> Result<Verdict> {
//!     let command = call.arguments["command"].as_str().unwrap_or_default();
//!     Ok(if command.contains("push --force") { Verdict::block("Ask the user.") } else { Verdict::Allow })
//! }
//! ```

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Something that a hook can run on.
pub trait Event: DeserializeOwned {
    /// What the hook returns.
    type Reply;
    #[doc(hidden)]
    const NAME: &str;
    #[doc(hidden)]
    fn encode(reply: Self::Reply) -> Value;
}

/// A call that is about to run. If the hook fails, the call is blocked.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BeforeCall {
    pub call_id: String,
    /// Of the call whose tool made this one.
    pub parent_call_id: Option<String>,
    pub tool: String,
    pub arguments: Value,
}

pub enum Verdict {
    Allow,
    /// With a reason for the model.
    Block(String),
    /// With new arguments, which are validated again and shown to the other hooks.
    Rewrite(Value),
}

impl Verdict {
    pub fn block(reason: impl Into<String>) -> Self {
        Self::Block(reason.into())
    }
}

impl Event for BeforeCall {
    type Reply = Verdict;
    const NAME: &str = "before-call";

    fn encode(verdict: Verdict) -> Value {
        match verdict {
            Verdict::Allow => json!({}),
            Verdict::Block(reason) => json!({ "block": reason }),
            Verdict::Rewrite(arguments) => json!({ "arguments": arguments }),
        }
    }
}

/// A call that has run. If the hook fails, the result is withheld.
#[derive(Debug, Deserialize)]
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
#[derive(Debug, Deserialize)]
pub struct Prompt {}

impl Event for Prompt {
    type Reply = String;
    const NAME: &str = "context";

    fn encode(text: String) -> Value {
        json!({ "text": text })
    }
}
