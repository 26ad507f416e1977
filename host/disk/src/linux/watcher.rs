//! Tells which directories and files have changed: by inotify as far as Mortise's share of the
//! user's watches goes, and by their change times beyond that.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mortise_log::OrLog;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::parking::Parked;
use super::{Identity, Share, identity, is_on_local_disk, last_change};
use crate::{Change, Interest};

/// Two changes within one tick of a disk's clock look like one. The coarsest ticks this slowly.
const TICK: Duration = Duration::from_secs(2);

/// `None` where the last change is so recent that the next might not show.
type Stamp = Option<(Identity, SystemTime)>;

pub struct Watcher {
    share: Share,
    interest: Interest,
    inotify: Option<OwnedFd>,
    /// After `inotify`, so as to be dropped after it.
    parked: Option<Parked>,
    /// A directory that is mounted twice has one watch and two paths.
    paths: BTreeMap<i32, Vec<Arc<OsStr>>>,
    watches: HashMap<Arc<OsStr>, i32>,
    stamps: HashMap<Arc<OsStr>, Stamp>,
    /// By device.
    local_disks: HashMap<u64, bool>,
}

impl Watcher {
    pub fn new(share: Share, interest: Interest) -> Self {
        let open = || {
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                .or_warn("watch files, which are polled instead")
        };
        Self {
            inotify: (share.watches > 0).then(open).flatten(),
            parked: None,
            share,
            interest,
            paths: BTreeMap::new(),
            watches: HashMap::new(),
            stamps: HashMap::new(),
            local_disks: HashMap::new(),
        }
    }

    /// Spares this process's exit from waiting for the watches to be taken down.
    pub fn closed_in_background(mut self) -> Self {
        self.parked = self.as_fd().and_then(|it| Parked::new(it).or_debug("park the watches"));
        self
    }

    /// Readable when [`Self::events`] has something.
    pub fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        self.inotify.as_ref().map(AsFd::as_fd)
    }

    /// Whether some changes show only in [`Self::outdated`].
    pub fn has_unwatched(&self) -> bool {
        !self.stamps.is_empty()
    }

    /// What is followed with no watch.
    pub fn unwatched(&self) -> impl Iterator<Item = &Path> {
        self.stamps.keys().map(Path::new)
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.watches.contains_key(path.as_os_str()) || self.stamps.contains_key(path.as_os_str())
    }

    /// Like [`is_on_local_disk`], and asks once for each disk.
    pub fn is_local(&mut self, path: &Path, found: &Metadata) -> bool {
        *self.local_disks.entry(found.dev()).or_insert_with(|| is_on_local_disk(path))
    }

    /// Call this before reading what is at `path`, so that no change falls between the two.
    pub fn follow(&mut self, path: &Path, found: &Metadata) {
        let known = self.watches.get(path.as_os_str()).copied();
        let watch = (known.is_some() || self.has_room()).then(|| self.watch(path, found)).flatten();
        if watch.is_some() && watch == known {
            return;
        }
        self.unfollow(path);
        let path = Arc::from(path.as_os_str());
        match watch {
            Some(watch) => {
                let paths = self.paths.entry(watch).or_insert_with(|| Vec::with_capacity(1));
                paths.push(Arc::clone(&path));
                self.watches.insert(path, watch);
            }
            None => _ = self.stamps.insert(path, stamp(found)),
        }
    }

    pub fn unfollow(&mut self, path: &Path) {
        let path = path.as_os_str();
        self.stamps.remove(path);
        let Some((watch, inotify)) = self.watches.remove(path).zip(self.inotify.as_ref()) else {
            return;
        };
        let paths = self.paths.entry(watch).or_default();
        paths.retain(|other| **other != *path);
        if paths.is_empty() {
            self.paths.remove(&watch);
            // The watch of a file that has gone is gone too.
            _ = inotify::remove_watch(inotify, watch);
        }
    }

    pub fn events(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        let Some(inotify) = &self.inotify else { return changes };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(inotify, &mut buffer);
        while let Ok(event) = events.next() {
            let kind = event.events();
            changes.extend(kind.contains(ReadFlags::QUEUE_OVERFLOW).then_some(Change::Anything));
            let is_new_directory = kind.contains(ReadFlags::ISDIR)
                && kind.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO);
            let paths = self
                .paths
                .get(&event.wd())
                .into_iter()
                .flatten()
                .map(|it| Path::new(it).to_owned());
            changes.extend(paths.map(|path| match event.file_name() {
                Some(name) => {
                    let name = OsStr::from_bytes(name.to_bytes()).to_owned();
                    Change::Entry { directory: path, name, is_new_directory }
                }
                None => Change::Itself(path),
            }));
        }
        changes
    }

    /// The paths with no watch that may have changed. Each takes about a microsecond.
    pub fn outdated(&self) -> Vec<Change> {
        let is_current = |path: &Path, known: &Stamp| {
            known.is_some() && fs::symlink_metadata(path).is_ok_and(|it| stamp(&it) == *known)
        };
        let stamps = self.stamps.iter().map(|(path, known)| (Path::new(path), known));
        let outdated = stamps.filter(|(path, known)| !is_current(path, known));
        outdated.map(|(path, _)| Change::Itself(path.into())).collect()
    }

    fn has_room(&mut self) -> bool {
        if self.inotify.is_some() && self.paths.len() >= self.share.watches {
            self.share.grow();
        }
        self.paths.len() < self.share.watches
    }

    fn watch(&mut self, path: &Path, found: &Metadata) -> Option<i32> {
        self.is_local(path, found).then_some(())?;
        let events = match found.is_dir() {
            true => {
                WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR
            }
            false => WatchFlags::MODIFY,
        };
        // Writing through a memory map shows only when the file is closed.
        let contents = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let events = if self.interest == Interest::Contents { events | contents } else { events };
        let flags = events | WatchFlags::MOVE_SELF | WatchFlags::DONT_FOLLOW;
        let watch = inotify::add_watch(self.inotify.as_ref()?, path, flags);
        if watch == Err(Errno::NOSPC) {
            self.give_back_half();
        }
        watch.ok()
    }

    /// The user's other programs have taken the rest, and will want more.
    fn give_back_half(&mut self) {
        self.share.shrink_to(self.paths.len() / 2);
        tracing::warn!("your inotify watches are used up, so more directories are polled");
        let latest = self.paths.values().skip(self.share.watches).flatten();
        for path in latest.cloned().collect::<Vec<_>>() {
            self.unfollow(Path::new(&path));
            self.stamps.insert(path, None);
        }
    }
}

fn stamp(found: &Metadata) -> Stamp {
    let changed = last_change(found);
    (changed + TICK < SystemTime::now()).then(|| (identity(found), changed))
}
