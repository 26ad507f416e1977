//! Has the kernel close a file in the background.
//!
//! Closing an inotify instance waits for the kernel's readers, for about 20 ms, and so would the
//! exit of its process. A file that is sent to a socket along with that socket is instead freed by
//! the kernel's collector of such cycles, once the socket's owner has let go.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixDatagram;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};

/// Keeps a file open until shortly after this is dropped, or the process ends.
pub(super) struct Parked {
    _holder: UnixDatagram,
    /// Closed last, which wakes the collector.
    _sender: UnixDatagram,
}

impl Parked {
    pub(super) fn new(file: BorrowedFd<'_>) -> io::Result<Self> {
        let (holder, sender) = UnixDatagram::pair()?;
        let files = [file, holder.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        rustix::net::sendmsg(&sender, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(Self { _holder: holder, _sender: sender })
    }
}
