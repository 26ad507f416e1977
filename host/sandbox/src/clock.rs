//! A call's time limit, and the signal that the call is over.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wasmtime_wasi::HostMonotonicClock;

pub(crate) struct Clock {
    pub(crate) limit: Duration,
    pub(crate) stop: CancellationToken,
    reading: watch::Sender<Reading>,
    /// The clock of the call that made this one.
    parent: Option<Arc<Clock>>,
}

#[derive(Clone, Copy)]
struct Reading {
    /// Up to `since`.
    counted: Duration,
    since: Instant,
    pauses: usize,
}

impl Reading {
    fn elapsed(&self) -> Duration {
        if self.pauses > 0 { self.counted } else { self.counted + self.since.elapsed() }
    }
}

impl Clock {
    pub(crate) fn start(limit: Duration, parent: Option<Arc<Self>>) -> Self {
        let reading = Reading { counted: Duration::ZERO, since: Instant::now(), pauses: 0 };
        Self { limit, stop: CancellationToken::new(), reading: watch::Sender::new(reading), parent }
    }

    /// Long host calls check this, since nothing else can interrupt them.
    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// A signal for a part of the call, which also fires when the whole call is over.
    pub(crate) fn child_stop(&self) -> CancellationToken {
        self.stop.child_token()
    }

    /// Runs `wait` without counting its time, here or for the calls above.
    pub(crate) async fn paused<T>(&self, wait: impl Future<Output = T>) -> T {
        self.count_pauses(|pauses| pauses + 1);
        let _resume = Resume(self);
        wait.await
    }

    pub(crate) async fn expired(&self) {
        let mut changes = self.reading.subscribe();
        loop {
            let Reading { counted, since, pauses } = *changes.borrow_and_update();
            let deadline = since + self.limit.saturating_sub(counted);
            tokio::select! {
                () = tokio::time::sleep_until(deadline), if pauses == 0 => return,
                _ = changes.changed() => {}
            }
        }
    }

    fn count_pauses(&self, change: fn(usize) -> usize) {
        for clock in std::iter::successors(Some(self), |clock| clock.parent.as_deref()) {
            clock.reading.send_modify(|reading| {
                let pauses = change(reading.pauses);
                *reading = Reading { counted: reading.elapsed(), since: Instant::now(), pauses };
            });
        }
    }
}

/// Restarts the clock even if the guest drops the request that paused it.
struct Resume<'a>(&'a Clock);

impl Drop for Resume<'_> {
    fn drop(&mut self) {
        self.0.count_pauses(|pauses| pauses - 1);
    }
}

/// A guest's monotonic clock is its call's, so that its own timeouts also wait for the user.
pub(crate) struct GuestClock(pub(crate) Arc<Clock>);

impl HostMonotonicClock for GuestClock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.0.reading.borrow().elapsed().as_nanos().try_into().unwrap_or(u64::MAX)
    }
}
