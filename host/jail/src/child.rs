//! A running program, as a socket to whoever watches over it.
//!
//! The watcher sends two bytes: the exit status, and whether the program left anything running. When
//! that has ended too, it sends the last exit status if it knows it, and closes the socket. A byte
//! sent to it ends the program and all that the program started.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use mortise_log::OrLog;

use crate::Notice;

/// Between TERM and KILL: long enough for git to remove its lock files.
pub(crate) const GRACE: Duration = Duration::from_millis(300);

const KILLED: u8 = 128 + 9;

/// Readable from the program's exit until its status has been taken. Dropping it before the exit
/// kills the program; dropping it afterwards leaves what the program started running until the host
/// exits.
#[derive(Debug)]
pub struct Child {
    watcher: UnixStream,
    status: Option<u8>,
    has_leftovers: bool,
    notice: Option<Notice>,
}

impl Child {
    pub(crate) fn new(watcher: UnixStream, notice: Option<Notice>) -> std::io::Result<Self> {
        watcher.set_nonblocking(true)?;
        Ok(Self { watcher, status: None, has_leftovers: false, notice })
    }

    /// What whoever reads this program's output must know in order to trust it.
    pub fn notice(&self) -> Option<&Notice> {
        self.notice.as_ref()
    }

    /// The exit status once the program has ended, with 128 + N for signal N.
    pub fn status(&mut self) -> Option<u8> {
        if self.status.is_none() {
            let mut report = [0; 2];
            self.status = match self.watcher.read_exact(&mut report) {
                Ok(()) => {
                    self.has_leftovers = report[1] != 0;
                    Some(report[0])
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                Err(_) => Some(KILLED),
            };
        }
        self.status
    }

    /// What the program started, if it has ended itself and some of that still runs.
    pub fn leftovers(&mut self) -> Option<Leftovers> {
        self.status().filter(|_| self.has_leftovers)?;
        let watcher = self.watcher.try_clone().or_warn("follow what a program left running")?;
        let mut leftovers = Leftovers { watcher, phase: Phase::Running };
        self.has_leftovers = leftovers.phase() == Phase::Running;
        self.has_leftovers.then_some(leftovers)
    }

    /// Ends the program and all that it started, without waiting for that.
    pub fn kill(&mut self) {
        kill(&self.watcher);
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.watcher.as_fd()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.status().is_none() {
            self.kill();
        }
    }
}

/// The processes that a program left running. Dropping this leaves them be.
#[derive(Debug)]
pub struct Leftovers {
    watcher: UnixStream,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// With the exit status of the last process, which only a jail can tell.
    Ended(Option<u8>),
}

impl Leftovers {
    pub fn phase(&mut self) -> Phase {
        if self.phase == Phase::Running {
            let mut status = [0];
            self.phase = match self.watcher.read_exact(&mut status) {
                Ok(()) => Phase::Ended(Some(status[0])),
                Err(error) if error.kind() == ErrorKind::WouldBlock => Phase::Running,
                Err(_) => Phase::Ended(None),
            };
        }
        self.phase
    }

    /// Does not wait for their end.
    pub fn kill(&mut self) {
        kill(&self.watcher);
    }
}

fn kill(mut watcher: &UnixStream) {
    // A watcher that has gone had nothing left to end.
    _ = watcher.write_all(&[0]);
}

/// The watcher's side.
pub(crate) fn announce_exit(mut host: &UnixStream, status: ExitStatus, has_leftovers: bool) {
    // A host that has gone is waiting for nothing.
    _ = host.write_all(&[code(status), has_leftovers.into()]);
}

/// For the last of a program's leftovers.
#[cfg(target_os = "linux")]
pub(crate) fn announce_last_exit(mut host: &UnixStream, status: ExitStatus) {
    _ = host.write_all(&[code(status)]);
}

fn code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(KILLED, |code| code as u8)
}
