//! Turns events into lines.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing::level_filters::LevelFilter;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::layer::SubscriberExt;

use crate::secrets::{conceal_variables, without_secrets};

/// A path or a server's message can be of any length.
const MAX_LINE_BYTES: usize = 4096;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Whether [`start`] has been called.
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Gives each event to `write`, with no secrets and no line ending. It may hold control characters.
pub fn start(level: LevelFilter, write: impl Fn(&str) + Send + Sync + 'static) {
    IS_ON.store(true, Ordering::Relaxed);
    conceal_variables();
    let lines = Lines::new(move |line| {
        let line = without_secrets(line);
        match line.floor_char_boundary(MAX_LINE_BYTES) {
            end if end < line.len() => write(&format!("{}…", &line[..end])),
            _ => write(&line),
        }
    });
    install(level, tracing_subscriber::registry().with(fmt::layer().with_writer(lines)));
}

/// For a process of Mortise's own, whose parent takes what `send` is given to [`relay`].
pub fn start_for_relay(level: LevelFilter, send: impl Fn(&str) + Send + Sync + 'static) {
    let layer = fmt::layer().without_time().with_target(false).with_writer(Lines::new(send));
    install(level, tracing_subscriber::registry().with(layer));
}

/// Logs a line from the process called `from`. One with no level is its panic.
pub fn relay(from: &str, line: &str) {
    let line = line.trim();
    let parts = line.split_once(' ').and_then(|(level, text)| Some((level.parse().ok()?, text)));
    match parts.unwrap_or((Level::ERROR, line)) {
        (Level::ERROR, text) => tracing::error!(target: "mortise", "{from}: {text}"),
        (Level::WARN, text) => tracing::warn!(target: "mortise", "{from}: {text}"),
        (_, text) => tracing::debug!(target: "mortise", "{from}: {text}"),
    }
}

/// Other crates' events stay out: they hold headers, variables and files' contents.
fn install(level: LevelFilter, subscriber: impl Subscriber + Send + Sync + 'static) {
    let subscriber = subscriber.with(Targets::new().with_target("mortise", level));
    // The first subscriber stays.
    _ = tracing::subscriber::set_global_default(subscriber);
}

/// The formatter writes each event whole.
struct Lines(Box<dyn Fn(&str) + Send + Sync>);

impl Lines {
    fn new(write: impl Fn(&str) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self(Box::new(write)))
    }
}

impl io::Write for &Lines {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        (self.0)(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
