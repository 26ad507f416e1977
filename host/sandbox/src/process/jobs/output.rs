//! The end of what a job prints. It is read as it comes, so that the job never waits for a reader.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, poll};

use crate::process::channel::try_read;

const KEPT_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;
/// Enough to empty the largest pipe. A program may print for ever.
const MAX_READS: usize = 16;

pub(super) struct Output(Arc<Mutex<Kept>>);

pub(super) struct Kept {
    /// `None` once all its writers have gone.
    pipe: Option<Arc<File>>,
    bytes: VecDeque<u8>,
    pub unread: u64,
}

impl Output {
    /// `earlier` counts as read.
    pub fn of(pipe: Arc<File>, earlier: &str) -> io::Result<Self> {
        // The guest can read the same pipe, and so take what a poll here has seen.
        rustix::io::ioctl_fionbio(&pipe, true)?;
        let bytes = earlier.as_bytes()[earlier.len().saturating_sub(READ_BYTES)..].to_vec().into();
        let kept = Kept { pipe: Some(Arc::clone(&pipe)), bytes, unread: 0 };
        let output = Self(Arc::new(kept.into()));
        let shared = Self(Arc::clone(&output.0));
        std::thread::Builder::new().spawn(move || {
            while shared.latest().can_grow() {
                // A signal only brings the next look forward.
                _ = poll(&mut [PollFd::new(&pipe, PollFlags::IN)], None);
            }
        })?;
        Ok(output)
    }

    /// With all that has been printed by now.
    pub fn latest(&self) -> MutexGuard<'_, Kept> {
        let mut kept = self.0.lock();
        for _ in 0..MAX_READS {
            let Some(pipe) = &kept.pipe else { break };
            match try_read(pipe, READ_BYTES) {
                Ok(Some(bytes)) if !bytes.is_empty() => kept.add(&bytes),
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                _ => kept.pipe = None,
            }
        }
        kept
    }
}

impl Kept {
    pub fn can_grow(&self) -> bool {
        self.pipe.is_some()
    }

    /// The last `length` bytes, or all that there are.
    pub fn end(&mut self, length: u64) -> Vec<u8> {
        let bytes = self.bytes.make_contiguous();
        bytes[(bytes.len() as u64).saturating_sub(length) as usize..].to_vec()
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes.drain(..(self.bytes.len() + bytes.len()).saturating_sub(KEPT_BYTES));
        self.bytes.extend(bytes);
        self.unread += bytes.len() as u64;
    }
}
