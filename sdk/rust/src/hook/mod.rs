//! Hooks hear of what happens, and can change some of it. The type of a `#[hook]` function's
//! parameter says when it runs. Mortise starts only once the plugin is granted what its events need.
//!
//! | Needs | Events |
//! |---|---|
//! | `hooks` | [`BeforeCall`], [`AfterCall`], [`Prompt`] |
//! | `steer` | [`Input`], [`BeforeSwitch`], [`BeforeCompact`] |
//! | `conversation` | The rest. Their hooks return `()`, and the user is told if one fails. |
//!
//! ```
//! #[hook(tools = "bash")]
//! fn no_force_push(call: BeforeCall) -> Result<Verdict> {
//!     let command = call.arguments["command"].as_str().unwrap_or_default();
//!     Ok(if command.contains("push --force") { Verdict::block("Ask the user.") } else { Verdict::Allow })
//! }
//! ```

mod calls;
mod news;
mod steering;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::calls::{AfterCall, BeforeCall, Prompt, Replacement, Verdict};
pub use self::news::{
    AfterCompact, Exit, ModelChange, SessionStart, Settled, Settling, TurnEnd, TurnStart,
    UserPrompt,
};
pub use self::steering::{BeforeCompact, BeforeSwitch, Input, InputVerdict};

/// Something that a hook can run on.
pub trait Event: DeserializeOwned {
    /// What the hook returns.
    type Reply;
    #[doc(hidden)]
    const NAME: &str;
    #[doc(hidden)]
    fn encode(reply: Self::Reply) -> Value;
}
