//! A running program, as a socket to whoever watches over it.
//!
//! The watcher sends one byte, the exit status, and then the paths that it switched off, each ended
//! by a NUL. A byte sent to it ends the program and all that the program started.

use std::ffi::OsStr;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

/// Between TERM and KILL: long enough for git to remove its lock files.
pub(crate) const GRACE: Duration = Duration::from_millis(300);

const KILLED: u8 = 128 + 9;

/// Few enough that telling of them cannot fill the socket.
const MAX_PATHS_TOLD: usize = 8;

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

    /// Once it has ended: the settings and hooks that were switched off in new repositories. Each
    /// is given once.
    pub fn take_disarmed(&mut self) -> Vec<PathBuf> {
        let mut told = Vec::new();
        if self.status().is_some() {
            _ = self.watcher.read_to_end(&mut told);
        }
        let paths = told.split_inclusive(|&byte| byte == 0).filter_map(|it| it.strip_suffix(&[0]));
        paths.map(|path| OsStr::from_bytes(path).into()).collect()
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
pub(crate) fn announce_exit(mut host: &UnixStream, status: ExitStatus, disarmed: &[PathBuf]) {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    let mut message = vec![code.map_or(KILLED, |code| code as u8)];
    for path in disarmed.iter().take(MAX_PATHS_TOLD) {
        message.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
    }
    _ = host.write_all(&message);
    _ = host.shutdown(std::net::Shutdown::Write);
}
