//! The events that need `conversation`, and that a hook cannot change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Event;

macro_rules! events {
    ($($(#[$doc:meta])* $name:literal => $event:ident $fields:tt)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $event $fields

        impl Event for $event {
            type Reply = ();
            const NAME: &str = $name;

            fn encode((): ()) -> Value {
                json!({})
            }
        }
    )+};
}

events! {
    /// The conversation has come to a session, or to another place in one.
    "session-start" => SessionStart {
        /// `start`, `new`, `resume`, `fork` or `move`. An undo is a `move`.
        pub reason: String,
    }

    /// The model or its thinking level has changed.
    "model-change" => ModelChange {
        /// As `PROVIDER/ID`.
        pub model: String,
        pub thinking: Option<String>,
    }

    /// A message of the user's enters the conversation.
    "prompt" => UserPrompt {
        pub text: String,
    }

    /// A request is about to go to the model.
    "turn-start" => TurnStart {
        /// From 1.
        pub turn: u32,
    }

    /// The model has replied, and its calls are done.
    "turn-end" => TurnEnd {
        pub turn: u32,
        pub text: String,
        /// Those that it called.
        pub tools: Vec<String>,
    }

    /// The context has been compacted.
    "after-compact" => AfterCompact {
        /// `manual`, `threshold` or `overflow`.
        pub reason: String,
        pub summary: String,
        pub tokens_before: u64,
        pub tokens_after: u64,
    }

    /// The model has answered, but a message that is [sent](crate::steer::send) still joins the run.
    "settling" => Settling {
        pub text: String,
    }

    /// The run is over.
    "settled" => Settled {
        /// `answered`, `length`, `terminated`, `max_turns`, `aborted`, `max_cost` or `error`.
        pub outcome: String,
        pub text: String,
    }

    /// Mortise is about to exit.
    "exit" => Exit {}
}
