//! Bounds what a program prints.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mortise_log::OrLog;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::net::unix::pipe::Receiver;
use tokio_util::sync::CancellationToken;

use crate::redact::Keys;

pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// From one call's start to the next one's.
const MAX_OUTPUT_BYTES: usize = 128 << 20;
const MAX_OUTPUT_LINES: usize = 100_000;

const MAX_LOG_BYTES: u64 = 1 << 20;
/// A pause for each full log, so that a flood costs little.
const FULL_LOG_PAUSE: Duration = Duration::from_millis(100);

/// Room for the longest secret before what is shown, so that none is shown in part.
const KEPT_BYTES: usize = 20 << 10;
const SHOWN_BYTES: usize = 2 << 10;

/// Counts a program's standard output.
#[derive(Clone, Default)]
pub(super) struct Meter(Arc<Counts>);

#[derive(Default)]
struct Counts {
    bytes: AtomicUsize,
    lines: AtomicUsize,
}

/// Fails once the output is a flood, which closes the connection.
pub(super) struct Metered {
    output: Receiver,
    meter: Meter,
}

impl Meter {
    pub(super) fn watch(&self, output: Receiver) -> Metered {
        Metered { output, meter: self.clone() }
    }

    pub(super) fn reset(&self) {
        self.0.bytes.store(0, Relaxed);
        self.0.lines.store(0, Relaxed);
    }

    pub(super) fn flood(&self) -> Option<String> {
        let Counts { bytes, lines } = &*self.0;
        (bytes.load(Relaxed) > MAX_OUTPUT_BYTES || lines.load(Relaxed) > MAX_OUTPUT_LINES).then(
            || {
                let mib = MAX_OUTPUT_BYTES >> 20;
                format!(
                    "the server was stopped for printing over {mib} MiB or {MAX_OUTPUT_LINES} lines"
                )
            },
        )
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(flood) = self.meter.flood() {
            return Poll::Ready(Err(io::Error::other(flood)));
        }
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.output).poll_read(context, buffer))?;
        let read = &buffer.filled()[start..];
        self.meter.0.bytes.fetch_add(read.len(), Relaxed);
        self.meter.0.lines.fetch_add(memchr::memchr_iter(b'\n', read).count(), Relaxed);
        Poll::Ready(Ok(()))
    }
}

/// A program's standard error: in a file for the user, and its end for a failure's message.
pub(super) struct Errors {
    log: PathBuf,
    keys: Keys,
    end: Arc<Mutex<Vec<u8>>>,
    is_over: CancellationToken,
}

impl Errors {
    pub(super) fn keep(mut errors: Receiver, log: PathBuf, keys: Keys) -> Self {
        let kept = Self { log, keys, end: Arc::default(), is_over: CancellationToken::new() };
        let log = kept.log.clone();
        let end = Arc::clone(&kept.end);
        let over = kept.is_over.clone().drop_guard();
        tokio::spawn(async move {
            let _over = over;
            let mut buffer = vec![0; 64 << 10];
            while let Ok(length @ 1..) = errors.read(&mut buffer).await {
                keep_end(&end, &buffer[..length]);
                if append(&log, &buffer[..length]).or_debug("write a server's log") != Some(false) {
                    tokio::time::sleep(FULL_LOG_PAUSE).await;
                }
            }
        });
        kept
    }

    pub(super) async fn ended(&self) {
        self.is_over.cancelled().await;
    }

    /// The end of it, with no keys.
    pub(super) fn end(&self) -> String {
        let end = self.end.lock();
        let mut text = String::from_utf8_lossy(&end).into_owned();
        self.keys.redact(&mut text);
        text[text.floor_char_boundary(text.len().saturating_sub(SHOWN_BYTES))..].trim().into()
    }

    pub(super) fn last_words(&self) -> String {
        match self.end() {
            end if end.is_empty() => end,
            end => {
                format!(". Its standard error, which is in {}, ends:\n{end}", self.log.display())
            }
        }
    }
}

fn keep_end(end: &Mutex<Vec<u8>>, bytes: &[u8]) {
    let mut end = end.lock();
    end.extend_from_slice(bytes);
    let excess = end.len().saturating_sub(KEPT_BYTES);
    end.drain(..excess);
}

/// Says whether the file was full, and has started over.
fn append(log: &Path, bytes: &[u8]) -> io::Result<bool> {
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(log)?;
    let is_full = file.metadata()?.len() > MAX_LOG_BYTES;
    if is_full {
        file.set_len(0)?;
    }
    file.write_all(bytes).map(|()| is_full)
}
