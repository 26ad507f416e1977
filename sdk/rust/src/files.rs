//! What `std::fs` cannot do under WASI. Links are followed.

use std::path::{Path, absolute};

use anyhow::{Error, Result};

use crate::bindings::files;

/// The permission bits, such as `0o755`.
pub fn mode(path: impl AsRef<Path>) -> Result<u32> {
    files::mode(&absolute(path)?.to_string_lossy()).map_err(Error::msg)
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    files::set_mode(&absolute(path)?.to_string_lossy(), mode).map_err(Error::msg)
}

/// Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode.
pub fn replace(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    files::replace(&absolute(path)?.to_string_lossy(), contents.as_ref()).map_err(Error::msg)
}
