//! The host's end of one run of a served command.
//!
//! The client sends a length, and then its directory and arguments with a NUL between each two. The
//! host sends a stream's number followed by a socket for that stream, or [`EXIT`] and a status. No
//! descriptor travels from the program to the host, which so never acts on a program's files.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use tokio::io::AsyncReadExt;

use crate::platform::wire;

pub(super) const MAX_REQUEST_BYTES: u32 = 2 << 20;
pub(super) const EXIT: u8 = 3;

pub struct Invocation {
    client: UnixStream,
    request: Vec<u8>,
    is_open: [bool; 3],
}

impl Invocation {
    pub(super) async fn read(mut client: tokio::net::UnixStream) -> io::Result<Self> {
        let length = client.read_u32().await?;
        if length > MAX_REQUEST_BYTES {
            return Err(io::ErrorKind::ArgumentListTooLong.into());
        }
        let mut request = vec![0; length as usize];
        client.read_exact(&mut request).await?;
        Ok(Self { client: client.into_std()?, request, is_open: [false; 3] })
    }

    pub fn directory(&self) -> &[u8] {
        self.fields().next().unwrap_or_default()
    }

    /// Starting with the command's name.
    pub fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        self.fields().skip(1)
    }

    fn fields(&self) -> impl Iterator<Item = &[u8]> {
        self.request.split(|&byte| byte == 0)
    }

    /// The host's end of standard stream `number`, which is 0, 1 or 2.
    pub fn open(&mut self, number: u8) -> io::Result<OwnedFd> {
        if std::mem::replace(&mut self.is_open[usize::from(number)], true) {
            return Err(io::Error::other("that stream has been opened before"));
        }
        let (ours, theirs) = UnixStream::pair()?;
        self.client.write_all(&[number])?;
        wire::send_files(&self.client, &[theirs.as_fd()])?;
        Ok(ours.into())
    }

    pub fn exit(mut self, status: u8) {
        // A command that was killed has no use for a status.
        _ = self.client.write_all(&[EXIT, status]);
    }
}

/// Readable once the command has been killed.
impl AsFd for Invocation {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.client.as_fd()
    }
}

/// Copies of the descriptor must not keep the command waiting.
impl Drop for Invocation {
    fn drop(&mut self) {
        _ = self.client.shutdown(Shutdown::Both);
    }
}
