//! The signals that matter at a terminal.

use std::io;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub const INTERRUPTED: u8 = 130;

/// The runtime learns of a signal only when it next looks for events.
const DELIVERY_TIME: Duration = Duration::from_millis(10);

pub struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let kinds = [
            SignalKind::hangup(),
            SignalKind::interrupt(),
            SignalKind::quit(),
            SignalKind::terminate(),
            SignalKind::window_change(),
        ];
        kinds.into_iter().map(|kind| Ok((kind, signal(kind)?))).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let mut all = self.0.iter_mut();
            let ready =
                all.find_map(|(kind, it)| it.poll_recv(context).is_ready().then_some(*kind));
            ready.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Drops a Ctrl+C or Ctrl+\ that was typed at another program, and has yet to be heard here.
    pub async fn drop_typed(&mut self) {
        tokio::time::sleep(DELIVERY_TIME).await;
        let typed = [SignalKind::interrupt(), SignalKind::quit()];
        for (_, signal) in self.0.iter_mut().filter(|(kind, _)| typed.contains(kind)) {
            _ = signal.poll_recv(&mut Context::from_waker(Waker::noop()));
        }
    }
}

/// What a shell reports for a program that this signal ended.
pub fn exit_code(kind: SignalKind) -> u8 {
    128 + kind.as_raw_value() as u8
}
