//! The signals that matter at a terminal.

use std::io;
use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub const INTERRUPTED: u8 = 130;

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
}

/// What a shell reports for a program that this signal ended.
pub fn exit_code(kind: SignalKind) -> u8 {
    128 + kind.as_raw_value() as u8
}
