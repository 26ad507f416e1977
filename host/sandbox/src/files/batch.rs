//! Reading many small files ahead of the guest, on another thread.

use std::mem::take;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OwnedSemaphorePermit;

use super::Files;
use super::folder::{Contents, read_small};
use super::locate::{MAX_PATH_BYTES, Place};
use crate::gate::Gate;
use crate::limits::MAX_BATCHES;

const MAX_PATHS: usize = 256;

/// The host holds these outside the guest's memory limit.
const MAX_BATCH_BYTES: usize = 4 << 20;

pub struct Batch {
    gate: Arc<Gate>,
    /// Locked for as long as the reading takes, so that `finish` waits for it.
    job: Arc<Mutex<Job>>,
}

#[derive(Default)]
struct Job {
    unread: Vec<String>,
    files: Vec<Option<Contents>>,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Batch {
    pub(super) fn start(gate: &Arc<Gate>, paths: Vec<String>) -> Result<Self, String> {
        if paths.len() > MAX_PATHS || paths.iter().any(|path| path.len() > MAX_PATH_BYTES) {
            return Err(format!(
                "a batch takes at most {MAX_PATHS} paths, of {MAX_PATH_BYTES} bytes each"
            ));
        }
        let slot = gate.usage.start_batch().ok_or_else(|| {
            format!("a call can hold at most {MAX_BATCHES} batches; finish one first")
        })?;
        let job = Arc::new(Mutex::new(Job { unread: paths, files: Vec::new(), _slot: Some(slot) }));
        let (wanted, readers_gate) = (Arc::downgrade(&job), Arc::clone(gate));
        tokio::task::spawn_blocking(move || {
            if let Some(job) = wanted.upgrade() {
                drop(complete(&job, &readers_gate));
            }
        });
        Ok(Self { gate: Arc::clone(gate), job })
    }

    /// Only now do the files go on the receipt, since only now does the guest see them.
    pub(super) fn finish(self) -> Vec<Option<Vec<u8>>> {
        let Job { files, .. } = take(&mut *complete(&self.job, &self.gate));
        self.gate.record_reads(files.iter().flatten().map(|file| file.path.as_path()));
        files.into_iter().map(|file| Some(file?.bytes)).collect()
    }
}

/// Whichever thread comes first does the reading.
fn complete<'a>(job: &'a Mutex<Job>, gate: &Arc<Gate>) -> MutexGuard<'a, Job> {
    let mut job = job.lock();
    if !job.unread.is_empty() {
        job.files = read_all(gate, &take(&mut job.unread));
    }
    job
}

fn read_all(gate: &Arc<Gate>, paths: &[String]) -> Vec<Option<Contents>> {
    let mut files = Files::new(Arc::clone(gate));
    let (mut all, mut room) = (Vec::with_capacity(paths.len()), MAX_BATCH_BYTES);
    for neighbours in paths.chunk_by(|a, b| split(a).0 == split(b).0) {
        let directory = open_directory(&mut files, split(&neighbours[0]).0);
        for path in neighbours {
            let file = (directory.as_ref().filter(|_| !gate.clock.is_stopped())).and_then(
                |(place, open)| read_small(gate, place, open.as_fd(), split(path).1, room, false),
            );
            room -= file.as_ref().map_or(0, |file| file.bytes.len());
            all.push(file);
        }
    }
    all
}

/// The directory and the name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

fn open_directory(files: &mut Files, path: &str) -> Option<(Place, OwnedFd)> {
    let place = files.locate(path).ok()?;
    let open = mortise_disk::open_directory(&place.host).ok()?;
    files.link_free.clone_from(&place.guest);
    Some((place, open))
}
