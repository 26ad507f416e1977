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

pub mod asking;
mod bindings;
mod date;
mod export;
pub mod files;
mod filter;
pub mod hook;
#[cfg(feature = "http")]
pub mod http;
pub mod jobs;
mod output;
pub mod process;
mod query;
mod schema;
pub mod seen;
pub mod served;
pub mod sql;
pub mod state;
pub mod tools;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use date::Date;
pub use mortise_sdk_macros::{hook, tool};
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

/// What `#[tool]` and `#[hook]` expand to.
#[doc(hidden)]
pub mod __private {
    pub use inventory::submit;

    pub use crate::export::{Hook, NoArguments, Tool, run, run_hook};
    pub use crate::schema::schema;
}
