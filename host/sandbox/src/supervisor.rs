//! Gives a guest a thread of its own, and ends it on time whatever it is doing.
//!
//! A guest can be running its own code, waiting in a host call, or stuck in a system call. An epoch
//! interrupts the first and cancellation the second. The third is left behind, and is stopped when
//! it returns.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::clock::Clock;

#[derive(Debug)]
pub(crate) enum Ended {
    TimedOut,
    HostPanicked,
}

/// Runs `work` on `store` until it ends, the clock runs out, or this future is dropped.
pub(crate) async fn supervise<D: Send + 'static, T: Send + 'static>(
    store: Store<D>,
    clock: &Clock,
    work: impl AsyncFnOnce(&mut Store<D>) -> T + Send + 'static,
) -> Result<T, Ended> {
    let (sender, receiver) = oneshot::channel();
    let _stopper = launch(store, clock.stop.clone(), work, |outcome| _ = sender.send(outcome));
    tokio::select! {
        biased;
        outcome = receiver => outcome.ok().flatten().ok_or(Ended::HostPanicked),
        () = clock.expired() => Err(Ended::TimedOut),
    }
}

/// Starts `work` on a thread of its own. `done` gets its outcome, or `None` if it was stopped.
pub(crate) fn launch<D: Send + 'static, T>(
    mut store: Store<D>,
    stop: CancellationToken,
    work: impl AsyncFnOnce(&mut Store<D>) -> T + Send + 'static,
    done: impl FnOnce(Option<T>) + Send + 'static,
) -> Stopper {
    // The epoch moves only when some guest has to stop, so an idle host has no ticker.
    let watched = stop.clone();
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |_| {
        Ok(if watched.is_cancelled() {
            UpdateDeadline::Interrupt
        } else {
            UpdateDeadline::Continue(1)
        })
    });

    let (running, runtime) = (Arc::new(()), Handle::current());
    let stopper = Stopper {
        stop: stop.clone(),
        engine: store.engine().clone(),
        running: Arc::downgrade(&running),
    };
    tokio::task::spawn_blocking(move || {
        let outcome = runtime.block_on(stop.run_until_cancelled(work(&mut store)));
        drop(running);
        // The outcome goes first, so that nobody waits for memory to be unmapped.
        done(outcome);
        drop(store);
    });
    stopper
}

/// Stops its guest when dropped.
pub(crate) struct Stopper {
    stop: CancellationToken,
    engine: Engine,
    running: Weak<()>,
}

impl Drop for Stopper {
    fn drop(&mut self) {
        self.stop.cancel();
        if self.running.strong_count() == 0 {
            return;
        }
        // One step is not enough: it can fall between a guest's check and its next deadline.
        let (engine, running) = (self.engine.clone(), self.running.clone());
        std::thread::spawn(move || {
            while running.strong_count() > 0 {
                engine.increment_epoch();
                std::thread::sleep(Duration::from_millis(10));
            }
        });
    }
}
