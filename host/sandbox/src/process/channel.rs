//! Pipes and open files.
//!
//! Their descriptors are shared with native programs, which expect them to block. So each read and
//! write here first polls, and a write takes no more than a pipe is sure to have room for.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use tokio::net::unix::pipe::Receiver;
use tokio_util::sync::CancellationToken;
use wasmtime::component::Resource;

use crate::bindings::process::{HostChannel, OpenMode};
use crate::files::Files;
pub(super) use crate::files::describe;
use crate::guest::Guest;

const MAX_READ_BYTES: usize = 256 << 10;
/// What a pipe that polls as writable takes without blocking.
const SURE_WRITE_BYTES: usize = 4096;
/// How often a wait looks whether its guest has been stopped.
const STOP_CHECK_TIME: Duration = Duration::from_millis(20);

pub struct Channel {
    pub(super) file: Arc<File>,
    is_discarding: bool,
}

impl Channel {
    pub(crate) fn new(file: impl Into<OwnedFd>) -> Self {
        Self { file: Arc::new(file.into().into()), is_discarding: false }
    }

    pub(super) fn pipe() -> io::Result<(Self, Self)> {
        io::pipe().map(|(reader, writer)| (Self::new(reader), Self::new(writer)))
    }

    pub(super) fn open(files: &mut Files, path: &OsStr, mode: OpenMode) -> io::Result<Self> {
        if path == "/dev/null" {
            return File::options().read(true).write(true).open(path).map(Self::new);
        }
        let flags = match mode {
            OpenMode::Read => OFlags::RDONLY,
            OpenMode::Write => OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC,
            OpenMode::Append => OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND,
            OpenMode::ReadWrite => OFlags::RDWR | OFlags::CREATE,
        };
        files.open_regular(path, flags).map(Self::new)
    }
}

/// `None` if nothing has arrived yet.
pub(super) fn try_read(file: &File, max: usize) -> io::Result<Option<Vec<u8>>> {
    if !is_ready(file, PollFlags::IN) {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(max.min(MAX_READ_BYTES));
    rustix::io::read(file, rustix::buffer::spare_capacity(&mut bytes))?;
    Ok(Some(bytes))
}

/// Returns how many bytes there was room for.
pub(super) fn try_write(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    let mut written = 0;
    while written < bytes.len() && is_ready(file, PollFlags::OUT) {
        written += file.write(&bytes[written..bytes.len().min(written + SURE_WRITE_BYTES)])?;
    }
    Ok(written)
}

fn is_ready(file: &File, event: PollFlags) -> bool {
    poll(&mut [PollFd::new(file, event)], Some(&Timespec::default())) == Ok(1)
}

pub(super) fn wait(watched: &mut [PollFd<'_>], limit: Duration, stop: &CancellationToken) {
    let start = Instant::now();
    while !stop.is_cancelled()
        && let Some(left) = limit.checked_sub(start.elapsed())
        && poll(watched, left.min(STOP_CHECK_TIME).try_into().ok().as_ref()) == Ok(0)
    {}
}

impl Guest {
    pub(crate) fn keep(&mut self, channel: Channel) -> Result<Resource<Channel>, String> {
        self.table.push(channel).map_err(|_| "Too many open files".into())
    }
}

impl HostChannel for Guest {
    fn read(
        &mut self,
        channel: Resource<Channel>,
        max: u32,
    ) -> wasmtime::Result<Result<Option<Vec<u8>>, String>> {
        Ok(try_read(&self.table.get(&channel)?.file, max as usize).map_err(describe))
    }

    fn write(
        &mut self,
        channel: Resource<Channel>,
        data: Vec<u8>,
    ) -> wasmtime::Result<Result<u32, String>> {
        Ok(try_write(&self.table.get(&channel)?.file, &data)
            .map(|written| written as u32)
            .map_err(describe))
    }

    fn unread(&mut self, channel: Resource<Channel>, count: u32) -> wasmtime::Result<bool> {
        Ok((&*self.table.get(&channel)?.file).seek_relative(-i64::from(count)).is_ok())
    }

    fn discard(&mut self, channel: Resource<Channel>) -> wasmtime::Result<()> {
        let channel = self.table.get_mut(&channel)?;
        // Anything but a pipe's reading end has no writer to keep alive.
        if !std::mem::replace(&mut channel.is_discarding, true)
            && let Ok(mut pipe) = channel.file.try_clone().and_then(Receiver::from_file)
        {
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        Ok(())
    }

    fn drop(&mut self, channel: Resource<Channel>) -> wasmtime::Result<()> {
        self.table.delete(channel)?;
        Ok(())
    }
}
