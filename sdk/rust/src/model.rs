//! Using the conversation's model. Needs `model`.
//!
//! The cost counts towards the session and its cap, and the call's clock stops while it waits. A
//! call can use the model 256 times, of which 8 run at once.
//!
//! ```
//! let title = model::ask(&text, "Give a title of up to six words.")?;
//!
//! let options = AgentOptions { tools: Some(vec!["grep".into()]), ..AgentOptions::default() };
//! let callers = model::run("List the callers of `parse`.", &options)?;
//! ```

use anyhow::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::bindings::model;

/// One request, with no tools and nothing of the conversation. `instructions` is the system prompt.
pub fn ask(prompt: &str, instructions: &str) -> Result<String> {
    model::ask(prompt, instructions).map_err(Error::msg)
}

/// Runs a sub-agent, and waits for its answer.
pub fn run(task: &str, options: &AgentOptions) -> Result<String> {
    Agent::start(task, options)?.finish()
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentOptions {
    /// Each needs `tool:NAME`. By default, all that this tool holds, but for those that need `model`.
    pub tools: Option<Vec<String>>,
    /// Without it, the sub-agent can change nothing but `/tmp`.
    pub can_write: bool,
    /// The name of an agent file, whose instructions and limits it takes.
    pub role: Option<String>,
    /// More for its system prompt.
    pub instructions: Option<String>,
    /// 50 by default, and at most 500.
    pub max_turns: Option<u32>,
}

/// A sub-agent under way, so that several can run at once. Dropping it stops it.
///
/// It has a context of its own. Its calls are nested in this call, so hooks see them and they are
/// undone with it.
#[must_use]
pub struct Agent(model::Agent);

impl Agent {
    pub fn start(task: &str, options: &AgentOptions) -> Result<Self> {
        model::Agent::start(task, &serde_json::to_string(options)?).map(Self).map_err(Error::msg)
    }

    /// Waits for its answer.
    pub fn finish(self) -> Result<String> {
        model::Agent::finish(self.0).map_err(Error::msg)
    }
}
