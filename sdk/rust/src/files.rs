//! What `std::fs` cannot do under WASI, or does slowly. Links are followed.

use std::collections::VecDeque;
use std::path::{Path, absolute};

use anyhow::{Error, Result};

use crate::bindings::files::{self, Batch};
pub use crate::bindings::files::{Entry, EntryKind};

/// Batches grow with what has been read, so that a short search holds little memory and a long one
/// wakes threads less often.
const GROWTH: usize = 32;
const MAX_BATCH_BYTES: usize = 1 << 20;
const MIN_BATCH_FILES: usize = 24;
const MAX_BATCH_FILES: usize = 256;
const BATCHES_AHEAD: usize = 6;

/// The permission bits, such as `0o755`.
pub fn mode(path: impl AsRef<Path>) -> Result<u32> {
    files::mode(&absolute(path)?.to_string_lossy()).map_err(Error::msg)
}

pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    files::set_mode(&absolute(path)?.to_string_lossy(), mode).map_err(Error::msg)
}

/// Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode.
pub fn replace(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    files::replace(&absolute(path)?.to_string_lossy(), contents.as_ref()).map_err(Error::msg)
}

/// A whole directory, in no order.
pub fn entries(directory: impl AsRef<Path>) -> Result<Vec<Entry>> {
    files::entries(&absolute(directory)?.to_string_lossy()).map_err(Error::msg)
}

/// Pairs each path with its file's contents, which the host reads ahead on other threads.
///
/// A file that is large, linked, special, missing or refused comes with `None`. Open that one with
/// `std::fs`, which reads it or says why not.
pub fn read_ahead<P: AsRef<Path>>(
    paths: impl IntoIterator<Item = P>,
) -> impl Iterator<Item = (P, Option<Vec<u8>>)> {
    let (mut paths, mut ahead) = (paths.into_iter().fuse(), VecDeque::new());
    let directory = std::env::current_dir().unwrap_or_default();
    let (mut count, mut files_read) = (MIN_BATCH_FILES, 0);
    let batches = std::iter::from_fn(move || {
        while ahead.len() < BATCHES_AHEAD {
            let some: Vec<_> = paths.by_ref().take(count).collect();
            if some.is_empty() {
                break;
            }
            let whole = some.iter().map(|path| directory.join(path).to_string_lossy().into_owned());
            let batch = Batch::start(&whole.collect::<Vec<_>>());
            ahead.push_back((some, batch));
        }
        let (some, batch) = ahead.pop_front()?;
        let contents = batch.map(Batch::finish).unwrap_or_default();
        let bytes: usize = contents.iter().flatten().map(Vec::len).sum();
        let fitting = MAX_BATCH_BYTES / (1 + bytes / some.len());
        files_read += some.len();
        count = fitting.min(files_read / GROWTH).clamp(MIN_BATCH_FILES, MAX_BATCH_FILES);
        Some(some.into_iter().zip(contents.into_iter().chain(std::iter::repeat(None))))
    });
    batches.flatten()
}
