//! Divides half of the user's inotify watches among all the watchers of all their runs.

use std::fs;
use std::os::fd::OwnedFd;

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// The machine's limit on a user's watches, and that of the user namespace.
const QUOTAS: [&str; 2] =
    ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];

const PARTS: usize = 16;

/// One watcher's part of the watches that the user's editor and dev servers also need.
///
/// The first two parts are an eighth each, the next two a sixteenth, and so on. However many are
/// claimed, half is left. A watcher that has filled its part can claim one more.
pub struct Share {
    pub(super) watches: usize,
    quota: usize,
    /// Each has a name that only one process can have, and that is free again however it ends.
    claims: Vec<OwnedFd>,
    /// Made beforehand, since a socket's name belongs to the network in which it was made.
    unnamed: Vec<OwnedFd>,
}

impl Share {
    /// Must run in the user's own namespaces.
    pub fn claim() -> Self {
        let read = |file| fs::read_to_string(file).ok()?.trim().parse::<usize>().ok();
        let socket = || {
            let kind = SocketType::DGRAM;
            rustix::net::socket_with(AddressFamily::UNIX, kind, SocketFlags::CLOEXEC, None).ok()
        };
        let mut share = Self {
            watches: 0,
            quota: QUOTAS.into_iter().filter_map(read).min().unwrap_or(0),
            claims: Vec::new(),
            unnamed: [socket(), socket()].into_iter().flatten().collect(),
        };
        share.grow();
        share
    }

    /// Claims the largest part that is free, if it may have another.
    pub(super) fn grow(&mut self) {
        let Some(socket) = self.unnamed.pop() else { return };
        let user = rustix::process::geteuid().as_raw();
        let claim = |part: &usize| {
            let name = format!("mortise-watches-{user}-{part}");
            let name = SocketAddrUnix::new_abstract_name(name.as_bytes());
            name.and_then(|name| rustix::net::bind(&socket, &name)).is_ok()
        };
        if let Some(part) = (0..PARTS).find(claim) {
            self.watches += self.quota >> (3 + part / 2);
            self.claims.push(socket);
        }
    }

    /// It grows no more after this.
    pub(super) fn shrink_to(&mut self, watches: usize) {
        self.watches = watches;
        self.unnamed.clear();
    }
}
