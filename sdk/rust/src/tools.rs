//! Calling other tools. Needs `tool:NAME`.
//!
//! ```no_run
//! let query = serde_json::json!({ "database": "shop", "query": "SELECT count(*) FROM orders" });
//! let count = mortise_sdk::tools::call("sql", &query)?.text;
//! # mortise_sdk::Result::Ok(())
//! ```

use anyhow::{Error, Result, ensure};
use serde::Serialize;

use crate::bindings::calls;
pub use crate::bindings::calls::{Offer, Picture, Reply};
use crate::process::Channel;

/// The tools on offer that this tool holds or may ask for.
pub fn offers() -> Vec<Offer> {
    calls::offers()
}

/// Whether another tool made this call. Its result is then data for a program, so give all of it
/// or fail: see [`Output::data`](crate::Output::data).
pub fn is_nested() -> bool {
    calls::is_nested()
}

/// Calls a tool and waits for it. A tool that fails gives an `Err` with its text.
pub fn call(name: &str, arguments: &impl Serialize) -> Result<Reply> {
    let reply = Call::start(name, arguments)?.finish();
    ensure!(!reply.is_error, "{}", reply.text);
    Ok(reply)
}

/// A call under way, so that several can run at once. Dropping it cancels it.
pub struct Call(calls::Call);

impl Call {
    /// `arguments` must make a JSON object.
    pub fn start(name: &str, arguments: &impl Serialize) -> Result<Self> {
        calls::Call::start(name, &serde_json::to_string(arguments)?).map(Self).map_err(Error::msg)
    }

    /// A pipe that reaches its end when the call does, for [`process::wait`](crate::process::wait).
    pub fn ended(&self) -> Result<Channel> {
        self.0.ended().map_err(Error::msg)
    }

    /// Waits for the reply, which may be an error.
    pub fn finish(self) -> Reply {
        calls::Call::finish(self.0)
    }
}
