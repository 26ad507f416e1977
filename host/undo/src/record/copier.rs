//! Copies files' contents into the store.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use mortise_disk::{HardLinks, Visit};
use mortise_log::OrLog;
use rustix::fs::Stat;

use super::journal::{Journal, Record};
use crate::scan::{self, Found, Stamp};
use crate::state::{FileState, Fingerprint, Hash, State, Unkept};
use crate::store::{Store, blocks};

/// A larger file is copied only once it is known to be needed.
pub(super) const AHEAD: Limits = Limits { file_bytes: 64 << 20, total_bytes: 1 << 30 };
pub(crate) const NEEDED: Limits = Limits { file_bytes: u64::MAX, total_bytes: u64::MAX };

/// A smaller file is hashed first, and written only if it is new.
const IN_MEMORY_BYTES: u64 = 1 << 20;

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
    pub(crate) path: &'a Path,
    pub(crate) state: &'a mut FileState,
    /// Cleared if the file is no longer as it was found.
    pub(crate) stamp: &'a mut Option<Stamp>,
    /// A descriptor to read from, in place of `path`.
    pub(crate) held: Option<&'a File>,
}

impl Found {
    /// `None` unless it is a file whose contents are still to be kept.
    pub(crate) fn job(&mut self) -> Option<Job<'_>> {
        match &mut self.state {
            State::File(state) if state.contents.is_err() => {
                Some(Job { path: &self.path, state, stamp: &mut self.stamp, held: None })
            }
            _ => None,
        }
    }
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
        jobs.sort_unstable_by_key(Job::size);
        let count = count_within(&jobs, limits);
        let (wanted, passed_over) = jobs.split_at_mut(count);
        self.pass_over(passed_over, Unkept::TooLarge);
        if self.copy(wanted).or_warn("keep files for undo").is_none() {
            self.pass_over(wanted, Unkept::NoRoom);
        }
    }

    fn copy(&mut self, jobs: &mut [Job<'_>]) -> io::Result<()> {
        let store = &*self.store;
        let room = store.make_room(total(jobs))?;
        let count = count_within(jobs, Limits { total_bytes: room.bytes, ..NEEDED });
        let (jobs, passed_over) = jobs.split_at_mut(count);
        self.pass_over(passed_over, room.limit);

        let _hold = store.root.hold()?;
        // Counted ahead, so that a kill leaves the figure too high and not too low.
        let reserved = total(jobs);
        store.root.change_usage(|used| used + reserved)?;
        let mut jobs: Vec<_> = jobs.iter_mut().collect();
        let added: u64 = scan::map_all(&mut jobs, |job| job.run(self)).into_iter().sum();
        store.root.change_usage(|used| (used + added).saturating_sub(reserved))?;

        let hashes = jobs.iter().filter_map(|job| job.state.contents.ok());
        self.journal.add(&Record::Kept(hashes.collect()));
        self.journal.flush()
    }

    fn pass_over(&self, jobs: &mut [Job<'_>], why: Unkept) {
        for job in jobs {
            job.state.contents = Err(if job.is_hidden(&self.store) { Unkept::Hidden } else { why });
        }
    }
}

impl Job<'_> {
    pub(super) fn size(&self) -> u64 {
        self.state.fingerprint.size
    }

    /// A file that is held was judged when it was opened.
    fn is_hidden(&self, store: &Store) -> bool {
        self.held.is_none() && (store.is_hidden)(self.path)
    }

    /// Gives the bytes that it added to the store.
    fn run(&mut self, copier: &Copier) -> u64 {
        let kept = self.put(copier);
        self.state.contents = kept.map(|(hash, _)| hash);
        kept.map_or(0, |(_, added)| added)
    }

    fn put(&mut self, copier: &Copier) -> Result<(Hash, u64), Unkept> {
        let store = &*copier.store;
        if self.is_hidden(store) {
            return Err(Unkept::Hidden);
        }
        let opened;
        let file = match self.held {
            Some(file) => file,
            None => {
                opened = scan::open_file(self.path).map_err(|_| Unkept::Unreadable)?;
                if copier.has_hidden_name(&opened.1) {
                    return Err(Unkept::Hidden);
                }
                &opened.0
            }
        };
        let failure = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Unkept::Unreadable,
            _ => Unkept::NoRoom,
        };
        if self.size() > IN_MEMORY_BYTES || self.held.is_some() {
            return store.root.put_file(file, self.size()).map_err(failure);
        }
        let mut bytes = Vec::with_capacity(self.size() as usize + 1);
        file.take(IN_MEMORY_BYTES).read_to_end(&mut bytes).map_err(|_| Unkept::Unreadable)?;
        let stat = rustix::fs::fstat(file).map_err(|_| Unkept::Unreadable)?;
        if *self.stamp != Some(Stamp::of(&stat)) {
            // A tracked `.env` may have been filled in meanwhile.
            if self.is_hidden(store) {
                return Err(Unkept::Hidden);
            }
            *self.stamp = None;
            self.state.fingerprint = Fingerprint::of(&stat);
        }
        self.state.fingerprint.size = bytes.len() as u64;
        store.root.put_bytes(&bytes).map_err(failure)
    }
}

fn total(jobs: &[Job<'_>]) -> u64 {
    jobs.iter().map(|job| blocks(job.size())).fold(0, u64::saturating_add)
}

/// How many of the first `jobs` are within `limits`.
fn count_within(jobs: &[Job<'_>], limits: Limits) -> usize {
    let mut sum = 0_u64;
    let fits = |job: &&Job<'_>| {
        sum = sum.saturating_add(blocks(job.size()));
        job.size() <= limits.file_bytes && sum <= limits.total_bytes
    };
    jobs.iter().take_while(fits).count()
}
