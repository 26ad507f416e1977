//! Copies files' contents into the store.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mortise_disk::{HardLinks, Visit};
use mortise_log::OrLog;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustix::fs::Stat;
use sha2::{Digest, Sha256};

use super::journal::{Journal, Record};
use crate::packs::{self, Draft, Index};
use crate::scan::{self, Found, Stamp};
use crate::state::{FileState, Fingerprint, Hash, State, Unkept};
use crate::store::{Store, blocks};

/// A larger file is copied only once it is known to be needed.
pub(super) const AHEAD: Limits = Limits { file_bytes: 64 << 20, total_bytes: 1 << 30 };
pub(crate) const NEEDED: Limits = Limits { file_bytes: u64::MAX, total_bytes: u64::MAX };

/// A smaller file is hashed first, and written only if it is new.
const IN_MEMORY_BYTES: u64 = 1 << 20;

/// When this many small files are kept at once, they go into packs.
const MIN_PACKED_FILES: usize = 1000;
/// A pack is put together in memory, and written again when some of it is dropped.
const FILES_IN_PACK: usize = 256;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(super) file_bytes: u64,
    pub(super) total_bytes: u64,
}

/// The store, with the journal that holds on to what is put there.
pub(crate) struct Copier {
    pub(crate) store: Arc<Store>,
    pub(super) journal: Journal,
    /// The workspace's hidden files that have other names. Found when a file with several is met.
    hidden_links: OnceLock<HardLinks>,
}

/// One file to keep. Its `state` gets the hash, or the reason why there is none.
pub(crate) struct Job<'a> {
    directory: &'a Path,
    name: &'a OsStr,
    state: &'a mut FileState,
    source: Source<'a>,
}

enum Source<'a> {
    /// The file at the path. Its stamp is cleared if it is no longer as it was found.
    Path(&'a mut Option<Stamp>),
    /// A file that was opened earlier, and was judged then.
    Held(&'a File),
}

/// How a batch of files is stored.
#[derive(Clone, Copy)]
struct Storage {
    has_packs: bool,
}

impl Found {
    /// `None` unless it is a file whose contents are still to be kept.
    pub(crate) fn job(&mut self) -> Option<Job<'_>> {
        Job::new(self.path.parent()?, self.path.file_name()?, &mut self.state, &mut self.stamp)
    }
}

impl Storage {
    fn of(sizes: impl Iterator<Item = u64>) -> Self {
        let small = sizes.filter(|&size| size <= packs::MAX_OBJECT_BYTES);
        Self { has_packs: small.count() >= MIN_PACKED_FILES }
    }

    fn packs(self, size: u64) -> bool {
        self.has_packs && size <= packs::MAX_OBJECT_BYTES
    }

    fn cost(self, size: u64) -> u64 {
        if self.packs(size) { size + packs::ROW_BYTES as u64 } else { blocks(size) }
    }

    fn total(self, sizes: impl Iterator<Item = u64>) -> u64 {
        sizes.map(|size| self.cost(size)).fold(0, u64::saturating_add)
    }

    /// Divides `jobs` into the smallest that are within `limits`, and the rest.
    fn divide<'j, 'a>(
        self,
        jobs: &'j mut [Job<'a>],
        limits: Limits,
    ) -> (&'j mut [Job<'a>], &'j mut [Job<'a>]) {
        let count_within = |jobs: &[Job<'_>]| {
            let mut sum = 0_u64;
            let fits = |job: &&Job<'_>| {
                sum = sum.saturating_add(self.cost(job.size()));
                job.size() <= limits.file_bytes && sum <= limits.total_bytes
            };
            jobs.iter().take_while(fits).count()
        };
        // Where all fit they stay in their directories' order, in which a disk reads fastest.
        if count_within(jobs) < jobs.len() {
            jobs.sort_unstable_by_key(Job::size);
        }
        let count = count_within(jobs);
        jobs.split_at_mut(count)
    }
}

/// The most that files of these sizes add to the store, if they are kept at once.
pub(super) fn cost_of_keeping(sizes: Vec<u64>) -> u64 {
    Storage::of(sizes.iter().copied()).total(sizes.into_iter())
}

impl Copier {
    pub(super) fn new(store: Arc<Store>, journal: Journal) -> Self {
        Self { store, journal, hidden_links: OnceLock::new() }
    }

    /// For when somebody else may have made links.
    pub(super) fn forget_links(&mut self) {
        self.hidden_links.take();
    }

    fn has_hidden_name(&self, file: &Stat) -> bool {
        let visit = |path: &Path, is_directory| {
            Ok(if is_directory || (self.store.is_hidden)(path) { Visit::Take } else { Visit::Skip })
        };
        let find =
            || HardLinks::find([&*self.store.workspace].into_iter(), visit).unwrap_or_default();
        file.st_nlink > 1 && self.hidden_links.get_or_init(find).names_of(file).next().is_some()
    }

    /// Keeps as many as there is room for, the smallest first.
    pub(crate) fn keep<'a>(&mut self, jobs: impl IntoIterator<Item = Job<'a>>, limits: Limits) {
        let mut jobs: Vec<_> = jobs.into_iter().collect();
        if jobs.is_empty() {
            return;
        }
        let storage = Storage::of(jobs.iter().map(Job::size));
        let (wanted, passed_over) = storage.divide(&mut jobs, limits);
        self.pass_over(passed_over, Unkept::TooLarge);
        if self.copy(wanted, storage).or_warn("keep files for undo").is_none() {
            self.pass_over(wanted, Unkept::NoRoom);
        }
    }

    fn copy(&mut self, jobs: &mut [Job<'_>], storage: Storage) -> io::Result<()> {
        let store = &*self.store;
        let total = |jobs: &[Job<'_>]| storage.total(jobs.iter().map(Job::size));
        let room = store.make_room(total(jobs))?;
        let (jobs, passed_over) =
            storage.divide(jobs, Limits { total_bytes: room.bytes, ..NEEDED });
        self.pass_over(passed_over, room.limit);

        let _hold = store.root.hold()?;
        // Counted ahead, so that a kill leaves the figure too high and not too low.
        let reserved = total(jobs);
        store.root.change_usage(|used| used + reserved)?;
        let (mut packed, mut single): (Vec<_>, Vec<_>) =
            jobs.iter_mut().partition(|job| storage.packs(job.size()));
        let added: u64 = scan::map_all(&mut single, |job| job.run(self)).into_iter().sum();
        let added = added + self.pack(&mut packed);
        store.root.change_usage(|used| (used + added).saturating_sub(reserved))?;

        let hashes = jobs.iter().filter_map(|job| job.state.contents.ok());
        self.journal.add(&Record::Kept(hashes.collect()));
        self.journal.flush()
    }

    /// Gives the bytes that it added to the store.
    fn pack(&self, jobs: &mut [&mut Job<'_>]) -> u64 {
        if jobs.is_empty() {
            return 0;
        }
        let directory = self.store.root.packs();
        let mut stored = Index::default();
        stored.refresh(&directory);
        let drafted = Mutex::new(HashSet::with_capacity(jobs.len()));
        let unwritten = Mutex::new(HashSet::new());
        let pack = |jobs: &mut [&mut Job<'_>]| {
            let mut draft = Draft::default();
            for job in jobs {
                job.state.contents = job.read(self).map(|bytes| {
                    let hash: Hash = Sha256::digest(&bytes).into();
                    if !stored.has(&hash) && drafted.lock().insert(hash) {
                        draft.add(&hash, &bytes);
                    }
                    hash
                });
            }
            draft.write(&directory).or_warn("keep files for undo").unwrap_or_else(|| {
                unwritten.lock().extend(draft.hashes());
                0
            })
        };
        let added = jobs.par_chunks_mut(FILES_IN_PACK).map(pack).sum();
        let unwritten = unwritten.into_inner();
        for job in jobs {
            if job.state.contents.is_ok_and(|hash| unwritten.contains(&hash)) {
                job.state.contents = Err(Unkept::NoRoom);
            }
        }
        added
    }

    fn pass_over(&self, jobs: &mut [Job<'_>], why: Unkept) {
        for job in jobs {
            let is_held = matches!(job.source, Source::Held(_));
            let is_hidden = !is_held && (self.store.is_hidden)(&job.path());
            job.state.contents = Err(if is_hidden { Unkept::Hidden } else { why });
        }
    }

    /// Opens a file that may be kept.
    fn open(&self, path: &Path) -> Result<(File, Stat), Unkept> {
        if (self.store.is_hidden)(path) {
            return Err(Unkept::Hidden);
        }
        let (file, stat) = scan::open_file(path).map_err(|_| Unkept::Unreadable)?;
        if self.has_hidden_name(&stat) { Err(Unkept::Hidden) } else { Ok((file, stat)) }
    }
}

impl<'a> Job<'a> {
    /// `None` unless `state` is a file whose contents are still to be kept.
    pub(super) fn new(
        directory: &'a Path,
        name: &'a OsStr,
        state: &'a mut State,
        stamp: &'a mut Option<Stamp>,
    ) -> Option<Self> {
        let State::File(state) = state else { return None };
        state.contents.is_err().then_some(Self {
            directory,
            name,
            state,
            source: Source::Path(stamp),
        })
    }

    /// For contents that are read from `file`, wherever that is by now.
    pub(super) fn held(file: &'a File, state: &'a mut FileState) -> Self {
        Self { directory: "".as_ref(), name: "".as_ref(), state, source: Source::Held(file) }
    }

    pub(super) fn size(&self) -> u64 {
        self.state.fingerprint.size
    }

    fn path(&self) -> PathBuf {
        self.directory.join(self.name)
    }

    /// Gives the bytes that it added to the store.
    fn run(&mut self, copier: &Copier) -> u64 {
        let kept = self.put(copier);
        self.state.contents = kept.map(|(hash, _)| hash);
        kept.map_or(0, |(_, added)| added)
    }

    fn put(&mut self, copier: &Copier) -> Result<(Hash, u64), Unkept> {
        let root = &copier.store.root;
        let put = match self.source {
            Source::Held(file) => root.put_file(file, self.size()),
            Source::Path(_) if self.size() > IN_MEMORY_BYTES => {
                root.put_file(&copier.open(&self.path())?.0, self.size())
            }
            Source::Path(_) => root.put_bytes(&self.read(copier)?),
        };
        put.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Unkept::Unreadable,
            _ => Unkept::NoRoom,
        })
    }

    /// The contents of a small file.
    fn read(&mut self, copier: &Copier) -> Result<Vec<u8>, Unkept> {
        let path = self.path();
        let stamp = match &mut self.source {
            Source::Path(stamp) => stamp,
            Source::Held(file) => {
                let mut bytes = vec![0; self.state.fingerprint.size as usize];
                return file
                    .read_exact_at(&mut bytes, 0)
                    .map(|()| bytes)
                    .or(Err(Unkept::Unreadable));
            }
        };
        let (file, opened) = copier.open(&path)?;
        // Knowing its size spares a read that finds the end. Had it grown, its stamp would show that.
        let size = IN_MEMORY_BYTES.min(opened.st_size as u64);
        let mut bytes = Vec::with_capacity(size as usize + 1);
        (&file).take(size).read_to_end(&mut bytes).map_err(|_| Unkept::Unreadable)?;
        let stat = rustix::fs::fstat(&file).map_err(|_| Unkept::Unreadable)?;
        if **stamp != Some(Stamp::of(&stat)) {
            // A tracked `.env` may have been filled in meanwhile.
            if (copier.store.is_hidden)(&path) {
                return Err(Unkept::Hidden);
            }
            **stamp = None;
            self.state.fingerprint = Fingerprint::of(&stat);
        }
        self.state.fingerprint.size = bytes.len() as u64;
        Ok(bytes)
    }
}
