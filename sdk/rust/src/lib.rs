//! Write a Mortise tool as one annotated function.
//!
//! ```
//! use mortise_sdk::{Result, tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Args {
//!     /// The file to measure
//!     path: String,
//! }
//!
//! /// Counts the lines of a text file.
//! #[tool(needs = "read:.")]
//! fn count_lines(args: Args) -> Result<usize> {
//!     Ok(std::fs::read_to_string(args.path)?.lines().count())
//! }
//! ```
//!
//! Build it as a `cdylib` for `wasm32-wasip2`. `std::fs`, `std::env` and `std::time` work, within
//! what the tool declared and the user granted, and relative paths start from the workspace.
//! For any other target it is built against the fakes in `testing`, so `cargo test` works.

pub mod asking;
mod bindings;
pub mod command;
pub mod conversation;
pub mod crew;
mod date;
mod export;
pub mod files;
mod filter;
mod handlers;
pub mod hook;
#[cfg(feature = "http")]
pub mod http;
pub mod jobs;
pub mod model;
mod output;
pub mod process;
mod query;
mod schema;
pub mod seen;
pub mod served;
pub mod sql;
pub mod state;
pub mod steer;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod texts;
pub mod tools;
pub mod user;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use date::Date;
pub use mortise_sdk_macros::{command, hook, tool};
pub use output::{IntoOutput, Output, image_type};

/// Shows the user more text while the call runs. The model does not see it.
pub fn progress(text: &str) {
    bindings::progress::report(text);
}

/// Succeeds if the tool holds `capability`, such as `read:notes.txt`, or the user now grants it.
///
/// HTTP, SQL and state ask by themselves. File operations never do, so call this first for a path
/// that the user might have to allow.
pub fn request(capability: &str) -> Result<()> {
    bindings::grants::request(capability).map_err(Error::msg)
}

/// Like [`request`], but never asks, and leaves nothing on the receipt.
pub fn check(capability: &str) -> Result<()> {
    bindings::grants::check(capability).map_err(Error::msg)
}

/// A list as the bindings take it.
fn owned(texts: &[impl AsRef<str>]) -> Vec<String> {
    texts.iter().map(|text| text.as_ref().to_owned()).collect()
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;

    pub use crate::export::{Handler, NoArguments, Registration, Tool, run};
    pub use crate::handlers::{Command, Hook, completions, register_text, run_command, run_hook};
    pub use crate::schema::schema;
}
