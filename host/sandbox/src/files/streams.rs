//! Streams over an open file. They block, since a guest has its thread to itself.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::OFlags;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

/// The most that the host allocates for one read or takes in one write.
const CHUNK_BYTES: usize = 256 << 10;

pub(super) fn read_at(file: &File, length: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(CHUNK_BYTES));
    if length > 0 {
        rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), offset)?;
    }
    bytes.truncate(length);
    Ok(bytes)
}

pub(super) struct FileStream {
    pub(super) file: Arc<File>,
    /// `None` appends.
    pub(super) offset: Option<u64>,
}

impl FileStream {
    fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let flags = rustix::fs::fcntl_getfl(&*self.file)?;
        rustix::fs::fcntl_setfl(&*self.file, flags | OFlags::APPEND)?;
        let written = io::Write::write_all(&mut &*self.file, bytes);
        rustix::fs::fcntl_setfl(&*self.file, flags)?;
        written
    }

    fn advance(&mut self, bytes: usize) {
        self.offset = self.offset.map(|offset| offset.saturating_add(bytes as u64));
    }
}

fn failed(error: io::Error) -> StreamError {
    StreamError::LastOperationFailed(error.into())
}

#[async_trait::async_trait]
impl InputStream for FileStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let bytes = read_at(&self.file, size, self.offset.unwrap_or(0)).map_err(failed)?;
        if bytes.is_empty() && size > 0 {
            return Err(StreamError::Closed);
        }
        self.advance(bytes.len());
        Ok(bytes.into())
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        InputStream::read(self, size)
    }
}

impl OutputStream for FileStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match self.offset {
            Some(offset) => self.file.write_all_at(&bytes, offset),
            None => self.append(&bytes),
        }
        .map_err(failed)?;
        self.advance(bytes.len());
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}
