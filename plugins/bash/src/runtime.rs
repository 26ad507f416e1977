//! Runs the stages of a pipeline in turns on one thread.
//!
//! There are no wakers. A task that cannot go on says what it waits for, and every task is polled
//! again when any of those is ready.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use mortise_sdk::jobs::has_leftovers;
use mortise_sdk::process::{self, Channel, Child};

pub type Task<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// Commands, reads and writes between two looks at the clock and at the other tasks.
const STEPS_PER_TURN: u32 = 256;

/// Bytes or comparisons between two looks at the clock: some milliseconds of work.
const WORK_PER_LOOK: usize = 1 << 20;

/// Each takes one of the call's 512 handles.
const MAX_ENDED_KEPT: usize = 200;

/// Weak, because a pipe must close as soon as its last user is gone.
#[derive(Default)]
struct Awaited {
    readable: Vec<Weak<Channel>>,
    writable: Vec<Weak<Channel>>,
    children: Vec<Weak<Child>>,
    moments: Vec<Instant>,
}

thread_local! {
    static AWAITED: RefCell<Awaited> = RefCell::default();
    /// The latest programs to leave something running, which can be killed for as long as they are held.
    static ENDED: RefCell<VecDeque<Rc<Child>>> = RefCell::default();
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static STEPS: Cell<u32> = const { Cell::new(0) };
    static WORK: Cell<usize> = const { Cell::new(0) };
    /// Some work has been cut short, so nothing that follows from it can be trusted.
    static IS_LATE: Cell<bool> = const { Cell::new(false) };
}

/// `None` if the time ran out. Dropping the task kills the programs that it was waiting for.
pub fn run<T>(limit: Duration, task: impl Future<Output = T>) -> Option<T> {
    fn alive<T>(all: &[Weak<T>]) -> Vec<Rc<T>> {
        all.iter().filter_map(Weak::upgrade).collect()
    }
    fn borrow<T>(all: &[Rc<T>]) -> Vec<&T> {
        all.iter().map(Rc::as_ref).collect()
    }

    let deadline = Instant::now() + limit;
    DEADLINE.set(Some(deadline));
    IS_LATE.set(false);
    let mut task = pin!(task);
    loop {
        if let Poll::Ready(value) = task.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            && !IS_LATE.get()
        {
            return Some(value);
        }
        let (awaited, now) = (AWAITED.take(), Instant::now());
        if now >= deadline {
            ENDED.take().iter().for_each(|child| child.kill());
            return None;
        }
        let pause = awaited.moments.into_iter().fold(deadline, Instant::min) - now;
        if !pause.is_zero() {
            process::wait(
                &borrow(&alive(&awaited.readable)),
                &borrow(&alive(&awaited.writable)),
                &borrow(&alive(&awaited.children)),
                pause.as_micros().div_ceil(1000) as u32,
            );
        }
    }
}

/// The programs that have left something running, oldest first. Dropping them lets that be.
pub fn take_ended() -> Vec<Rc<Child>> {
    ENDED.take().into_iter().rev().collect()
}

/// For long work that never waits. If true it may give up with any result, because no task gets
/// past its next [`step`] or [`stop_if_late`].
pub fn is_out_of_time() -> bool {
    IS_LATE.set(DEADLINE.get().is_some_and(|deadline| Instant::now() >= deadline));
    IS_LATE.get()
}

/// The same, but looks at the clock only once enough `work` has added up.
pub fn runs_out(work: usize) -> bool {
    WORK.set(WORK.get().saturating_add(work));
    if WORK.get() < WORK_PER_LOOK {
        return IS_LATE.get();
    }
    WORK.set(0);
    is_out_of_time()
}

/// Goes between work that may have given up and whatever acts on its result.
pub fn stop_if_late() -> impl Future<Output = ()> {
    poll_fn(|_| if IS_LATE.get() { Poll::Pending } else { Poll::Ready(()) })
}

async fn park(register: impl FnOnce(&mut Awaited)) {
    AWAITED.with_borrow_mut(register);
    let mut parked = false;
    poll_fn(|_| if std::mem::replace(&mut parked, true) { Poll::Ready(()) } else { Poll::Pending })
        .await;
}

pub async fn readable(channel: &Rc<Channel>) {
    park(|awaited| awaited.readable.push(Rc::downgrade(channel))).await;
}

/// Has every task polled again when `channel` is readable, for a task that does its own polling.
pub fn watch(channel: &Rc<Channel>) {
    AWAITED.with_borrow_mut(|awaited| awaited.readable.push(Rc::downgrade(channel)));
}

/// For a channel that carries nothing but its end.
pub async fn end_of(channel: &Rc<Channel>) {
    while channel.read(1) == Ok(None) {
        readable(channel).await;
    }
}

/// Waits for something that another task does, which then calls [`poll_again`].
pub async fn others() {
    park(|_| {}).await;
}

pub fn poll_again() {
    AWAITED.with_borrow_mut(|awaited| awaited.moments.push(Instant::now()));
}

pub async fn writable(channel: &Rc<Channel>) {
    park(|awaited| awaited.writable.push(Rc::downgrade(channel))).await;
}

pub async fn exit_of(child: Child) -> u8 {
    let child = Rc::new(child);
    loop {
        match child.status() {
            Some(status) if !has_leftovers(&child) => return status,
            Some(status) => {
                ENDED.with_borrow_mut(|ended| {
                    ended.truncate(MAX_ENDED_KEPT - 1);
                    ended.push_front(child);
                });
                return status;
            }
            None => park(|awaited| awaited.children.push(Rc::downgrade(&child))).await,
        }
    }
}

pub async fn sleep(duration: Duration) {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        park(|awaited| awaited.moments.push(end)).await;
    }
}

/// Counts one step of work. Now and then it lets the other tasks and the timeout have their turn.
pub async fn step() {
    STEPS.set((STEPS.get() + 1) % STEPS_PER_TURN);
    if STEPS.get() == 0 || IS_LATE.get() {
        park(|awaited| awaited.moments.push(Instant::now())).await;
    }
}

/// Runs `helper` for as long as `main` takes.
pub async fn alongside<T>(main: impl Future<Output = T>, helper: impl Future<Output = ()>) -> T {
    let (mut main, mut helper, mut helping) = (pin!(main), pin!(helper), true);
    poll_fn(|context| {
        let polled = main.as_mut().poll(context);
        helping = helping && polled.is_pending() && helper.as_mut().poll(context).is_pending();
        polled
    })
    .await
}

/// Runs `main`, and gives it up if `interruption` ends first.
pub async fn unless<T>(
    interruption: impl Future<Output = ()>,
    main: impl Future<Output = T>,
) -> Option<T> {
    let mut interruption = pin!(interruption);
    let mut main = pin!(main);
    poll_fn(|context| match interruption.as_mut().poll(context) {
        Poll::Ready(()) => Poll::Ready(None),
        Poll::Pending => main.as_mut().poll(context).map(Some),
    })
    .await
}

/// Runs all to their ends, or until one fails.
pub async fn together<T, E>(tasks: Vec<Task<'_, Result<T, E>>>) -> Result<Vec<T>, E> {
    let mut slots: Vec<_> = tasks.into_iter().map(|task| (Some(task), None)).collect();
    poll_fn(|context| {
        for (slot, value) in &mut slots {
            if let Some(Poll::Ready(ended)) = slot.as_mut().map(|task| task.as_mut().poll(context))
            {
                (*slot, *value) = (None, Some(ended?));
            }
        }
        if slots.iter().any(|(task, _)| task.is_some()) {
            return Poll::Pending;
        }
        Poll::Ready(Ok(slots.drain(..).filter_map(|(_, value)| value).collect()))
    })
    .await
}
