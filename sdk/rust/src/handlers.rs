//! Registers and runs hooks and commands, for the code that the macros write.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use crate::bindings::registry;
use crate::command::{Completion, Reply};
use crate::hook::Event;
use crate::owned;

pub use crate::bindings::registry::register_text;

pub struct Hook {
    pub name: &'static str,
    pub event: &'static str,
    pub needs: &'static [&'static str],
    pub tools: &'static [&'static str],
    pub time_limit: Option<u32>,
}

impl Hook {
    pub fn register(self) -> Result<(), String> {
        registry::register_hook(&registry::Hook {
            name: self.name.into(),
            event: self.event.into(),
            needs: owned(self.needs),
            options: json!({ "tools": self.tools, "timeLimit": self.time_limit }).to_string(),
        })
    }
}

pub fn run_hook<E: Event>(json: &str, hook: fn(E) -> Result<E::Reply>) -> Result<String> {
    Ok(E::encode(hook(serde_json::from_str(json)?)?).to_string())
}

pub struct Command {
    pub name: &'static str,
    pub description: &'static str,
    pub needs: &'static [&'static str],
    pub argument_hint: Option<&'static str>,
    pub completes: bool,
    pub time_limit: Option<u32>,
}

impl Command {
    pub fn register(self) -> Result<(), String> {
        let options = json!({
            "argumentHint": self.argument_hint,
            "completes": self.completes,
            "timeLimit": self.time_limit,
        });
        registry::register_command(&registry::SlashCommand {
            name: self.name.into(),
            description: self.description.into(),
            needs: owned(self.needs),
            options: options.to_string(),
        })
    }
}

#[derive(Deserialize)]
struct CommandInput {
    #[serde(default)]
    argument: String,
    complete: Option<String>,
}

pub fn run_command(
    json: &str,
    command: fn(&str) -> Result<Reply>,
    complete: fn(&str) -> Result<Vec<Completion>>,
) -> Result<String> {
    let input: CommandInput = serde_json::from_str(json)?;
    Ok(match input.complete {
        Some(before) => json!({ "completions": complete(&before)? }).to_string(),
        None => serde_json::to_string(&command(&input.argument)?)?,
    })
}

pub fn completions(found: Result<Vec<impl Into<Completion>>>) -> Result<Vec<Completion>> {
    Ok(found?.into_iter().map(Into::into).collect())
}
