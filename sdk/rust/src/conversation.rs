//! Reading the conversation. Needs `conversation`, which `steer` includes.
//!
//! Where there is no conversation, as under `mortise call`, each function fails and says so. The
//! types serialize with the contract's names, in camel case.

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::conversation;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub session_id: String,
    pub session_name: Option<String>,
    /// As `PROVIDER/ID`.
    pub model: String,
    pub thinking: Option<String>,
    pub message_count: u64,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// In US dollars, if the model's price is known.
    pub cost: Option<f64>,
    pub is_running: bool,
    pub is_planning: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// `user`, `assistant` or `result`.
    pub role: String,
    pub text: String,
    /// Those that an `assistant` message makes.
    #[serde(default)]
    pub calls: Vec<Call>,
    /// Of the call that a `result` answers.
    pub call_id: Option<String>,
    /// Of the call that a `result` answers.
    pub tool: Option<String>,
    #[serde(default)]
    pub is_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub call_id: String,
    pub tool: String,
    pub arguments: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// False if a plugin's [`choose_tools`](crate::steer::choose_tools) leaves it out.
    pub is_chosen: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub name: String,
    pub description: String,
    /// `plugin`, `template` or `skill`.
    pub source: String,
}

pub fn describe() -> Result<Description> {
    parse(conversation::describe())
}

/// The messages in the model's context, the oldest first.
pub fn messages() -> Result<Vec<Message>> {
    parse(conversation::messages(None))
}

/// The last `count` of [`messages`].
pub fn last_messages(count: u32) -> Result<Vec<Message>> {
    parse(conversation::messages(Some(count)))
}

/// That of the latest run, and empty before the first.
pub fn system_prompt() -> Result<String> {
    conversation::system_prompt().map_err(Error::msg)
}

pub fn tools() -> Result<Vec<Tool>> {
    parse(conversation::tools())
}

/// The slash commands besides Mortise's own.
pub fn commands() -> Result<Vec<Command>> {
    parse(conversation::commands())
}

fn parse<T: DeserializeOwned>(json: Result<String, String>) -> Result<T> {
    Ok(serde_json::from_str(&json.map_err(Error::msg)?)?)
}
