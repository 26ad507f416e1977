//! The first prompt, from the command line and standard input.

use std::io::stdin;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use mortise::{Input, Setup};
use rustix::fs::{FileType, Stat, fstat, stat};

use crate::terminal::note;

/// After this long, say why nothing is happening: the pipe may be one that is never closed.
const QUIET_TIME: Duration = Duration::from_secs(3);

/// All of standard input, unless that is a terminal or `/dev/null`, or an argument names it.
pub async fn piped(input: &Input, setup: &Setup) -> Result<Vec<u8>> {
    let Ok(own) = fstat(stdin()) else { return Ok(Vec::new()) };
    let script = setup.model.model.as_ref().and_then(|name| name.strip_prefix("script:"));
    let flagged = setup.agent.iter().chain(&setup.output_schema).chain(&setup.tools.mcp_configs);
    let named = input.files.iter().chain(flagged).map(PathBuf::as_path);
    let is_own = |other: Stat| (other.st_dev, other.st_ino) == (own.st_dev, own.st_ino);
    let kind = FileType::from_raw_mode(own.st_mode);
    if !matches!(kind, FileType::Fifo | FileType::RegularFile | FileType::Socket)
        || named.chain(script.map(Path::new)).any(|path| stat(path).is_ok_and(is_own))
    {
        return Ok(Vec::new());
    }
    let mut reading = tokio::task::spawn_blocking(|| Input::read(stdin()));
    let bytes = match tokio::time::timeout(QUIET_TIME, &mut reading).await {
        Ok(bytes) => bytes,
        Err(_) => {
            note("Waiting for standard input to end. If there is none to read, add </dev/null");
            reading.await
        }
    };
    bytes?.context("cannot read standard input")
}
