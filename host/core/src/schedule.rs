//! Which calls run at once, and which wait.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// For a model's reply, and for the calls that one tool makes. Each running call has a thread.
const IN_ORDER_AT_ONCE: usize = 8;

/// Hands out turns, first come first served. Clones share one queue.
#[derive(Clone)]
pub struct Scheduler(Arc<Mutex<Queue>>);

struct Queue {
    /// Nothing passes a sequential call, or runs beside it.
    keeps_order: bool,
    max_running: usize,
    is_paused: bool,
    running: usize,
    is_sequential_running: bool,
    waiting: VecDeque<Waiter>,
}

struct Waiter {
    is_sequential: bool,
    sender: oneshot::Sender<Turn>,
}

/// The right to run, for as long as it is held.
pub struct Turn {
    scheduler: Scheduler,
    is_sequential: bool,
}

impl Scheduler {
    /// For calls that may depend on those before them: neighbours run side by side, and a
    /// sequential call runs alone, in its place.
    pub fn in_order() -> Self {
        Self::new(true, IN_ORDER_AT_ONCE)
    }

    /// For clients that know nothing of each other: sequential calls take turns, and the rest run
    /// beside them.
    pub fn independent(max_running: NonZero<u16>) -> Self {
        Self::new(false, max_running.get().into())
    }

    fn new(keeps_order: bool, max_running: usize) -> Self {
        Self(Arc::new(Mutex::new(Queue {
            keeps_order,
            max_running,
            is_paused: false,
            running: 0,
            is_sequential_running: false,
            waiting: VecDeque::new(),
        })))
    }

    /// Joins the queue now, and not when the future is first polled. Dropping it leaves the queue.
    pub fn turn(&self, is_sequential: bool) -> impl Future<Output = Turn> + Send + use<> {
        let (sender, receiver) = oneshot::channel();
        self.change(|queue| queue.waiting.push_back(Waiter { is_sequential, sender }));
        let place = Place { receiver, scheduler: self.clone() };
        place.reached()
    }

    /// While it is paused, running calls go on and no other starts.
    pub fn set_paused(&self, is_paused: bool) {
        self.change(|queue| queue.is_paused = is_paused);
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.0.lock();
        change(&mut queue);
        let admitted: Vec<_> = std::iter::from_fn(|| queue.admit()).collect();
        // A turn that nobody takes is dropped, which locks the queue again.
        drop(queue);
        for Waiter { is_sequential, sender } in admitted {
            drop(sender.send(Turn { scheduler: self.clone(), is_sequential }));
        }
    }
}

impl Queue {
    fn admit(&mut self) -> Option<Waiter> {
        while self.waiting.pop_front_if(|waiter| waiter.sender.is_closed()).is_some() {}
        if self.is_paused || self.running >= self.max_running {
            return None;
        }
        let next = match (self.keeps_order, self.is_sequential_running) {
            (true, true) => return None,
            (true, false) if self.running > 0 && self.waiting.front()?.is_sequential => {
                return None;
            }
            (false, true) => self.waiting.iter().position(|waiter| !waiter.is_sequential)?,
            (_, false) => 0,
        };
        let waiter = self.waiting.remove(next)?;
        self.running += 1;
        self.is_sequential_running |= waiter.is_sequential;
        Some(waiter)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.scheduler.change(|queue| {
            queue.running -= 1;
            queue.is_sequential_running &= !self.is_sequential;
        });
    }
}

/// A place in the queue. Giving it up can let those behind it start.
struct Place {
    receiver: oneshot::Receiver<Turn>,
    scheduler: Scheduler,
}

impl Place {
    async fn reached(mut self) -> Turn {
        (&mut self.receiver).await.expect("the queue keeps each waiter until its turn")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.receiver.close();
        self.scheduler.change(|_| {});
    }
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    type Waiting = Pin<Box<dyn Future<Output = Turn>>>;

    enum Call {
        Waiting(Waiting),
        Running(#[expect(dead_code)] Turn),
        Ended,
    }

    /// `kinds` has an S for each sequential call. Ends the calls in the order of `endings`, and
    /// gives those that are running at the start and after each.
    fn running(scheduler: &Scheduler, kinds: &str, endings: &[usize]) -> Vec<Vec<usize>> {
        let join = |kind| Call::Waiting(Box::pin(scheduler.turn(kind == 'S')));
        let mut calls: Vec<_> = kinds.chars().map(join).collect();
        let steps = [None].into_iter().chain(endings.iter().map(Some)).map(|ending| {
            if let Some(&place) = ending {
                calls[place] = Call::Ended;
            }
            for call in calls.iter_mut().rev() {
                if let Call::Waiting(turn) = call
                    && let Poll::Ready(turn) =
                        turn.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    *call = Call::Running(turn);
                }
            }
            (0..calls.len()).filter(|&place| matches!(calls[place], Call::Running(_))).collect()
        });
        steps.collect()
    }

    #[test]
    fn in_order_a_sequential_call_runs_alone_in_its_place() {
        let steps = running(&Scheduler::in_order(), "--S--", &[1, 0, 2]);
        assert_eq!(steps, [vec![0, 1], vec![0], vec![2], vec![3, 4]]);
    }

    #[test]
    fn a_call_that_gives_up_its_place_holds_nobody_back() {
        assert_eq!(running(&Scheduler::in_order(), "-S-", &[1]), [vec![0], vec![0, 2]]);
    }

    #[test]
    fn independent_calls_pass_a_sequential_one_that_waits() {
        let scheduler = Scheduler::independent(NonZero::new(2).unwrap());
        let steps = running(&scheduler, "SS--", &[2, 0]);
        assert_eq!(steps, [vec![0, 2], vec![0, 3], vec![1, 3]]);
    }
}
