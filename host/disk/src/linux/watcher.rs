//! Tells which directories and files have changed: by inotify as far as Mortise's share of the
//! user's watches goes, and by their change times beyond that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mortise_log::OrLog;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Identity, identity, is_on_local_disk, last_change};
use crate::{Change, Interest};

/// Two changes within one tick of a disk's clock look like one. The coarsest ticks this slowly.
const TICK: Duration = Duration::from_secs(2);

/// The machine's limit on a user's watches, and that of the user namespace.
const QUOTAS: [&str; 2] =
    ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];

const SHARES: usize = 16;

/// One watcher's part of the watches that the user's editor and dev servers also need.
///
/// The first two watchers get an eighth each, the next two a sixteenth, and so on. However many run,
/// half is left.
pub struct Share {
    watches: usize,
    /// A name that only one process can have, and that is free again however it ends.
    _claim: Option<UnixDatagram>,
}

impl Share {
    /// Must run in the user's own namespaces.
    pub fn claim() -> Self {
        let read = |file| fs::read_to_string(file).ok()?.trim().parse::<usize>().ok();
        let quota = QUOTAS.into_iter().filter_map(read).min().unwrap_or(0);
        let user = rustix::process::geteuid().as_raw();
        let claim = |number: usize| {
            let name = SocketAddr::from_abstract_name(format!("mortise-watches-{user}-{number}"));
            let socket = name.and_then(|name| UnixDatagram::bind_addr(&name)).ok()?;
            Some(Self { watches: quota >> (3 + number / 2), _claim: Some(socket) })
        };
        (0..SHARES).find_map(claim).unwrap_or(Self { watches: 0, _claim: None })
    }
}

/// `None` where the last change is so recent that the next might not show.
type Stamp = Option<(Identity, SystemTime)>;

pub struct Watcher {
    share: Share,
    interest: Interest,
    inotify: Option<OwnedFd>,
    /// A directory that is mounted twice has one watch and two paths.
    paths: BTreeMap<i32, BTreeSet<PathBuf>>,
    watches: HashMap<PathBuf, i32>,
    stamps: HashMap<PathBuf, Stamp>,
    is_local: HashMap<u64, bool>,
}

impl Watcher {
    pub fn new(share: Share, interest: Interest) -> Self {
        let open = || {
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                .or_warn("watch files, which are polled instead")
        };
        Self {
            inotify: (share.watches > 0).then(open).flatten(),
            share,
            interest,
            paths: BTreeMap::new(),
            watches: HashMap::new(),
            stamps: HashMap::new(),
            is_local: HashMap::new(),
        }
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
        self.stamps.keys().map(PathBuf::as_path)
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.watches.contains_key(path) || self.stamps.contains_key(path)
    }

    /// Call this before reading what is at `path`, so that no change falls between the two.
    pub fn follow(&mut self, path: &Path, found: &Metadata) {
        let watch = self.watch(path, found);
        if watch.is_none() || watch != self.watches.get(path).copied() {
            self.unfollow(path);
        }
        match watch {
            Some(watch) => {
                self.paths.entry(watch).or_default().insert(path.to_owned());
                self.watches.insert(path.to_owned(), watch);
            }
            None => _ = self.stamps.insert(path.to_owned(), stamp(found)),
        }
    }

    pub fn unfollow(&mut self, path: &Path) {
        self.stamps.remove(path);
        let Some((watch, inotify)) = self.watches.remove(path).zip(self.inotify.as_ref()) else {
            return;
        };
        let paths = self.paths.entry(watch).or_default();
        paths.remove(path);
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
            let paths = self.paths.get(&event.wd()).into_iter().flatten().cloned();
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
        let outdated = self.stamps.iter().filter(|(path, known)| !is_current(path, known));
        outdated.map(|(path, _)| Change::Itself(path.clone())).collect()
    }

    fn watch(&mut self, path: &Path, found: &Metadata) -> Option<i32> {
        let has_room = self.paths.len() < self.share.watches || self.watches.contains_key(path);
        let disk = self.is_local.entry(found.dev());
        (has_room && *disk.or_insert_with(|| is_on_local_disk(path))).then_some(())?;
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
        self.share.watches = self.paths.len() / 2;
        tracing::warn!("your inotify watches are used up, so more directories are polled");
        let latest = self.paths.values().skip(self.share.watches).flatten();
        for path in latest.cloned().collect::<Vec<_>>() {
            self.unfollow(&path);
            self.stamps.insert(path, None);
        }
    }
}

fn stamp(found: &Metadata) -> Stamp {
    let changed = last_change(found);
    (changed + TICK < SystemTime::now()).then(|| (identity(found), changed))
}
