//! Reads a reply from server-sent events, under its deadlines.

#[cfg(test)]
mod tests;

use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use mortise_core::{AssistantMessage, ModelError, OnDelta};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::draft::Draft;
use crate::failure::{self, root_cause};
use crate::wire::Reader;

/// A token costs about 300 bytes on the wire, so this is several times the longest reply.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// Holds an error with its details.
const TAIL_BYTES: usize = 8 << 10;
/// How long a finished reply waits for its usage, and then its body for its last bytes.
const TRAILER_TIME: Duration = Duration::from_secs(3);
/// The last bytes usually follow the last event at once.
const BRIEF_TIME: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug)]
pub struct Deadlines {
    pub first_token: Duration,
    /// Between tokens.
    pub idle: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        // Reasoning models and loaded local servers can be silent for minutes.
        Self { first_token: Duration::from_secs(600), idle: Duration::from_secs(300) }
    }
}

pub(crate) async fn read<E: Error + Send + Sync + 'static>(
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    mut reader: Box<dyn Reader>,
    deadlines: Deadlines,
    on_delta: OnDelta<'_>,
) -> Result<AssistantMessage, ModelError> {
    let (mut received, tail) = (0, Arc::new(Tail::default()));
    let written = Arc::clone(&tail);
    let mut events = Box::pin(SseByteStream::new(bytes.map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        received += chunk.len();
        if received > MAX_REPLY_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        written.add(&chunk);
        Ok(chunk)
    })));

    let mut draft = Draft::new(on_delta);
    let (mut patience, mut last_progress) = (deadlines.first_token, Instant::now());
    while !draft.is_closed {
        let data = match timeout_at(last_progress + patience, events.next()).await {
            Ok(Some(Ok(event))) => event.data.unwrap_or_default(),
            Ok(None) => return tail.error().map_or_else(|| draft.finish(), Err),
            // Only the usage can still have been on its way.
            _ if draft.stop_reason.is_some() => return draft.finish(),
            Ok(Some(Err(error))) => {
                let cause = root_cause(&error);
                return Err(ModelError::transient(format!("the model's reply broke off: {cause}")));
            }
            Err(_) => return Err(silence(patience)),
        };
        let before = (draft.progress, draft.stop_reason);
        match data.trim() {
            "[DONE]" => break,
            "" => {}
            data => reader.read(data, &mut draft)?,
        }
        if (draft.progress, draft.stop_reason) != before {
            last_progress = Instant::now();
            patience =
                draft.stop_reason.map_or(deadlines.idle, |_| TRAILER_TIME.min(deadlines.idle));
        }
    }

    // A connection is used again only if its body was read to the end.
    let mut rest = Box::pin(events.count());
    if timeout(BRIEF_TIME, &mut rest).await.is_err() {
        tokio::spawn(timeout(TRAILER_TIME, rest));
    }
    draft.finish()
}

/// The last bytes of a stream. Gemini can end one with an error that is not framed as an event.
#[derive(Default)]
struct Tail(Mutex<Vec<u8>>);

impl Tail {
    fn add(&self, chunk: &[u8]) {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend(&chunk[chunk.len().saturating_sub(TAIL_BYTES)..]);
        if tail.len() > 2 * TAIL_BYTES {
            tail.drain(..TAIL_BYTES);
        }
    }

    fn error(&self) -> Option<ModelError> {
        let tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = tail.array_windows().rposition(|pair| pair == b"\n{").unwrap_or(0);
        let json: serde_json::Value = serde_json::from_slice(&tail[start..]).ok()?;
        json.get("error").map(failure::of_event)
    }
}

pub(crate) fn silence(time: Duration) -> ModelError {
    ModelError::transient(format!("the model's server sent no token for {time:?}"))
}
