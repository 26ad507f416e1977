//! The file that holds a long output. It leaves most of the disk's room to the session and the
//! command. The host deletes old ones, which it knows by their names.

use std::fmt;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use mortise_sdk::files::free_scratch_bytes;

const MAX_BYTES: u64 = 256 << 20;
/// A log takes one part in this many of the room that the disk has beyond the reserve.
const SHARE_OF_ROOM: u64 = 4;
const RESERVE_BYTES: u64 = 1 << 20;
/// Others write to the disk too, so its room is measured again after this much.
const BYTES_PER_LOOK: u64 = 256 << 10;

pub struct Log {
    path: String,
    file: File,
    bytes: u64,
    limit: u64,
    /// The length at which `limit` was worked out.
    looked_at: u64,
    is_cut: bool,
}

impl Log {
    pub fn create() -> io::Result<Self> {
        let limit = limit(0);
        if limit == 0 {
            return Err(io::Error::other("the disk is nearly full"));
        }
        let path = format!("/tmp/bash-{:08x}.log", RandomState::new().hash_one(0) as u32);
        let file = File::create_new(&path)?;
        Ok(Self { path, file, bytes: 0, limit, looked_at: 0, is_cut: false })
    }

    /// Appends as much as there is room for. A failure removes the file.
    pub fn with(mut self, bytes: &[u8]) -> io::Result<Self> {
        if self.is_cut {
            return Ok(self);
        }
        if self.bytes - self.looked_at >= BYTES_PER_LOOK {
            self.limit = limit(self.bytes);
            self.looked_at = self.bytes;
        }
        let length = self.limit.saturating_sub(self.bytes).min(bytes.len() as u64);
        self.file
            .write_all(&bytes[..length as usize])
            .inspect_err(|_| _ = fs::remove_file(&self.path))?;
        self.bytes += length;
        self.is_cut = length < bytes.len() as u64;
        Ok(self)
    }
}

/// How long a log may get that has `written` bytes now.
fn limit(written: u64) -> u64 {
    let room = free_scratch_bytes().unwrap_or(u64::MAX).saturating_add(written);
    MAX_BYTES.min(room.saturating_sub(RESERVE_BYTES) / SHARE_OF_ROOM)
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, bytes, .. } = self;
        match *bytes {
            _ if !self.is_cut => write!(f, "Full output: {path}"),
            MAX_BYTES => write!(f, "The first {} MiB: {path}", MAX_BYTES >> 20),
            _ => write!(f, "The disk had room for only the first {} KiB: {path}", bytes >> 10),
        }
    }
}
