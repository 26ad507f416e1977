//! Reads a reply from server-sent events, under its deadlines.

mod meter;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use mortise_core::{AssistantMessage, BYTES_PER_TOKEN, ModelError, OnDelta, Recovery};
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use self::meter::Meter;
use crate::Api;
use crate::draft::Draft;
use crate::failure::root_cause;
use crate::limits::{self, MAX_TEXT_BYTES};
use crate::wire::protocol;

/// How long a finished reply waits for its usage, and then its body for its last bytes.
const TRAILER_TIME: Duration = Duration::from_secs(3);
/// The last bytes usually follow the last event at once.
const BRIEF_TIME: Duration = Duration::from_millis(2);
/// Pings keep an open block alive for up to this many times the idle time: an hour, by default.
const PINGED_FACTOR: u32 = 12;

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

/// Assembles the reply that a response's `bytes` hold, however they are split.
pub async fn read_reply<E: Error + Send + Sync + 'static>(
    api: Api,
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    deadlines: Deadlines,
    on_delta: OnDelta<'_>,
) -> Result<AssistantMessage, ModelError> {
    let mut draft = Draft::new(on_delta);
    let read = read_events(api, bytes, deadlines, &mut draft).await;
    // A reply that fails is paid for too, unless the server turned it down before any work.
    let mut usage = draft.usage;
    if draft.progress > 0 || !draft.is_rejected {
        usage.output = usage.output.max(draft.bytes as u64 / BYTES_PER_TOKEN).max(1);
    }
    read.and_then(|()| draft.finish()).map_err(|error| ModelError { usage, ..error })
}

async fn read_events<E: Error + Send + Sync + 'static>(
    api: Api,
    bytes: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
    deadlines: Deadlines,
    draft: &mut Draft<'_>,
) -> Result<(), ModelError> {
    let meter = Meter::default();
    let counted = meter.clone();
    let mut events = Box::pin(SseByteStream::new(bytes.map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        counted.add(&chunk).map_err(io::Error::other)?;
        io::Result::Ok(chunk)
    })));

    let mut reader = (protocol(api).reader)();
    let mut time_limit = deadlines.first_token;
    let mut last_progress = Instant::now();
    while !draft.is_closed {
        let is_working = draft.is_within_block && draft.stop_reason.is_none();
        let longest = time_limit * if is_working { PINGED_FACTOR } else { 1 };
        let deadline = || {
            let heard = meter.last_heard().unwrap_or(last_progress).max(last_progress);
            (heard + time_limit).min(last_progress + longest)
        };
        let data = match timeout_at(deadline(), events.next()).await {
            Ok(Some(Ok(event))) => event.data.unwrap_or_default(),
            Ok(None) => {
                return meter
                    .unframed_error()
                    .inspect(|_| draft.is_rejected = true)
                    .map_or(Ok(()), Err);
            }
            // Only the usage can still have been on its way.
            _ if draft.stop_reason.is_some() => return Ok(()),
            Ok(Some(Err(error))) => {
                meter.check()?;
                let cause = root_cause(&error);
                return Err(ModelError::transient(format!("the model's reply broke off: {cause}")));
            }
            Err(_) if Instant::now() < deadline() => continue,
            Err(_) if last_progress.elapsed() >= longest => return Err(silence(longest)),
            Err(_) => return Err(silence(time_limit)),
        };
        meter.end_event();
        let before = (draft.progress, draft.stop_reason);
        match data.trim() {
            "[DONE]" => break,
            "" => {}
            data => reader.read(data, draft).inspect_err(|_| draft.is_rejected = true)?,
        }
        limits::check_bytes("its text", draft.bytes, MAX_TEXT_BYTES)?;
        if (draft.progress, draft.stop_reason) != before {
            last_progress = Instant::now();
            time_limit =
                draft.stop_reason.map_or(deadlines.idle, |_| TRAILER_TIME.min(deadlines.idle));
        }
    }

    // A connection is used again only if its body was read to the end.
    let mut rest = Box::pin(events.count());
    if timeout(BRIEF_TIME, &mut rest).await.is_err() {
        tokio::spawn(timeout(TRAILER_TIME, rest));
    }
    Ok(())
}

pub(crate) fn silence(time: Duration) -> ModelError {
    ModelError::new(format!("the model's server sent no token for {time:?}"), Recovery::RetryOnce)
}
