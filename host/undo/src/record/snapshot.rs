//! The state of all that native programs may write, kept up to date by a watcher.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use mortise_disk::{self as disk, Interest, Share, Watcher};
use mortise_git::is_git_name;
use mortise_log::OrLog;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::copier::{AHEAD, Copier, Limits};
use super::journal::{Record, Replay};
use crate::scan::{self, Descent, Found, Stamp};
use crate::state::{Change, State, Unkept};
use crate::store::{SNAPSHOT, Store, put_whole};

/// Past this, directories that are new to the snapshot are not looked into.
pub(super) const MAX_DIRECTORIES: usize = 100_000;

/// A file up to this size is likely to be somebody's own writing, and has a claim to more room.
const SMALL_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(super) state: State,
    /// `None` where the last change was so recent that the next might not show.
    stamp: Option<Stamp>,
    is_listed: bool,
}

#[derive(Default)]
pub(super) struct Snapshot {
    /// Those that are not beneath `roots` are the last run's, and may be out of date.
    entries: BTreeMap<PathBuf, Entry>,
    roots: Vec<PathBuf>,
    /// Programs may write any `.git`, as they may with no jail.
    includes_git: bool,
    watcher: Option<Watcher>,
    /// Where to look again. `true` where a file is known to have been written, whatever its stamp.
    suspects: BTreeMap<PathBuf, bool>,
    /// The files that could be kept but for their size or for room.
    uncopied: BTreeMap<PathBuf, Unkept>,
    listed_directories: usize,
    /// Of the files that have copies.
    kept_bytes: u64,
    /// It differs from the stored snapshot.
    has_news: bool,
}

/// What a look at the disk turned up.
#[derive(Default)]
pub(super) struct News {
    pub(super) changes: Vec<Change>,
    /// Encoded. They go into the journal after the states that they replace.
    pub(super) records: Vec<u8>,
    /// A file with several names has changed. The watcher tells only of the one that was used.
    has_linked_file: bool,
}

impl Snapshot {
    /// As a run that was killed left it.
    pub(super) fn replayed(entries: BTreeMap<PathBuf, Entry>, roots: Vec<PathBuf>) -> Self {
        let suspects = roots.iter().map(|root| (root.clone(), false)).collect();
        let listed_directories = entries.values().filter(|entry| entry.is_listed).count();
        Self { entries, roots, suspects, listed_directories, has_news: true, ..Self::default() }
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.listed_directories >= MAX_DIRECTORIES
    }

    /// What the snapshot has for `path`, if it looks into the directory that holds that.
    pub(super) fn state(&self, path: &Path) -> Option<&State> {
        let (nearest, entry) = path.ancestors().find_map(|it| Some((it, self.entries.get(it)?)))?;
        match &entry.state {
            _ if !self.covers(path) => None,
            state if nearest == path => Some(state),
            State::Directory(_) | State::LeftOut(_) if !entry.is_listed => None,
            _ => Some(&State::Missing),
        }
    }

    /// Spares `found` from being read, if it is as the snapshot has it.
    pub(super) fn recall(&self, found: &mut Found) {
        if let Some(entry) = self.entries.get(&found.path)
            && entry.stamp.is_some()
            && entry.stamp == found.stamp
            && entry.state.hash().is_some()
        {
            found.state = entry.state.clone();
        }
    }

    pub(super) fn uncopied(&self) -> impl ExactSizeIterator<Item = &Path> {
        self.uncopied.keys().map(PathBuf::as_path)
    }

    /// The files that the store's disk had no room for.
    pub(super) fn crowded_out(&self) -> impl Iterator<Item = &Path> {
        self.uncopied.iter().filter(|(_, why)| **why == Unkept::NoRoom).map(|(path, _)| &**path)
    }

    /// Takes in what the watcher has heard, and gives the paths. `/` stands for anything.
    pub(super) fn hear(&mut self) -> Vec<PathBuf> {
        let Some(watcher) = &self.watcher else { return Vec::new() };
        let heard = watcher.events().into_iter().map(|change| match change {
            disk::Change::Entry { directory, name, .. } => (directory.join(name), true),
            disk::Change::Itself(path) => (path, false),
            disk::Change::Anything => ("/".into(), false),
        });
        let heard: Vec<_> = heard.chain(watcher.unwatched().map(|it| (it.into(), false))).collect();
        let note = |(path, was_written): (PathBuf, bool)| {
            *self.suspects.entry(path.clone()).or_default() |= was_written;
            path
        };
        heard.into_iter().map(note).collect()
    }

    /// Looks at what may have changed. A `.git` that `is_watched` recordings see made is taken in.
    pub(super) fn update(&mut self, copier: &mut Copier, is_watched: bool) -> News {
        self.hear();
        let suspects = std::mem::take(&mut self.suspects);
        let mut tops = BTreeSet::new();
        for path in suspects.keys() {
            match self.covers(path) {
                true => drop(tops.insert(path.clone())),
                false => tops.extend(self.roots.iter().filter(|it| it.starts_with(path)).cloned()),
            }
        }
        // Nothing watches the directory that holds a root.
        tops.extend(self.roots.iter().filter(|root| !self.is_same_directory(root)).cloned());
        tops.extend(self.crowded_out().map(Path::to_owned));
        let was_written = |path: &Path| suspects.get(path) == Some(&true);
        let mut news = self.look_again(tops, &was_written, copier, is_watched);
        if news.has_linked_file {
            let more = self.look_everywhere(copier, is_watched);
            news.changes.extend(more.changes);
            news.records.extend(more.records);
        }
        news
    }

    /// Starts to follow `roots`. Update first: what this finds is no change.
    pub(super) fn extend(&mut self, roots: &[PathBuf], includes_git: bool, copier: &mut Copier) {
        let new: Vec<_> = roots.iter().filter(|root| !self.roots.contains(root)).cloned().collect();
        if new.is_empty() && includes_git <= self.includes_git {
            return;
        }
        if self.watcher.is_none() {
            self.watcher = Some(Watcher::new(Share::claim(), Interest::Contents));
            self.load(copier);
        }
        // A `.git` of the last run's is no reason to follow it in this one.
        let is_stale_git = |path: &&PathBuf| is_git(path) && !self.covers(path);
        let stale: Vec<_> = self.entries.keys().filter(is_stale_git).cloned().collect();
        for path in stale {
            self.entries.entry(path).and_modify(|entry| entry.is_listed = false);
        }
        self.listed_directories = self.entries.values().filter(|entry| entry.is_listed).count();
        self.roots.extend(new);
        self.includes_git |= includes_git;
        let news = self.look_everywhere(copier, false);
        copier.journal.add_encoded(&news.records);
    }

    /// Leaves it for the next run.
    pub(super) fn save(&self, store: &Store) {
        let path = store.own.join(SNAPSHOT);
        if self.roots.is_empty() {
            return;
        }
        if !self.has_news
            && let Ok(file) = File::open(&path)
        {
            file.set_modified(std::time::SystemTime::now()).or_debug("date the undo snapshot");
            return;
        }
        let mut bytes = Vec::new();
        for (path, entry) in self.entries.iter().filter(|(path, _)| self.covers(path)) {
            Record::Entry(path.clone(), Some(entry.clone())).encode(&mut bytes);
        }
        put_whole(&path, &bytes).or_warn("keep the undo snapshot for the next run");
    }

    fn load(&mut self, copier: &mut Copier) -> Option<()> {
        let _hold = copier.store.root.hold().ok()?;
        let bytes = fs::read(copier.store.own.join(SNAPSHOT)).ok()?;
        let replay = Replay::of(&bytes);
        copier.journal.add_encoded(&bytes[..replay.length()]);
        copier.journal.flush().or_warn("write the undo journal")?;
        self.entries = replay.entries;
        self.kept_bytes = self.entries.values().map(Entry::kept_bytes).sum();
        Some(())
    }

    fn is_same_directory(&self, root: &Path) -> bool {
        let found = scan::look(root);
        let inode = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.inode);
        let is_same =
            |old: &Entry| old.state == found.state && inode(old.stamp) == inode(found.stamp);
        self.entries.get(root).is_some_and(|old| old.is_listed && is_same(old))
    }

    fn look_everywhere(&mut self, copier: &mut Copier, is_watched: bool) -> News {
        self.look_again(self.roots.iter().cloned().collect(), &|_| false, copier, is_watched)
    }

    /// The copies of one snapshot must leave most of the store to the history.
    fn keep(&self, found: &mut [Found], copier: &mut Copier) {
        let (small, large): (Vec<_>, _) =
            found.iter_mut().filter_map(Found::job).partition(|job| job.size() <= SMALL_BYTES);
        let share = AHEAD.total_bytes.min(copier.store.quota_bytes / 4);
        let small_bytes: u64 = small.iter().map(|job| job.size()).sum();
        let left =
            |bytes: u64, used: u64| Limits { total_bytes: bytes.saturating_sub(used), ..AHEAD };
        copier.keep(small, left(2 * share, self.kept_bytes));
        copier.keep(large, left(share, self.kept_bytes + small_bytes));
    }

    fn look_again(
        &mut self,
        tops: BTreeSet<PathBuf>,
        was_written: &dyn Fn(&Path) -> bool,
        copier: &mut Copier,
        is_watched: bool,
    ) -> News {
        let mut tops = Vec::from_iter(tops);
        tops.dedup_by(|next, kept| next.starts_with(kept));
        // An event can come from a directory that has been left out since.
        tops.retain(|top| self.roots.contains(top) || self.state(top).is_some());
        let started = scan::now();
        let mut found = self.walk(&tops, &copier.store, is_watched);
        found.iter_mut().filter(|it| !was_written(&it.path)).for_each(|it| self.recall(it));
        let has_linked_file = found.iter().any(|it| it.is_linked && was_written(&it.path));
        self.keep(&mut found, copier);

        let mut news = News { has_linked_file, ..News::default() };
        let present: HashSet<_> = found.iter().map(|it| it.path.as_os_str()).collect();
        let beneath = tops.iter().flat_map(|top| {
            let from_top =
                self.entries.range::<Path, _>((Bound::Included(&**top), Bound::Unbounded));
            from_top.map(|(path, _)| path).take_while(move |path| path.starts_with(top))
        });
        let gone: Vec<_> =
            beneath.filter(|it| !present.contains(it.as_os_str())).cloned().collect();
        let gone = gone.into_iter().map(|path| (path, None));
        let present = found.into_iter().map(|Found { path, state, stamp, is_listed, .. }| {
            let stamp = stamp.filter(|stamp| state.is_directory() || stamp.is_settled_at(started));
            // A directory's time moves with its entries, and only its inode counts.
            let stamp =
                stamp.map(|it| if state.is_directory() { Stamp { changed: 0, ..it } } else { it });
            (path, Some(Entry { state, stamp, is_listed }))
        });
        let differs =
            |(path, entry): &(PathBuf, Option<Entry>)| self.entries.get(path) != entry.as_ref();
        let mut updates: Vec<_> = gone.chain(present).collect();
        let uncopied = |(path, entry): &(PathBuf, Option<Entry>)| {
            let why = entry.as_ref()?.state.unkept()?;
            matches!(why, Unkept::TooLarge | Unkept::NoRoom).then(|| (path.clone(), why))
        };
        let uncopied: Vec<_> = updates.iter().filter_map(uncopied).collect();
        updates.retain(differs);
        if is_watched {
            news.changes =
                updates.iter().filter_map(|(path, entry)| self.change(path, entry)).collect();
        }
        for (path, entry) in updates {
            self.set(path, entry, &mut news.records);
        }
        self.uncopied.extend(uncopied);
        news
    }

    /// `None` beneath a directory that was not looked into before, where nothing is known to be new.
    fn change(&self, path: &Path, entry: &Option<Entry>) -> Option<Change> {
        let is_new_root = !path.ancestors().any(|it| self.entries.contains_key(it));
        let before = if is_new_root { State::Missing } else { self.state(path)?.clone() };
        let after = entry.as_ref().map_or(State::Missing, |entry| entry.state.clone());
        Some(Change { path: path.to_owned(), before, after, is_doubtful: false })
    }

    fn set(&mut self, path: PathBuf, entry: Option<Entry>, records: &mut Vec<u8>) {
        self.has_news = true;
        self.uncopied.remove(&path);
        let is_listed = entry.as_ref().is_some_and(|entry| entry.is_listed);
        let was_listed = self.entries.get(&path).is_some_and(|entry| entry.is_listed);
        self.listed_directories =
            (self.listed_directories + usize::from(is_listed)).saturating_sub(was_listed.into());
        let [new, old] =
            [entry.as_ref(), self.entries.get(&path)].map(|it| it.map_or(0, Entry::kept_bytes));
        self.kept_bytes = (self.kept_bytes + new).saturating_sub(old);
        if let Some(watcher) = self.watcher.as_mut().filter(|_| was_listed && !is_listed) {
            watcher.unfollow(&path);
        }
        Record::Entry(path.clone(), entry.clone()).encode(records);
        match entry {
            Some(entry) => self.entries.insert(path, entry),
            None => self.entries.remove(&path),
        };
    }

    fn walk(&mut self, tops: &[PathBuf], store: &Store, is_watched: bool) -> Vec<Found> {
        let room = MAX_DIRECTORIES.saturating_sub(self.listed_directories);
        let shared = Mutex::new((self.watcher.take(), room));
        let descend = |path: &Path, directory: &File| {
            let was_listed = self.entries.get(path).is_some_and(|entry| entry.is_listed);
            if let Some(why) = self.leaves_out(path, directory, store, was_listed, is_watched) {
                return Descent::LeaveOut(why);
            }
            let (watcher, room) = &mut *shared.lock();
            match room.checked_sub((!was_listed).into()) {
                Some(left) => *room = left,
                None => return Descent::Pass,
            }
            if let Some((watcher, found)) = watcher.as_mut().zip(directory.metadata().ok()) {
                watcher.follow(path, &found);
            }
            Descent::List
        };
        let tops = tops.iter().map(|top| scan::look(top)).filter(|it| it.state != State::Missing);
        let found = tops.flat_map(|top| scan::walk(top, &descend)).collect();
        self.watcher = shared.lock().0.take();
        found
    }

    /// A directory that is followed stays so, whatever is put into it.
    fn leaves_out(
        &self,
        path: &Path,
        directory: &File,
        store: &Store,
        was_listed: bool,
        is_watched: bool,
    ) -> Option<Unkept> {
        if (store.is_hidden)(path) {
            Some(Unkept::Hidden)
        } else if was_listed || self.roots.iter().any(|root| root.starts_with(path)) {
            None
        } else if is_git(path) {
            let is_new = is_watched && self.state(path) == Some(&State::Missing);
            (!self.includes_git && !is_new).then_some(Unkept::Repository)
        } else {
            scan::is_rebuildable(path, directory).then_some(Unkept::Rebuildable)
        }
    }
}

impl Entry {
    fn kept_bytes(&self) -> u64 {
        self.state.file().filter(|file| file.contents.is_ok()).map_or(0, |it| it.fingerprint.size)
    }
}

pub(super) fn is_git(path: &Path) -> bool {
    path.file_name().is_some_and(is_git_name)
}
