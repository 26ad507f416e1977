//! A running program, as a socket to whoever watches over it.
//!
//! The watcher sends one byte, the exit status. A byte sent to it ends the program and all that
//! the program started.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

/// Between TERM and KILL: long enough for git to remove its lock files.
pub(crate) const GRACE: Duration = Duration::from_millis(300);

const KILLED: u8 = 128 + 9;

/// Readable once the program has exited. Dropping it before then kills the program; dropping it
/// afterwards leaves what the program started running until the host exits.
#[derive(Debug)]
pub struct Child {
    watcher: UnixStream,
    status: Option<u8>,
    unseen: Option<PathBuf>,
}

impl Child {
    pub(crate) fn new(watcher: UnixStream, unseen: Option<PathBuf>) -> std::io::Result<Self> {
        watcher.set_nonblocking(true)?;
        Ok(Self { watcher, status: None, unseen })
    }

    /// A place whose tracked files git cannot see, and so takes for unchanged.
    pub fn unseen(&self) -> Option<&Path> {
        self.unseen.as_deref()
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
    _ = host.write_all(&[code.map_or(KILLED, |code| code as u8)]);
    _ = host.shutdown(std::net::Shutdown::Write);
}
