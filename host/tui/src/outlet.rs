//! Standard output and standard error, which nobody waits for.
//!
//! The main thread keeps the clocks, the jail's proxy and the signals, and a tool's thread keeps the
//! tool's own timeout, so neither may wait for a reader. What cannot be written at once is queued, in
//! order, for a thread of the stream's own. The queue stays bounded because each producer either waits
//! for room where that is harmless, or is left out.

use std::io;
use std::os::fd::AsFd;
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;
use rustix::io::Errno;
use tokio::sync::{Notify, SetOnce};

/// With more than this unread, the log is left out, so that it never holds up a turn.
const LOG_BACKLOG: usize = 256 << 10;
/// With more than this unread, the agent starts no further turn.
const TURN_BACKLOG: usize = 1 << 20;
/// With more than this unread, live output and remarks are left out.
const OPTIONAL_BACKLOG: usize = 8 << 20;
/// The backlog is counted down after each write of this size.
const WRITE_BYTES: usize = 64 << 10;
/// How long a reader has for the rest, once the user has asked Mortise to stop.
const GRACE_TIME: Duration = Duration::from_secs(2);
/// A terminal that is being read takes far less.
const BRIEF_TIME: Duration = Duration::from_millis(300);

static STDOUT: Outlet = Outlet::new(|| Box::new(io::stdout()));
static STDERR: Outlet = Outlet::new(|| Box::new(io::stderr()));
static IS_HURRIED: SetOnce<()> = SetOnce::const_new();

pub fn stdout() -> &'static Outlet {
    &STDOUT
}

/// Where both streams go to one place, they share a queue, which keeps them in order.
pub fn stderr() -> &'static Outlet {
    static IS_SHARED: LazyLock<bool> = LazyLock::new(|| {
        let identity = |outlet: &Outlet| fstat((outlet.stream)()).map(|it| (it.st_dev, it.st_ino));
        identity(&STDOUT) == identity(&STDERR)
    });
    if *IS_SHARED { &STDOUT } else { &STDERR }
}

/// Says that the user has asked Mortise to stop, so [`Outlet::flush`] will not wait for long.
pub fn hurry() {
    _ = IS_HURRIED.set(());
}

pub struct Outlet {
    stream: fn() -> Box<dyn AsFd>,
    queue: Mutex<Queue>,
    writer: Once,
    has_work: Condvar,
    has_written: Notify,
    failure: SetOnce<Errno>,
}

struct Queue {
    bytes: Vec<u8>,
    /// Those bytes, and the ones that the writer has taken and not yet written.
    backlog: usize,
    /// How many of the latest bytes are only the log's.
    log_bytes: usize,
}

impl Outlet {
    const fn new(stream: fn() -> Box<dyn AsFd>) -> Self {
        Self {
            stream,
            queue: Mutex::new(Queue { bytes: Vec::new(), backlog: 0, log_bytes: 0 }),
            writer: Once::new(),
            has_work: Condvar::new(),
            has_written: Notify::const_new(),
            failure: SetOnce::const_new(),
        }
    }

    /// Never waits. After a failure, nothing more is written.
    pub fn write(&'static self, text: &str) {
        self.send(text, false);
    }

    /// Like [`Self::write`], unless the reader is behind. Says whether the text was taken.
    pub fn write_log(&'static self, text: &str) -> bool {
        let has_room = self.queue.lock().backlog <= LOG_BACKLOG;
        if has_room {
            self.send(text, true);
        }
        has_room
    }

    fn send(&'static self, text: &str, is_log: bool) {
        if text.is_empty() || self.failure.initialized() {
            return;
        }
        let mut queue = self.queue.lock();
        let written = if queue.backlog == 0 { self.write_at_once(text.as_bytes()) } else { 0 };
        let rest = &text.as_bytes()[written..];
        if !rest.is_empty() {
            queue.bytes.extend(rest);
            queue.backlog += rest.len();
            queue.log_bytes = if is_log { queue.log_bytes + rest.len() } else { 0 };
            drop(queue);
            self.writer.call_once(|| _ = std::thread::spawn(|| self.run_writer()));
            self.has_work.notify_one();
        }
    }

    /// How much the kernel took without waiting, which for a pipe or socket with room is all of it.
    /// That spares waking the writer, who meets any error again.
    #[cfg(target_os = "linux")]
    fn write_at_once(&self, bytes: &[u8]) -> usize {
        use rustix::io::{ReadWriteFlags, pwritev2};
        const CURRENT_OFFSET: u64 = u64::MAX;
        let bytes = [io::IoSlice::new(bytes)];
        pwritev2((self.stream)(), &bytes, CURRENT_OFFSET, ReadWriteFlags::NOWAIT).unwrap_or(0)
    }

    #[cfg(not(target_os = "linux"))]
    fn write_at_once(&self, _: &[u8]) -> usize {
        0
    }

    /// Fails once a write has.
    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |&error| Err(error.into()))
    }

    /// Returns once a write has failed.
    pub async fn failed(&self) {
        self.failure.wait().await;
    }

    pub fn is_flushed(&self) -> bool {
        self.queue.lock().backlog == 0
    }

    /// Whether the reader is so far behind that what it can do without should be left out.
    pub fn is_swamped(&self) -> bool {
        self.queue.lock().backlog > OPTIONAL_BACKLOG
    }

    /// Returns once the reader is near enough for another turn.
    pub async fn caught_up(&self) {
        self.backlog_within(TURN_BACKLOG).await;
    }

    /// Returns once a program has read enough to have another of its commands taken up.
    pub async fn room_to_respond(&self) {
        // Above what live output can fill, so that a noisy tool can still be aborted.
        self.backlog_within(16 << 20).await;
    }

    pub async fn backlog_within(&self, bytes: usize) {
        self.until(|queue| queue.backlog <= bytes).await;
    }

    async fn until(&self, is_done: impl Fn(&Queue) -> bool) {
        loop {
            let written = self.has_written.notified();
            if is_done(&self.queue.lock()) {
                return;
            }
            written.await;
        }
    }

    /// Returns once all is written, or soon after [`hurry`] or after all but the log is written.
    pub async fn flush(&self) -> io::Result<()> {
        let out_of_time = async {
            tokio::select! {
                _ = IS_HURRIED.wait() => {}
                () = self.until(|queue| queue.backlog <= queue.log_bytes) => {}
            }
            tokio::time::sleep(GRACE_TIME).await;
        };
        tokio::select! {
            biased;
            () = self.backlog_within(0) => {}
            () = out_of_time => {}
        }
        self.check()
    }

    /// Blocks, for a moment at most: for when something else is about to write to the terminal.
    pub fn flush_briefly(&self) {
        let start = Instant::now();
        while !self.is_flushed() && start.elapsed() < BRIEF_TIME {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn run_writer(&self) {
        loop {
            let mut queue = self.queue.lock();
            self.has_work.wait_while(&mut queue, |queue| queue.bytes.is_empty());
            let bytes = std::mem::take(&mut queue.bytes);
            drop(queue);
            for part in bytes.chunks(WRITE_BYTES) {
                if !self.failure.initialized()
                    && let Err(error) = self.write_all(part)
                {
                    _ = self.failure.set(error);
                }
                self.queue.lock().backlog -= part.len();
                self.has_written.notify_waiters();
            }
        }
    }

    fn write_all(&self, mut bytes: &[u8]) -> Result<(), Errno> {
        let stream = (self.stream)();
        while !bytes.is_empty() {
            match rustix::io::write(&stream, bytes) {
                Ok(written) => bytes = &bytes[written..],
                // Whoever shares the stream may have made it non-blocking.
                Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
                Err(Errno::INTR) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
