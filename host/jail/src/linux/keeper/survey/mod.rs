//! Finds the files that are protected by their name or kind, wherever in a tree they are.
//!
//! A tree is read once. After that, only the directories that have changed are read again.

mod queue;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io;
use std::mem::take;
use std::ops::Bound;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{DirEntryExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mortise_disk::{Change, Interest, Share, Watcher};
use mortise_disk::{Identity, identity, is_missing};
use mortise_git::is_git_name;
use mortise_policy::is_env_file;

use self::queue::Queue;
use crate::platform::wire::Found;

/// How often the directories that have no watch are checked while a program runs.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);
/// In a huge tree, the pause is this many times as long as the check.
const CHECK_PAUSE: u32 = 50;

/// No program may ever need them, so no more directories than this are read ahead.
const MAX_READ_AHEAD: usize = 100_000;

pub(super) struct Survey {
    watcher: Watcher,
    /// Those that are read to the bottom.
    trees: Vec<PathBuf>,
    /// Every directory that was asked for. No watch tells when one of these is replaced.
    tops: HashMap<PathBuf, Option<Identity>>,
    directories: BTreeMap<PathBuf, Directory>,
    found: BTreeMap<PathBuf, Found>,
    /// Every directory that has been read, even if it has gone or was renamed.
    met: HashSet<Identity>,
    /// To read at once.
    pending: Queue,
    /// Changed in a way that can wait until somebody asks.
    stale: HashSet<PathBuf>,
    /// Names that count as news wherever they appear, as `.env` and `.git` do.
    followed: HashSet<OsString>,
    news: BTreeSet<PathBuf>,
    next_check: Instant,
}

#[derive(Default)]
struct Directory {
    /// With their inode numbers.
    subdirectories: HashMap<OsString, u64>,
    found: Vec<PathBuf>,
}

impl Survey {
    pub(super) fn new(share: Share) -> Self {
        Self {
            watcher: Watcher::new(share, Interest::Names),
            trees: Vec::new(),
            tops: HashMap::new(),
            directories: BTreeMap::new(),
            found: BTreeMap::new(),
            met: HashSet::new(),
            pending: Queue::default(),
            stale: HashSet::new(),
            followed: HashSet::new(),
            news: BTreeSet::new(),
            next_check: Instant::now(),
        }
    }

    /// What is now anywhere in `trees`, and directly in `directories`. None may be in one of `trees`.
    pub(super) fn of(
        &mut self,
        trees: &[PathBuf],
        directories: &[PathBuf],
    ) -> Vec<(PathBuf, Found)> {
        self.add(trees, directories);
        self.refresh();
        let deep = trees.iter().flat_map(|tree| beneath(&self.found, tree));
        let shallow = directories.iter().filter_map(|directory| self.directories.get(directory));
        let shallow =
            shallow.flat_map(|it| &it.found).filter_map(|it| self.found.get_key_value(it));
        deep.chain(shallow).map(|(path, found)| (path.clone(), *found)).collect()
    }

    /// Does the reading for a later [`Self::of`], for as long as `goes_on` says.
    pub(super) fn read_ahead(
        &mut self,
        trees: &[PathBuf],
        directories: &[PathBuf],
        goes_on: impl Fn() -> bool,
    ) {
        self.add(trees, directories);
        self.queue_changed();
        for _ in (0..MAX_READ_AHEAD).take_while(|_| goes_on()) {
            let Some(directory) = self.pending.pop() else {
                return tracing::debug!("the survey is ready for the first program");
            };
            self.read(&directory);
        }
    }

    /// Takes the events when [`Self::as_fd`] is readable, and gives the `.env` files and followed
    /// names that they tell of. It reads no directory, and so is quick.
    pub(super) fn hear(&mut self) -> Vec<PathBuf> {
        let changes = self.watcher.events();
        let saved = changes.iter().filter_map(|change| match change {
            Change::Itself(file) if self.found.get(file) == Some(&Found::Env) => Some(file.clone()),
            Change::Entry { directory, name, .. } if self.is_guarded(name) => {
                Some(directory.join(name))
            }
            _ => None,
        });
        let mut saved: Vec<_> = saved.collect();
        saved.dedup();
        self.note(changes);
        saved
    }

    /// Reads what could bring news. Call it after [`Self::hear`], and when [`Self::due`] has come.
    pub(super) fn keep_up(&mut self) {
        match self.due().is_some_and(|due| due <= Instant::now()) {
            true => self.refresh(),
            false => self.read_pending(),
        }
    }

    pub(super) fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        self.watcher.as_fd()
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.watcher.has_unwatched().then_some(self.next_check)
    }

    /// The `.env` files, repositories and followed names that may have changed since the last call.
    pub(super) fn take_news(&mut self) -> BTreeSet<PathBuf> {
        take(&mut self.news)
    }

    pub(super) fn follow_name(&mut self, name: &OsStr) {
        self.followed.insert(name.to_owned());
    }

    pub(super) fn is_repository(&self, git: &Path) -> bool {
        self.found.get(git) == Some(&Found::Git)
    }

    /// Whether this directory has ever been seen under another name than `.git`.
    pub(super) fn has_met(&self, directory: Identity) -> bool {
        self.met.contains(&directory)
    }

    fn add(&mut self, trees: &[PathBuf], directories: &[PathBuf]) {
        for tree in trees {
            if !self.is_in_a_tree(tree) {
                self.stale.extend(beneath(&self.directories, tree).map(|(path, _)| path.clone()));
                self.trees.push(tree.clone());
            }
        }
        for top in trees.iter().chain(directories) {
            self.tops.entry(top.clone()).or_default();
        }
    }

    fn refresh(&mut self) {
        self.queue_changed();
        self.read_pending();
    }

    fn queue_changed(&mut self) {
        let start = Instant::now();
        self.note(self.watcher.outdated());
        self.next_check = Instant::now() + CHECK_INTERVAL.max(start.elapsed() * CHECK_PAUSE);
        self.note(self.watcher.events());
        self.check_tops();
        for directory in take(&mut self.stale) {
            if self.directories.contains_key(&directory) {
                self.pending.push(directory);
            }
        }
    }

    fn check_tops(&mut self) {
        let mut tops = take(&mut self.tops);
        for (top, known) in &mut tops {
            let now =
                fs::symlink_metadata(top).ok().filter(|it| it.is_dir()).map(|it| identity(&it));
            if std::mem::replace(known, now).is_some_and(|before| Some(before) != now) {
                self.forget(top);
            }
        }
        for top in tops.iter().filter_map(|(top, known)| known.map(|_| top)) {
            if !self.directories.contains_key(top) {
                self.pending.push(top.clone());
            }
        }
        self.tops = tops;
    }

    fn note(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Anything => {
                    self.directories.keys().for_each(|path| self.pending.push(path.clone()));
                }
                Change::Itself(path) if self.found.get(&path) == Some(&Found::Env) => {
                    path.parent().into_iter().for_each(|parent| self.pending.push(parent.into()));
                }
                Change::Itself(directory) => _ = self.stale.insert(directory),
                Change::Entry { directory, name, is_new_directory } => {
                    if is_new_directory && !is_git_name(&name) && self.is_in_a_tree(&directory) {
                        self.add_subdirectory(&directory, &name);
                    }
                    if is_git_name(&name) || self.is_guarded(&name) {
                        self.pending.push(directory);
                    } else {
                        self.stale.insert(directory);
                    }
                }
            }
        }
    }

    /// Reading the parent again for each would take quadratic time while a package manager fills it.
    fn add_subdirectory(&mut self, parent: &Path, name: &OsStr) {
        let path = parent.join(name);
        let Some(parent) = self.directories.get_mut(parent) else { return };
        let Ok(found) = fs::symlink_metadata(&path) else { return };
        parent.subdirectories.insert(name.to_owned(), found.ino());
        self.forget(&path);
        self.pending.push(path);
    }

    fn read_pending(&mut self) {
        while let Some(directory) = self.pending.pop() {
            self.read(&directory);
        }
    }

    fn read(&mut self, path: &Path) {
        let before = self.strike(path);
        let mut directory = Directory::default();
        match self.list(path, &mut directory) {
            Ok(()) => {}
            Err(error) if is_missing(&error) => self.watcher.unfollow(path),
            Err(error) => {
                tracing::debug!(?path, "closed to programs, since it cannot be listed: {error}");
                self.found.insert(path.to_owned(), Found::Unlistable);
                directory.found.push(path.to_owned());
                // No watch tells when it is unlocked.
                self.stale.insert(path.to_owned());
            }
        }
        for gone in before.found.iter().filter(|it| *it != path) {
            if self.found.get(gone) != Some(&Found::Env) {
                self.watcher.unfollow(gone);
            }
        }
        for (name, inode) in &before.subdirectories {
            if directory.subdirectories.get(name) != Some(inode) {
                self.forget(&path.join(name));
            }
        }
        let subdirectories = directory.subdirectories.keys().map(|name| path.join(name));
        let unknown = subdirectories.filter(|inner| !self.directories.contains_key(inner));
        unknown.for_each(|inner| self.pending.push(inner));
        if self.watcher.follows(path) || !directory.found.is_empty() {
            self.directories.insert(path.to_owned(), directory);
        }
    }

    fn list(&mut self, path: &Path, directory: &mut Directory) -> io::Result<()> {
        let own = fs::symlink_metadata(path)?;
        own.is_dir().then_some(()).ok_or(io::ErrorKind::NotADirectory)?;
        self.met.insert(identity(&own));
        self.watcher.follow(path, &own);
        let is_in_a_tree = self.is_in_a_tree(path);
        // Going by `.` fails for a directory that can be listed but not entered.
        for entry in fs::read_dir(path.join("."))? {
            let entry = entry?;
            let Ok(kind) = entry.file_type() else { continue };
            let name = entry.file_name();
            let found = classify(&name, kind);
            if found.is_some() || self.followed.contains(&name) {
                self.news.insert(path.join(&name));
            }
            if found == Some(Found::Env)
                && let Ok(file) = entry.metadata()
            {
                self.watcher.follow(&path.join(&name), &file);
            }
            if let Some(found) = found {
                self.found.insert(path.join(&name), found);
                directory.found.push(path.join(&name));
            } else if kind.is_dir() && is_in_a_tree {
                directory.subdirectories.insert(name, entry.ino());
            }
        }
        Ok(())
    }

    fn is_guarded(&self, name: &OsStr) -> bool {
        is_env_file(name.as_ref()) || self.followed.contains(name)
    }

    fn is_in_a_tree(&self, path: &Path) -> bool {
        self.trees.iter().any(|tree| path.starts_with(tree))
    }

    /// Takes one directory out of the records, but for its watches.
    fn strike(&mut self, path: &Path) -> Directory {
        let directory = self.directories.remove(path).unwrap_or_default();
        directory.found.iter().for_each(|found| _ = self.found.remove(found));
        self.stale.remove(path);
        directory
    }

    fn forget(&mut self, tree: &Path) {
        let gone: Vec<_> = beneath(&self.directories, tree).map(|(path, _)| path.clone()).collect();
        for path in gone {
            for followed in self.strike(&path).found.iter().chain([&path]) {
                self.watcher.unfollow(followed);
            }
            self.pending.remove(path);
        }
    }
}

/// Whether `path` is part of a package, and not of the user's own work.
pub(super) fn is_installed(path: &Path) -> bool {
    path.iter().any(|name| name == "node_modules" || name == "site-packages")
}

fn beneath<'a, T>(
    map: &'a BTreeMap<PathBuf, T>,
    tree: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    let onward = map.range::<Path, _>((Bound::Included(tree), Bound::Unbounded));
    onward.take_while(move |(path, _)| path.starts_with(tree))
}

fn classify(name: &OsStr, kind: FileType) -> Option<Found> {
    match kind {
        _ if kind.is_socket() => Some(Found::Socket),
        _ if !kind.is_dir() && is_env_file(name.as_ref()) => Some(Found::Env),
        _ => is_git_name(name).then_some(Found::Git),
    }
}
