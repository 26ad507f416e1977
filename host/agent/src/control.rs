//! What the user can do to a run while it goes on.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use mortise_core::{Event, Message, Observer};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Control {
    shared: Arc<Mutex<Shared>>,
    observer: Observer,
    /// Ends the wait before a retry.
    pub(crate) give_up: Arc<Notify>,
}

/// The settings that can change in the middle of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switches {
    pub steering: QueueMode,
    pub follow_ups: QueueMode,
    /// Compact at the threshold and on overflow.
    pub compacts: bool,
    /// Send a request again after a failure that may pass.
    pub retries: bool,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            steering: QueueMode::All,
            follow_ups: QueueMode::OneAtATime,
            compacts: true,
            retries: true,
        }
    }
}

/// How many of a queue's messages enter together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueMode {
    All,
    OneAtATime,
}

impl QueueMode {
    fn take(self, queue: &mut Vec<Message>) -> Vec<Message> {
        let count = if self == Self::All { queue.len() } else { queue.len().min(1) };
        queue.drain(..count).collect()
    }
}

#[derive(Default)]
struct Shared {
    switches: Switches,
    steering: Vec<Message>,
    follow_ups: Vec<Message>,
    abort: CancellationToken,
    pace: Option<Pace>,
}

type Pace = Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

impl Control {
    pub fn new(observer: Observer) -> Self {
        Self { shared: Arc::default(), observer, give_up: Arc::default() }
    }

    /// The message enters once the current batch of calls is done.
    pub fn steer(&self, message: Message) {
        self.change(|queues| queues.steering.push(message));
    }

    /// The message enters when the agent would otherwise stop.
    pub fn follow_up(&self, message: Message) {
        self.change(|queues| queues.follow_ups.push(message));
    }

    /// Takes back what has not entered yet: steering, then follow-ups.
    pub fn take_queued(&self) -> Vec<Message> {
        self.change(|queues| queues.steering.drain(..).chain(queues.follow_ups.drain(..)).collect())
    }

    /// Stops the run in progress, if there is one. Queued messages stay queued.
    pub fn abort(&self) {
        self.shared.lock().abort.cancel();
    }

    /// If a request is waiting to be sent again, it fails now instead.
    pub fn abort_retry(&self) {
        self.give_up.notify_waiters();
    }

    pub fn switches(&self) -> Switches {
        self.shared.lock().switches
    }

    pub fn set_switches(&self, switches: Switches) {
        self.shared.lock().switches = switches;
    }

    /// Gives the token that [`Self::abort`] cancels from now on.
    pub fn begin(&self) -> CancellationToken {
        let token = CancellationToken::new();
        self.shared.lock().abort = token.clone();
        token
    }

    /// Before each request to the model, waits for what `ready` gives.
    pub fn set_pace<F>(&self, ready: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.shared.lock().pace = Some(Arc::new(move || ready().boxed()));
    }

    pub(crate) async fn keep_pace(&self) {
        let pace = self.shared.lock().pace.clone();
        if let Some(ready) = pace {
            ready().await;
        }
    }

    /// How many messages are queued.
    pub fn waiting(&self) -> usize {
        self.shared.lock().len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.waiting() == 0
    }

    pub(crate) fn take_steering(&self) -> Vec<Message> {
        self.change(|queues| queues.switches.steering.take(&mut queues.steering))
    }

    /// Follow-ups wait for steering.
    pub(crate) fn take_follow_ups(&self) -> Vec<Message> {
        self.change(|Shared { switches, steering, follow_ups, .. }| {
            if steering.is_empty() { switches.follow_ups.take(follow_ups) } else { Vec::new() }
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> T {
        let mut queues = self.shared.lock();
        let before = queues.len();
        let result = change(&mut queues);
        if queues.len() != before {
            let (steering, follow_ups) = (queues.steering.clone(), queues.follow_ups.clone());
            // The observer may well call back.
            drop(queues);
            (self.observer)(Event::QueueUpdate { steering: &steering, follow_ups: &follow_ups });
        }
        result
    }
}

impl Shared {
    fn len(&self) -> usize {
        self.steering.len() + self.follow_ups.len()
    }
}
