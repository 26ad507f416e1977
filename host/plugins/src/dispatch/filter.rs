//! Running a command component for the host, as when a document is attached to a prompt.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Dispatcher;
use crate::definition::DEFAULT_SECONDS;

impl Dispatcher {
    /// What the command `name` prints for `input`, cut at `max_bytes`. It runs with no rights, under
    /// a call's limits. This blocks, and can wait for a call that is loading the same command, so keep it
    /// off the thread that runs calls.
    pub fn filter(&self, name: &str, input: Vec<u8>, max_bytes: usize) -> Result<Vec<u8>> {
        let catalog = self.catalog();
        let entry = catalog.commands().find(|entry| entry.source.name == name);
        let entry = entry.with_context(|| format!("the command {name} did not load"))?;
        let limits = self.resources().limits;
        let time_limit = limits.time.unwrap_or(Duration::from_secs(DEFAULT_SECONDS.into()));
        let work = async {
            entry.command().await?.filter(name, input, max_bytes, limits, time_limit).await
        };
        block_on(work)
    }
}

/// With a thread and a runtime of its own, since the caller's may be the one that it blocks.
fn block_on<T: Send>(work: impl Future<Output = Result<T>> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(work);
        // A guest that is stuck in the kernel is left behind.
        runtime.shutdown_background();
        outcome
    };
    let joined = std::thread::scope(|scope| scope.spawn(run).join());
    joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
