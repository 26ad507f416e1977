//! The signals that ask Mortise to stop. After one, a reader of its output is not waited for long.

use std::io;
use std::task::Poll;

use mortise_tui::outlet;
use tokio::signal::unix::{SignalKind, signal};

pub const INTERRUPTED: u8 = 130;

/// Listens, from now on, for the signals with which a program ends its child. Gives the exit code
/// that a shell would report.
pub fn stop() -> io::Result<impl Future<Output = u8> + Unpin> {
    listen(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
}

/// Listens, from now on, for Ctrl-C.
pub fn interrupt() -> io::Result<impl Future<Output = u8> + Unpin> {
    listen(&[SignalKind::interrupt()])
}

pub fn terminate() -> io::Result<impl Future<Output = u8> + Unpin> {
    listen(&[SignalKind::terminate()])
}

fn listen(kinds: &[SignalKind]) -> io::Result<impl Future<Output = u8> + Unpin + use<>> {
    let listeners = kinds.iter().map(|&kind| Ok((kind, signal(kind)?)));
    let mut listeners = listeners.collect::<io::Result<Vec<_>>>()?;
    Ok(std::future::poll_fn(move |context| {
        for (kind, listener) in &mut listeners {
            if listener.poll_recv(context).is_ready() {
                outlet::hurry();
                return Poll::Ready(128 + kind.as_raw_value() as u8);
            }
        }
        Poll::Pending
    }))
}
