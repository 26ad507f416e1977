//! What the model has seen of files, so that a tool can refuse to replace what it has not.

use std::path::Path;

use anyhow::{Error, Result};

pub use crate::bindings::seen::Sight;
use crate::bindings::seen::{self, Lines};
use crate::files::absolute;

/// Notes that this call shows the model all of a file, as the call last opened or committed it, or
/// shows that it is missing.
pub fn mark(path: impl AsRef<Path>) -> Result<()> {
    mark_lines(path, 1, None)
}

/// Like [`mark`], for some lines, counted from 1. A `last` of `None` is the end of the file.
pub fn mark_lines(path: impl AsRef<Path>, first: u64, last: Option<u64>) -> Result<()> {
    seen::mark(&absolute(path)?, Lines { first, last }).map_err(Error::msg)
}

/// What the model had seen of `path` when it made this call.
pub fn status(path: impl AsRef<Path>) -> Result<Sight> {
    seen::status(&absolute(path)?).map_err(Error::msg)
}
