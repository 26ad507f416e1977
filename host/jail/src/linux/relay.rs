//! Carries the keeper's log, and its panics, into the host's. With no log there is no relay.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use mortise_log::LevelFilter;
use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType};

const LEVEL: &str = "MORTISE_LOG";

/// The rest of a longer line is dropped.
const MAX_LINE_BYTES: usize = 16 << 10;

pub(super) struct Relay {
    socket: Arc<OwnedFd>,
    reader: Option<JoinHandle<()>>,
}

impl Relay {
    /// Takes the standard error of `keeper`, which has yet to start.
    pub(super) fn attach(keeper: &mut Command) -> io::Result<Option<Self>> {
        let level = LevelFilter::current();
        if level == LevelFilter::OFF {
            keeper.stderr(Stdio::null());
            return Ok(None);
        }
        // Each write is one line, whatever a file's name holds.
        let kind = SocketType::SEQPACKET;
        let (ours, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None)?;
        // The keeper drops a line rather than keep a mask waiting.
        rustix::io::ioctl_fionbio(&theirs, true)?;
        keeper.stderr(theirs).env(LEVEL, level.to_string());
        let socket = Arc::new(ours);
        let from = Arc::clone(&socket);
        let reader = thread::Builder::new().spawn(move || read_lines(&from))?;
        Ok(Some(Self { socket, reader: Some(reader) }))
    }
}

/// What has been sent by now is logged before the host goes on to exit.
impl Drop for Relay {
    fn drop(&mut self) {
        if rustix::net::shutdown(&self.socket, Shutdown::Read).is_ok() {
            self.reader.take().map(JoinHandle::join);
        }
    }
}

fn read_lines(from: &OwnedFd) {
    let mut line = vec![0; MAX_LINE_BYTES];
    while let Ok((count @ 1.., _)) =
        retry_on_intr(|| rustix::net::recv(from, &mut line[..], RecvFlags::empty()))
    {
        mortise_log::relay("keeper", &String::from_utf8_lossy(&line[..count]));
    }
}

/// The keeper's side.
pub(super) fn start_log() -> io::Result<()> {
    if let Some(level) = std::env::var(LEVEL).ok().and_then(|level| level.parse().ok()) {
        // Between fork and exec, standard error is already the program's.
        let host = io::stderr().as_fd().try_clone_to_owned()?;
        mortise_log::start_for_relay(level, move |line| {
            _ = rustix::net::send(&host, line.as_bytes(), SendFlags::NOSIGNAL);
        });
    }
    Ok(())
}
