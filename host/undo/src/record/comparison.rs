//! Compares trees on the disk with a snapshot's entries, on every core, the nearest directories first.
//!
//! A file that has not changed costs one system call, and a directory that has not is not read.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mortise_disk::{self as disk, Watcher};
use parking_lot::Mutex;
use rustix::fs::{FileType, OFlags, Stat};

use super::entries::{Entries, Entry, Listing};
use crate::scan::{self, Descent, Stamp};
use crate::state::{Attributes, State};

/// A patch for each directory that differs. It also has every file that has no copy.
pub(super) type Patches = BTreeMap<OsString, Listing>;

pub(super) struct Comparison<'a> {
    entries: &'a Entries,
    watcher: Mutex<Option<&'a mut Watcher>>,
    /// Asked about each directory before it is read.
    descend: &'a (dyn Fn(&Path, &File, bool) -> Descent + Sync),
    /// By directory, the names that are known to have been written, whatever their stamps.
    written: HashMap<&'a OsStr, HashSet<&'a OsStr>>,
    started: i64,
    linked: Mutex<Vec<PathBuf>>,
    names: AtomicUsize,
}

pub(super) struct Differences {
    pub(super) patches: Patches,
    /// The files that have other names too. The watcher tells only of the name that was used.
    pub(super) linked: Vec<PathBuf>,
}

/// What is at one path.
#[derive(Default)]
struct Visit {
    entry: Entry,
    /// For a directory that was looked into. Its subdirectories are left to their own visits.
    patch: Listing,
    subdirectories: Vec<PathBuf>,
}

impl<'a> Comparison<'a> {
    /// `descend` is also told whether the directory was looked into before.
    pub(super) fn new(
        entries: &'a Entries,
        watcher: Option<&'a mut Watcher>,
        descend: &'a (dyn Fn(&Path, &File, bool) -> Descent + Sync),
        written_files: impl Iterator<Item = &'a Path>,
    ) -> Self {
        let mut written = HashMap::<_, HashSet<_>>::new();
        for (directory, name) in written_files.filter_map(split) {
            written.entry(directory.as_os_str()).or_default().insert(name);
        }
        Self {
            entries,
            watcher: watcher.into(),
            descend,
            written,
            started: scan::now(),
            linked: Mutex::default(),
            names: 0.into(),
        }
    }

    /// None of `tops` may be in another. It gives up once it has met more than `max_names`.
    pub(super) fn run(self, tops: &[PathBuf], max_names: usize) -> Option<Differences> {
        let mut patches = Patches::new();
        let mut listed = HashSet::new();
        let mut level = tops.to_vec();
        let mut are_tops = true;
        while !level.is_empty() {
            let is_within_limit = || self.names.load(Relaxed) <= max_names;
            let visits = scan::map_all(&mut level, |it| is_within_limit().then(|| self.visit(it)));
            for (path, visit) in std::mem::take(&mut level).into_iter().zip(visits) {
                let Visit { entry, patch, subdirectories } = visit?;
                let is_listed = entry.is_listed;
                self.add_entry(&mut patches, &path, entry, are_tops);
                if is_listed {
                    if !patch.entries.is_empty() || patch.stamp != self.known_stamp(&path) {
                        patches.insert(path.clone().into(), patch);
                    }
                    level.extend(subdirectories);
                    listed.insert(path.into_os_string());
                }
            }
            are_tops = false;
        }
        let known = tops.iter().flat_map(|top| self.entries.listings_from(top));
        for (directory, listing) in known.filter(|(it, _)| !listed.contains(it.as_os_str())) {
            let gone = listing.entries.iter().map(|(name, _)| (name.clone(), Entry::default()));
            patches.insert(directory.into(), Listing { stamp: None, entries: gone.collect() });
        }
        patches.values_mut().for_each(Listing::sort);
        Some(Differences { patches, linked: self.linked.into_inner() })
    }

    /// Puts what a visit found in the patch of the directory above.
    fn add_entry(&self, patches: &mut Patches, path: &Path, entry: Entry, is_top: bool) {
        let known = self.entries.get(path);
        let Some((parent, name)) = split(path) else { return };
        if is_as_known(&entry, known) && (is_top || !entry.is_missing()) {
            return;
        }
        let unchanged = || Listing { stamp: self.known_stamp(parent), entries: Vec::new() };
        let patch = patches.entry(parent.into()).or_insert_with(unchanged);
        // A stamp vouches only for the names that were read with it.
        if entry.is_missing() || (is_top && known.is_none()) {
            patch.stamp = None;
        }
        patch.entries.push((name.into(), entry));
    }

    fn known_stamp(&self, directory: &Path) -> Option<Stamp> {
        self.entries.listing(directory)?.stamp
    }

    fn visit(&self, path: &Path) -> Visit {
        let known = self.entries.get(path);
        let opened = scan::open(path, OFlags::DIRECTORY);
        opened.and_then(|it| self.visit_directory(path, &it, known)).unwrap_or_else(|_| {
            let seen = scan::reach(path).ok().and_then(|(at, name)| scan::look_at(at, name));
            let was_written = split(path).is_some_and(|(directory, name)| {
                self.written.get(directory.as_os_str()).is_some_and(|it| it.contains(name))
            });
            let entry = seen.map(|(state, stat)| {
                self.note_links(&state, &stat, || path.to_owned());
                self.entry(state, &stat, known, was_written)
            });
            Visit { entry: entry.unwrap_or_default(), ..Visit::default() }
        })
    }

    fn visit_directory(
        &self,
        path: &Path,
        opened: &File,
        known: Option<&Entry>,
    ) -> io::Result<Visit> {
        let descent = (self.descend)(path, opened, known.is_some_and(|it| it.is_listed));
        let mut is_local = false;
        if let Descent::List = descent {
            let found = opened.metadata()?;
            if let Some(watcher) = &mut *self.watcher.lock() {
                watcher.follow(path, &found);
                is_local = watcher.is_local(path, &found);
            }
        }
        // After the watch has begun, so that no change falls between the two.
        let stat = rustix::fs::fstat(opened)?;
        let mut visit = Visit::default();
        let mut state = State::Directory(Attributes::of(&stat));
        match descent {
            Descent::List => {
                let stamp = self.settled_stamp(&stat).filter(|_| is_local);
                visit = self.look_into(path, opened, stamp)?;
            }
            Descent::Pass => {}
            Descent::LeaveOut(why) => state = State::LeftOut(why),
        }
        let is_listed = matches!(descent, Descent::List);
        Ok(Visit { entry: Entry { state, stamp: Some(inode_of(&stat)), is_listed }, ..visit })
    }

    fn look_into(&self, path: &Path, opened: &File, stamp: Option<Stamp>) -> io::Result<Visit> {
        let none = Listing::default();
        let known = self.entries.listing(path).unwrap_or(&none);
        let written = self.written.get(path.as_os_str());
        let mut visit =
            Visit { patch: Listing { stamp, ..Listing::default() }, ..Visit::default() };

        // Each with whether it seems to be a directory.
        let mut names = Vec::<(Cow<'_, OsStr>, bool)>::new();
        if stamp.is_some() && stamp == known.stamp {
            names.extend(known.entries.iter().map(|(name, it)| (name.into(), it.is_listed)));
        } else {
            disk::list(opened, |it| {
                names.push((it.name.to_owned().into(), it.kind == FileType::Directory));
            })?;
            names.sort_unstable();
            names.dedup_by(|next, kept| next.0 == kept.0);
            let is_there =
                |name: &OsStr| names.binary_search_by(|(it, _)| (**it).cmp(name)).is_ok();
            let gone = known.entries.iter().filter(|(name, _)| !is_there(name));
            visit.patch.entries.extend(gone.map(|(name, _)| (name.clone(), Entry::default())));
        }
        self.names.fetch_add(names.len(), Relaxed);

        for (name, seems_directory) in names {
            let seen = (!seems_directory).then(|| scan::look_at(opened, &name));
            let entry = match seen {
                None | Some(Some((State::Directory(_), _))) => {
                    visit.subdirectories.push(path.join(name));
                    continue;
                }
                Some(Some((state, stat))) => {
                    let was_written = written.is_some_and(|it| it.contains(&*name));
                    self.note_links(&state, &stat, || path.join(&name));
                    self.entry(state, &stat, known.get(&name), was_written)
                }
                Some(None) => {
                    visit.patch.stamp = None;
                    Entry::default()
                }
            };
            if !is_as_known(&entry, known.get(&name)) {
                visit.patch.entries.push((name.into_owned(), entry));
            }
        }
        Ok(visit)
    }

    /// A file that is as the snapshot has it keeps its hash, and so is not read.
    fn entry(&self, state: State, stat: &Stat, known: Option<&Entry>, was_written: bool) -> Entry {
        if state.is_directory() {
            return Entry { state, stamp: Some(inode_of(stat)), is_listed: false };
        }
        match known.filter(|known| !was_written && known.has_copy_of(Stamp::of(stat))) {
            Some(known) => known.clone(),
            None => Entry { state, stamp: self.settled_stamp(stat), is_listed: false },
        }
    }

    fn note_links(&self, state: &State, stat: &Stat, path: impl FnOnce() -> PathBuf) {
        if state.file().is_some() && stat.st_nlink > 1 {
            self.linked.lock().push(path());
        }
    }

    fn settled_stamp(&self, stat: &Stat) -> Option<Stamp> {
        Some(Stamp::of(stat)).filter(|stamp| stamp.is_settled_at(self.started))
    }
}

/// Whether the snapshot can stay as it is. Not for a file with no copy, since there may be room for one now.
fn is_as_known(entry: &Entry, known: Option<&Entry>) -> bool {
    let lacks_copy = entry.state.file().is_some_and(|file| file.contents.is_err());
    !lacks_copy && known.map_or(entry.is_missing(), |known| known == entry)
}

/// A directory's time moves with its entries, so only its inode says that it is the same.
fn inode_of(directory: &Stat) -> Stamp {
    Stamp { changed: 0, ..Stamp::of(directory) }
}

fn split(path: &Path) -> Option<(&Path, &OsStr)> {
    path.parent().zip(path.file_name())
}
