//! Bounds on what one call may use.

use std::time::Duration;

use wasmtime::ResourceLimiter;

/// Open files, streams, requests and their like. An open file takes up to three.
pub(crate) const MAX_HANDLES: usize = 512;

/// What a guest can make the host copy in one host call or one result.
pub(crate) const MAX_TRANSFER_BYTES: usize = 128 << 20;

/// The host allocates these before it can know that the guest has room for them.
pub(crate) const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// Core instances, memories and tables in one component. Python's runtime has a few dozen.
const MAX_PARTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: usize,
    /// For one query. Below `time`, so that the tool can say which query was slow.
    pub query_time: Duration,
    pub query_rows: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(30),
            memory_bytes: 512 << 20,
            query_time: Duration::from_secs(25),
            query_rows: 100_000,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the memory limit was reached")]
pub(crate) struct OutOfMemory;

/// Counts all of a component's memories and tables together; wasmtime's own limit is for each.
pub(crate) struct MemoryBudget {
    pub(crate) bytes_left: usize,
}

impl MemoryBudget {
    /// Traps, since few guests survive a failed allocation and none could say why it failed.
    fn spend(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(OutOfMemory)?;
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.spend(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.spend(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}
