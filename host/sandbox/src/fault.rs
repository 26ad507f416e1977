//! Why a guest gave no answer.

use std::time::Duration;

use wasmtime::Trap;
use wasmtime::component::ResourceTableError;

use crate::Limits;
use crate::backtrace::{self, Original};
use crate::limits::{MAX_HANDLES, OutOfMemory};

/// Each reads as the end of a sentence about the guest.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("was stopped at its time limit of {} s", .0.as_secs_f64())]
    Time(Duration),
    #[error("was stopped at its memory limit of {} MiB", .0 >> 20)]
    Memory(usize),
    #[error("was stopped at its limit of {MAX_HANDLES} open handles")]
    Handles,
    #[error("crashed: {0}")]
    Crashed(String),
}

/// Marks an error as that of another instance of the tool, and holds what that one printed.
#[derive(Debug, thiserror::Error)]
#[error("in a helper")]
pub(crate) struct InHelper(pub(crate) String);

impl Fault {
    pub(crate) fn of(error: &wasmtime::Error, limits: &Limits, printed: &str) -> Self {
        if error.is::<OutOfMemory>() {
            return Self::Memory(limits.memory_bytes);
        }
        if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
            return Self::Handles;
        }
        let printed = error.downcast_ref().map_or(printed, |InHelper(printed)| printed);
        let cause = error
            .downcast_ref::<Trap>()
            .map_or_else(|| error.root_cause().to_string(), Trap::to_string);
        Self::Crashed(if printed.is_empty() {
            cause
        } else {
            format!("{cause}. It last printed:\n{printed}")
        })
    }

    /// Adds to a crash where in the author's source it was. This blocks while the file is read.
    pub(crate) fn traced(mut self, error: &wasmtime::Error, original: Option<&Original>) -> Self {
        if let (Self::Crashed(text), Some(original)) = (&mut self, original) {
            let lines = backtrace::describe(error, original);
            if !lines.is_empty() {
                *text += &format!("\nBacktrace:\n  {}", lines.join("\n  "));
            }
        }
        self
    }
}
