//! A running program, as a socket to whoever watches over it.
//!
//! The watcher sends one byte, the exit status. A byte sent to it ends the program and all that
//! the program started.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use crate::Notice;

/// Between TERM and KILL: long enough for git to remove its lock files.
pub(crate) const GRACE: Duration = Duration::from_millis(300);

const KILLED: u8 = 128 + 9;

/// Readable once the program has exited. Dropping it before then kills the program; dropping it
/// afterwards leaves what the program started running until the host exits.
#[derive(Debug)]
pub struct Child {
    watcher: UnixStream,
    status: Option<u8>,
    notice: Option<Notice>,
}

impl Child {
    pub(crate) fn new(watcher: UnixStream, notice: Option<Notice>) -> std::io::Result<Self> {
        watcher.set_nonblocking(true)?;
        Ok(Self { watcher, status: None, notice })
    }

    /// What whoever reads this program's output must know in order to trust it.
    pub fn notice(&self) -> Option<&Notice> {
        self.notice.as_ref()
    }

    /// The exit status once the program has ended, with 128 + N for signal N.
    pub fn status(&mut self) -> Option<u8> {
        if self.status.is_none() {
            let mut status = [0];
            self.status = match self.watcher.read_exact(&mut status) {
                Ok(()) => Some(status[0]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                Err(_) => Some(KILLED),
            };
        }
        self.status
    }

    /// Ends the program and all that it started, without waiting for that.
    pub fn kill(&mut self) {
        // A watcher that has gone had nothing left to end.
        _ = self.watcher.write_all(&[0]);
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

/// The watcher's side. The end of the stream keeps the socket readable from then on.
pub(crate) fn announce_exit(mut host: &UnixStream, status: ExitStatus) {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    // A host that has gone is waiting for nothing.
    _ = host.write_all(&[code.map_or(KILLED, |code| code as u8)]);
    _ = host.shutdown(std::net::Shutdown::Write);
}
