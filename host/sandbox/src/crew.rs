//! `mortise:plugin/crew`: several instances of one tool, which share out the parts of a call.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use wasmtime::{Error, Result, bail, ensure, format_err};

use crate::bindings::crew::{self, Advice};
use crate::guest::Guest;
use crate::limits::MemoryBudget;
use crate::supervisor::Stopper;

/// They share one memory limit, and past this a search waits for the kernel's locks.
const MAX_INSTANCES: usize = 8;

const MAX_PARTS: usize = 8192;

/// Work that is over sooner would be done before a helper was ready.
const TIME_ALONE: Duration = Duration::from_micros(100);

static INSTANCES: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MAX_INSTANCES)
});

/// Starts another instance as this member, and calls [`Member::leave`] when its `execute` ends.
pub(crate) type StartHelper = Box<dyn Fn(Member) -> Stopper + Send + Sync>;

struct Crew {
    board: Mutex<Board>,
    changed: Notify,
    /// Whether a core is idle. Kept beside the board, since it is asked for each file.
    has_room: AtomicBool,
    running_helpers: AtomicUsize,
    start_helper: StartHelper,
}

#[derive(Default)]
struct Board {
    /// In the order of their outcomes.
    parts: Vec<Part>,
    helpers: Vec<Stopper>,
    /// What became of a helper that cannot finish its part.
    failure: Option<Error>,
    is_over: bool,
}

struct Part {
    ticket: Ticket,
    state: State,
    /// For the bytes in `state`, which the host holds outside any instance.
    _memory: Option<MemoryBudget>,
}

enum State {
    Waiting(Vec<u8>),
    Taken,
    Finished(Vec<u8>),
}

/// Names a part, and says whether it has been dropped.
type Ticket = Arc<AtomicBool>;

/// One instance's place in the crew.
pub(crate) struct Member {
    crew: Arc<Crew>,
    held: Option<Ticket>,
    is_helper: bool,
    first_advised: Option<Instant>,
}

impl Member {
    /// The call's own instance, which holds the whole.
    pub(crate) fn first(start_helper: StartHelper) -> Self {
        let ticket = Ticket::default();
        let whole = Part { ticket: Arc::clone(&ticket), state: State::Taken, _memory: None };
        let crew = Arc::new(Crew {
            board: Mutex::new(Board { parts: vec![whole], ..Board::default() }),
            changed: Notify::new(),
            has_room: true.into(),
            running_helpers: 0.into(),
            start_helper,
        });
        Self { crew, held: Some(ticket), is_helper: false, first_advised: None }
    }

    /// Stops the helpers and waits for them, so that none acts after the call has ended.
    pub(crate) async fn dismiss_helpers(self) {
        let crew = Arc::clone(&self.crew);
        drop(self);
        crew.until(|_| (crew.running_helpers.load(Relaxed) == 0).then_some(())).await;
    }

    /// Ends a helper, whose `execute` has returned or trapped.
    pub(crate) fn leave(self, ended: Result<()>) {
        if let Err(error) = ended {
            self.crew.change(|board| _ = board.failure.get_or_insert(error));
        }
    }

    fn advise(&mut self) -> Advice {
        let Some(is_dropped) = &self.held else { return Advice::GoOn };
        if is_dropped.load(Relaxed) {
            return Advice::Stop;
        }
        let should_share = self.crew.has_room.load(Relaxed)
            && self.first_advised.get_or_insert_with(Instant::now).elapsed() > TIME_ALONE
            && *INSTANCES > 1;
        if should_share { Advice::Share } else { Advice::GoOn }
    }

    fn share(&self, part: Vec<u8>, memory: MemoryBudget) -> Result<()> {
        let Some(held) = &self.held else { bail!("it shared a part while it held none") };
        self.crew.change(|board| {
            ensure!(board.parts.len() < MAX_PARTS, "it shared more than {MAX_PARTS} parts");
            let Some(place) = board.place_of(held) else { return Ok(()) };
            let state = State::Waiting(part);
            let part = Part { ticket: Ticket::default(), state, _memory: Some(memory) };
            board.parts.insert(place + 1, part);
            if 1 + board.helpers.len() < board.unfinished().min(*INSTANCES) && !board.is_over {
                board.helpers.push((self.crew.start_helper)(self.helper()));
            }
            Ok(())
        })
    }

    fn helper(&self) -> Self {
        self.crew.running_helpers.fetch_add(1, Relaxed);
        Self { crew: Arc::clone(&self.crew), held: None, is_helper: true, first_advised: None }
    }

    fn finish(&mut self, outcome: Vec<u8>, memory: MemoryBudget, is_last: bool) -> Result<()> {
        let Some(ticket) = self.held.take() else { bail!("it finished a part while it held none") };
        self.crew.change(|board| {
            let Some(place) = board.place_of(&ticket) else { return };
            let state = State::Finished(outcome);
            board.parts[place] = Part { ticket, state, _memory: Some(memory) };
            if is_last {
                board.parts.drain(place + 1..).for_each(|later| later.ticket.store(true, Relaxed));
            }
        });
        Ok(())
    }

    async fn take(&mut self) -> Result<Option<Vec<u8>>> {
        ensure!(self.held.is_none(), "it took a part before it had finished its last");
        let next = self.crew.until(|board| {
            if let Some(failure) = board.failure.take_if(|_| !self.is_helper) {
                return Some(Err(failure));
            }
            let waiting = board.parts.iter_mut().find_map(Part::take);
            (waiting.is_some() || board.unfinished() == 0).then_some(Ok(waiting))
        });
        let (ticket, part) = next.await?.unzip();
        self.held = ticket;
        Ok(part)
    }

    fn outcomes(&self) -> Vec<Vec<u8>> {
        self.crew.change(|board| {
            if self.is_helper || board.unfinished() > 0 {
                return Vec::new();
            }
            let outcome = |part: Part| match part.state {
                State::Finished(outcome) => Some(outcome),
                State::Waiting(_) | State::Taken => None,
            };
            board.parts.drain(..).filter_map(outcome).collect()
        })
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let dismissed = self.crew.change(|board| {
            if !self.is_helper {
                board.is_over = true;
                return std::mem::take(&mut board.helpers);
            }
            if self.held.as_ref().is_some_and(|held| board.place_of(held).is_some()) {
                let unfinished =
                    || format_err!("a helper returned before it had finished its part");
                board.failure.get_or_insert_with(unfinished);
            }
            self.crew.running_helpers.fetch_sub(1, Relaxed);
            Vec::new()
        });
        drop(dismissed);
    }
}

impl Crew {
    fn change<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        let mut board = self.board.lock();
        let changed = change(&mut board);
        // Sharing is no longer advised well before it would trap.
        let has_room =
            !board.is_over && board.parts.len() < MAX_PARTS / 2 && board.unfinished() < *INSTANCES;
        self.has_room.store(has_room, Relaxed);
        drop(board);
        self.changed.notify_waiters();
        changed
    }

    async fn until<T>(&self, mut look: impl FnMut(&mut Board) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(seen) = look(&mut self.board.lock()) {
                return seen;
            }
            changed.await;
        }
    }
}

impl Board {
    fn place_of(&self, ticket: &Ticket) -> Option<usize> {
        self.parts.iter().position(|part| Arc::ptr_eq(&part.ticket, ticket))
    }

    fn unfinished(&self) -> usize {
        self.parts.iter().filter(|part| !matches!(part.state, State::Finished(_))).count()
    }
}

impl Part {
    fn take(&mut self) -> Option<(Ticket, Vec<u8>)> {
        let State::Waiting(bytes) = &mut self.state else { return None };
        let bytes = std::mem::take(bytes);
        self.state = State::Taken;
        Some((Arc::clone(&self.ticket), bytes))
    }
}

impl Guest {
    fn member(&mut self) -> Result<&mut Member> {
        self.crew.as_mut().ok_or_else(|| format_err!("only a tool's call has a crew"))
    }
}

impl crew::Host for Guest {
    fn is_helper(&mut self) -> bool {
        self.crew.as_ref().is_some_and(|member| member.is_helper)
    }

    fn advise(&mut self) -> Advice {
        self.crew.as_mut().map_or(Advice::GoOn, Member::advise)
    }

    fn share(&mut self, part: Vec<u8>) -> Result<()> {
        let memory = MemoryBudget::holding(&self.gate.usage, part.len())?;
        self.member()?.share(part, memory)
    }

    fn finish(&mut self, outcome: Vec<u8>, is_last: bool) -> Result<()> {
        let memory = MemoryBudget::holding(&self.gate.usage, outcome.len())?;
        self.member()?.finish(outcome, memory, is_last)
    }

    async fn take(&mut self) -> Result<Option<Vec<u8>>> {
        self.member()?.take().await
    }

    fn outcomes(&mut self) -> Vec<Vec<u8>> {
        self.crew.as_ref().map(Member::outcomes).unwrap_or_default()
    }
}
