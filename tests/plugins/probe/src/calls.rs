//! Tools that call other tools.

use mortise_sdk::tools::{self, Call};
use mortise_sdk::{Result, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Deserialize, JsonSchema)]
struct Relay {
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
    /// How often to make the call; once by default
    times: Option<usize>,
    /// Start all the calls before waiting for any
    #[serde(default)]
    at_once: bool,
    /// Return after this many milliseconds, without waiting for the calls
    leave_after: Option<u64>,
}

/// Calls a tool, and gives the text of the last reply.
#[tool(needs = "tool:*")]
fn relay(Relay { tool, arguments, times, at_once, leave_after }: Relay) -> Result<String> {
    let times = times.unwrap_or(1);
    if !at_once && leave_after.is_none() {
        return (0..times).try_fold(String::new(), |_, _| Ok(tools::call(&tool, &arguments)?.text));
    }
    let calls = (0..times).map(|_| Call::start(&tool, &arguments)).collect::<Result<Vec<_>>>()?;
    if let Some(milliseconds) = leave_after {
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        std::mem::forget(calls);
        return Ok("left".into());
    }
    Ok(calls.into_iter().fold(String::new(), |_, call| call.finish().text))
}

/// Like `relay`, but declares only `tool:read`, and has two seconds.
#[tool(needs = "tool:read", time_limit = 2)]
fn relay_to_read(args: Relay) -> Result<String> {
    relay(args)
}

/// Gives the names of the tools that it could call.
#[tool(needs = "tool:*")]
fn tools_in_reach() -> Result<Value> {
    Ok(json!(tools::offers().into_iter().map(|offer| offer.name).collect::<Vec<_>>()))
}
