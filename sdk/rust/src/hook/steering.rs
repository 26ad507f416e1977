//! The events that need `steer`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Event;

/// The user has sent something. If the hook fails, the input is refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    pub text: String,
    pub is_running: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InputVerdict {
    Keep,
    Replace(String),
    /// Keeps it from the model.
    Handled,
}

impl Event for Input {
    type Reply = InputVerdict;
    const NAME: &str = "input";

    fn encode(verdict: InputVerdict) -> Value {
        match verdict {
            InputVerdict::Keep => json!({}),
            InputVerdict::Replace(text) => json!({ "text": text }),
            InputVerdict::Handled => json!({ "handled": true }),
        }
    }
}

/// The conversation is about to leave its session or branch. The hook may return a reason to stay,
/// for the user. If it fails, the conversation stays too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BeforeSwitch {
    /// `new`, `resume`, `fork` or `move`.
    pub reason: String,
}

impl Event for BeforeSwitch {
    type Reply = Option<String>;
    const NAME: &str = "before-switch";

    fn encode(reason: Option<String>) -> Value {
        json!({ "block": reason })
    }
}

/// The context is about to be compacted. The hook may return the summary, in the model's place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BeforeCompact {
    /// `manual`, `threshold` or `overflow`.
    pub reason: String,
    /// What the user wants kept, or empty.
    pub focus: String,
    /// Empty if there has been no compaction.
    pub earlier_summary: String,
    /// What is to be added to the earlier summary.
    pub transcript: String,
}

impl Event for BeforeCompact {
    type Reply = Option<String>;
    const NAME: &str = "before-compact";

    fn encode(summary: Option<String>) -> Value {
        json!({ "summary": summary })
    }
}
