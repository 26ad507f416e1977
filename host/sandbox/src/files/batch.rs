//! Reading many small files ahead of the guest, on another thread.
//!
//! Only the plain case is served: a regular file with one name, which the policy allows. The guest
//! opens any other in the usual way, so refusals are explained, and links judged, in one place.

use std::io;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_policy::Capability;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{OFlags, Stat};
use tokio::sync::OwnedSemaphorePermit;

use super::locate::{Entry, MAX_PATH_BYTES};
use super::operations::kind;
use super::{Files, TMP, names};
use crate::gate::Gate;
use crate::limits::MAX_BATCHES;

const MAX_PATHS: usize = 256;

/// Past this, opening a file costs little beside reading it, and the guest may want only its start.
const MAX_FILE_BYTES: usize = 256 << 10;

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

struct Contents {
    path: PathBuf,
    bytes: Vec<u8>,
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
        let mut directory = Directory::open(&mut files, split(&neighbours[0]).0);
        for path in neighbours {
            let file = (directory.as_mut().filter(|_| !gate.clock.is_stopped()))
                .and_then(|directory| directory.read(gate, split(path).1, room));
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

struct Directory {
    path: PathBuf,
    /// Names each file in turn.
    entry: Entry,
}

impl Directory {
    fn open(files: &mut Files, path: &str) -> Option<Self> {
        let place = files.locate(path).ok()?;
        // Here, each name leads either into scratch space or out of it.
        if place.guest == Path::new(TMP) {
            return None;
        }
        let parent = mortise_disk::open_directory(&place.host).ok()?;
        files.link_free = place.guest;
        Some(Self { path: place.host, entry: Entry { parent, name: Default::default() } })
    }

    fn read(&mut self, gate: &Gate, name: &str, room: usize) -> Option<Contents> {
        if matches!(name, "" | "." | "..") {
            return None;
        }
        self.entry.name = names::to_host(name).into();
        let path = self.path.join(&self.entry.name);
        if !gate.policy().allows(&Capability::read(&path)) {
            return None;
        }
        let plain_size = |stat: io::Result<Stat>| {
            let stat = stat.ok().filter(|stat| kind(stat).is_file() && stat.st_nlink == 1)?;
            usize::try_from(stat.st_size).ok().filter(|&size| size <= room.min(MAX_FILE_BYTES))
        };
        // Merely opening a device can have an effect, so look first.
        plain_size(self.entry.stat())?;
        let file = self.entry.open(OFlags::RDONLY).ok()?;
        let size = plain_size(rustix::fs::fstat(&file).map_err(io::Error::from))?;
        // With room for one more byte, one read also shows that the file ends where it said.
        let mut bytes = Vec::with_capacity(size + 1);
        rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes)).ok()?;
        (bytes.len() == size).then_some(Contents { path, bytes })
    }
}
