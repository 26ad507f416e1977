//! Watches the bytes on their way to the event parser, which neither limits nor keeps them.

use std::sync::Arc;

use mortise_core::ModelError;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::failure;
use crate::limits::{MAX_STREAM_BYTES, MAX_TEXT_BYTES, check_bytes};

/// Holds an error with its details.
const TAIL_BYTES: usize = 8 << 10;

#[derive(Clone, Default)]
pub(super) struct Meter(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    total: usize,
    since_event: usize,
    tail: Vec<u8>,
    last_heard: Option<Instant>,
}

impl Meter {
    pub(super) fn add(&self, chunk: &[u8]) -> Result<(), ModelError> {
        let mut seen = self.0.lock();
        seen.last_heard = Some(Instant::now());
        seen.total += chunk.len();
        seen.since_event += chunk.len();
        seen.tail.extend(last(chunk));
        if seen.tail.len() > 2 * TAIL_BYTES {
            seen.tail.drain(..TAIL_BYTES);
        }
        drop(seen);
        self.check()
    }

    /// When the latest bytes came, even if they were only a comment.
    pub(super) fn last_heard(&self) -> Option<Instant> {
        self.0.lock().last_heard
    }

    pub(super) fn end_event(&self) {
        self.0.lock().since_event = 0;
    }

    pub(super) fn check(&self) -> Result<(), ModelError> {
        let seen = self.0.lock();
        check_bytes("its stream", seen.total, MAX_STREAM_BYTES)?;
        check_bytes("one event", seen.since_event, MAX_TEXT_BYTES)
    }

    /// Gemini can end a stream with an error that is not framed as an event.
    pub(super) fn unframed_error(&self) -> Option<ModelError> {
        let seen = self.0.lock();
        let tail = last(&seen.tail);
        let start = tail.array_windows().rposition(|pair| pair == b"\n{").unwrap_or(0);
        let json: serde_json::Value = serde_json::from_slice(&tail[start..]).ok()?;
        json.get("error").map(failure::of_event)
    }
}

fn last(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(TAIL_BYTES)..]
}
