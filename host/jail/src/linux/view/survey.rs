//! Finds the files that are protected by their name or kind, wherever in a tree they are.
//!
//! A tree is read once. After that, only the directories that have changed are read again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::ops::Bound;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// So many directories are checked by their times, which takes about a microsecond each. Watching
/// is free for each spawn, but costs milliseconds at exit and comes out of the user's quota.
const MAX_STAMPED: usize = 256;

/// Two changes within one tick of a disk's clock look like one. The coarsest ticks this slowly.
const TICK_SECONDS: i64 = 2;

/// ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS and ZFS. A shared disk can change without telling.
const LOCAL_DISKS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::platform) enum Found {
    /// Named like a `.env` file. The policy says whether it is one.
    Env,
    Git,
    Socket,
    Unlistable,
}

#[derive(Default)]
pub(in crate::platform) struct Survey {
    directories: BTreeMap<PathBuf, Directory>,
    found: BTreeMap<PathBuf, Found>,
    /// The directories that are not watched. `None` is a stamp that cannot be trusted.
    stamps: HashMap<PathBuf, Option<Stamp>>,
    watcher: Option<OwnedFd>,
    /// A directory that is mounted twice has one watch and two paths.
    watches: HashMap<i32, BTreeSet<PathBuf>>,
}

#[derive(Default)]
struct Directory {
    watch: Option<i32>,
    /// With their inode numbers.
    subdirectories: HashMap<OsString, u64>,
    found: Vec<PathBuf>,
}

/// A device, an inode, and the time of its last change, which no program can set.
type Stamp = (u64, u64, i64, i64);

impl Survey {
    /// What is in `trees` now. They must not overlap.
    pub(in crate::platform) fn of(&mut self, trees: &[PathBuf]) -> Vec<(PathBuf, Found)> {
        let mut pending = self.changed();
        let new = trees.iter().filter(|tree| !self.directories.contains_key(*tree));
        pending.extend(new.filter(|tree| is_directory(tree)).cloned());
        // Parents come first, and so can strike off the children that have gone.
        while let Some(directory) = pending.pop_first() {
            let is_top = trees.contains(&directory);
            self.read(&directory, is_top, &mut pending);
        }
        let found = trees.iter().flat_map(|tree| beneath(&self.found, tree));
        found.map(|(path, found)| (path.clone(), *found)).collect()
    }

    fn changed(&mut self) -> BTreeSet<PathBuf> {
        let is_current = |path, known: &Option<Stamp>| known.is_some() && *known == stamp(path);
        let outdated = self.stamps.iter().filter(|(path, known)| !is_current(path, known));
        let mut changed: BTreeSet<_> = outdated.map(|(path, _)| path.clone()).collect();
        let Some(watcher) = &self.watcher else { return changed };
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(watcher, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                changed.extend(self.directories.keys().cloned());
            }
            changed.extend(self.watches.get(&event.wd()).into_iter().flatten().cloned());
        }
        changed
    }

    fn read(&mut self, path: &Path, is_top: bool, pending: &mut BTreeSet<PathBuf>) {
        let before = self.strike(path);
        // Either comes before the reading, so that no change falls between the two.
        let watch = if is_top || self.stamps.len() < MAX_STAMPED { None } else { self.watch(path) };
        let stamp = if watch.is_none() { stamp(path) } else { None };
        self.unwatch(path, before.watch.filter(|&old| Some(old) != watch));

        let mut directory = Directory { watch, ..Directory::default() };
        let listed = self.list(path, &mut directory);
        if watch.is_none() || listed.is_err() {
            self.stamps.insert(path.to_owned(), stamp.filter(|_| listed.is_ok()));
        }
        for (name, inode) in &before.subdirectories {
            if directory.subdirectories.get(name) != Some(inode) {
                self.forget(&path.join(name), pending);
            }
        }
        let subdirectories = directory.subdirectories.keys().map(|name| path.join(name));
        pending.extend(subdirectories.filter(|inner| !self.directories.contains_key(inner)));
        let is_gone = |error: &io::Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        };
        if listed.is_err_and(|error| !is_gone(&error)) {
            self.found.insert(path.to_owned(), Found::Unlistable);
            directory.found.push(path.to_owned());
        }
        self.directories.insert(path.to_owned(), directory);
    }

    fn list(&mut self, path: &Path, directory: &mut Directory) -> io::Result<()> {
        // Going by `.` fails for a directory that can be listed but not entered.
        for entry in fs::read_dir(path.join("."))? {
            let entry = entry?;
            let Ok(kind) = entry.file_type() else { continue };
            let name = entry.file_name();
            let found = classify(&name, &entry);
            if let Some(found) = found {
                self.found.insert(path.join(&name), found);
                directory.found.push(path.join(&name));
            }
            if kind.is_dir() && found != Some(Found::Git) {
                directory.subdirectories.insert(name, entry.ino());
            }
        }
        Ok(())
    }

    fn watch(&mut self, path: &Path) -> Option<i32> {
        if !LOCAL_DISKS.contains(&(rustix::fs::statfs(path).ok()?.f_type as u32)) {
            return None;
        }
        if self.watcher.is_none() {
            self.watcher = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        let events = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let flags = events | WatchFlags::MOVE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let watch = inotify::add_watch(self.watcher.as_ref()?, path, flags).ok()?;
        self.watches.entry(watch).or_default().insert(path.to_owned());
        Some(watch)
    }

    fn unwatch(&mut self, path: &Path, watch: Option<i32>) {
        let Some((watch, watcher)) = watch.zip(self.watcher.as_ref()) else { return };
        let paths = self.watches.entry(watch).or_default();
        paths.remove(path);
        if paths.is_empty() {
            self.watches.remove(&watch);
            _ = inotify::remove_watch(watcher, watch);
        }
    }

    /// Takes one directory out of the records, but for its watch.
    fn strike(&mut self, path: &Path) -> Directory {
        let directory = self.directories.remove(path).unwrap_or_default();
        self.stamps.remove(path);
        directory.found.iter().for_each(|found| _ = self.found.remove(found));
        directory
    }

    fn forget(&mut self, tree: &Path, pending: &mut BTreeSet<PathBuf>) {
        let gone: Vec<_> = beneath(&self.directories, tree).map(|(path, _)| path.clone()).collect();
        for path in gone {
            let watch = self.strike(&path).watch;
            self.unwatch(&path, watch);
            pending.remove(&path);
        }
    }
}

fn beneath<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    tree: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let onward = map.range::<Path, _>((Bound::Included(tree), Bound::Unbounded));
    onward.take_while(move |(path, _)| path.starts_with(tree))
}

fn classify(name: &OsStr, entry: &DirEntry) -> Option<Found> {
    // Some disks ignore letter case, and invisible characters.
    let letters = || {
        name.as_encoded_bytes().iter().filter(|byte| byte.is_ascii()).map(u8::to_ascii_lowercase)
    };
    match entry.file_type().ok()? {
        kind if kind.is_socket() => Some(Found::Socket),
        kind if !kind.is_dir() && letters().take(4).eq(*b".env") => Some(Found::Env),
        _ => letters().eq(*b".git").then_some(Found::Git),
    }
}

fn is_directory(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// `None` for a directory that changed so lately that the next change might not show.
fn stamp(path: &Path) -> Option<Stamp> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs().cast_signed();
    let found = fs::symlink_metadata(path).ok()?;
    let stamp = (found.dev(), found.ino(), found.ctime(), found.ctime_nsec());
    (found.ctime() < now - TICK_SECONDS).then_some(stamp)
}
