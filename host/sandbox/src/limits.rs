//! Bounds on what one call may use.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::ResourceLimiter;

/// Open files, streams, requests and their like. An open file takes up to three.
pub(crate) const MAX_HANDLES: usize = 512;

/// What a guest can make the host copy in one host call or one result.
pub(crate) const MAX_TRANSFER_BYTES: usize = 128 << 20;

/// The host allocates these before it can know that the guest has room for them.
pub(crate) const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// Programs that one call has running at once.
const MAX_COMMANDS: usize = 32;

/// How far a call can be beneath the one that the model or a client made.
pub(crate) const MAX_CALL_DEPTH: usize = 4;

/// The calls that are held at once, in all, beneath one that the model or a client made.
pub(crate) const MAX_NESTED_CALLS: usize = 32;

/// Batches of files that one call has waiting to be read or taken.
pub(crate) const MAX_BATCHES: usize = 16;

/// Core instances, memories and tables in one component. Python's runtime has a few dozen.
const MAX_PARTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For one call. If unset, each tool has the limit that it registered.
    pub time: Option<Duration>,
    pub memory_bytes: usize,
    /// For one query. Below a call's usual limit, so that the tool can say which query was slow.
    pub query_time: Duration,
    pub query_rows: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: None,
            memory_bytes: 512 << 20,
            query_time: Duration::from_secs(25),
            query_rows: 100_000,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the memory limit was reached")]
pub(crate) struct OutOfMemory;

/// What a call and the commands that it starts have left between them.
pub(crate) struct Usage {
    /// These two are shared with the calls above and beneath.
    memory_bytes: Arc<AtomicUsize>,
    calls: Arc<Semaphore>,
    commands: Arc<Semaphore>,
    batches: Arc<Semaphore>,
}

impl Usage {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self::sharing(Arc::new(limits.memory_bytes.into()), Semaphore::new(MAX_NESTED_CALLS).into())
    }

    /// For a call that this one makes.
    pub(crate) fn beneath(&self) -> Self {
        Self::sharing(Arc::clone(&self.memory_bytes), Arc::clone(&self.calls))
    }

    fn sharing(memory_bytes: Arc<AtomicUsize>, calls: Arc<Semaphore>) -> Self {
        Self {
            memory_bytes,
            calls,
            commands: Arc::new(Semaphore::new(MAX_COMMANDS)),
            batches: Arc::new(Semaphore::new(MAX_BATCHES)),
        }
    }

    /// A place for one more command, for as long as it is held.
    pub(crate) fn start_command(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.commands).try_acquire_owned().ok()
    }

    pub(crate) fn start_call(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.calls).try_acquire_owned().ok()
    }

    pub(crate) fn start_batch(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.batches).try_acquire_owned().ok()
    }
}

/// Counts all of a component's memories and tables together; wasmtime's own limit is for each.
pub(crate) struct MemoryBudget {
    usage: Arc<Usage>,
    spent: usize,
}

impl MemoryBudget {
    pub(crate) fn new(usage: Arc<Usage>) -> Self {
        Self { usage, spent: 0 }
    }

    /// For bytes that the host keeps on a guest's behalf.
    pub(crate) fn holding(usage: &Arc<Usage>, bytes: usize) -> wasmtime::Result<Self> {
        let mut budget = Self::new(Arc::clone(usage));
        budget.spend(bytes)?;
        Ok(budget)
    }

    /// Traps, since few guests survive a failed allocation and none could say why it failed.
    fn spend(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        let taken =
            self.usage.memory_bytes.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        taken.map_err(|_| OutOfMemory)?;
        self.spent += bytes;
        Ok(true)
    }
}

impl Drop for MemoryBudget {
    fn drop(&mut self) {
        self.usage.memory_bytes.fetch_add(self.spent, Relaxed);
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
