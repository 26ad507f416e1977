//! The state of all that native programs may write, kept up to date by a watcher.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mortise_disk::{self as disk, Interest, Share, Watcher};
use mortise_git::is_git_name;
use mortise_log::OrLog;

use super::comparison::{Comparison, Differences, Patches};
use super::copier::{AHEAD, Copier, Job, Limits};
use super::entries::{Entries, Entry, Listing};
use super::journal::{Record, Replay};
use crate::rebuildable::is_rebuildable;
use crate::scan::{self, Descent, Found, Stamp};
use crate::state::{Change, State, Unkept};
use crate::store::{SNAPSHOT, Store, write_whole};

/// Past this, directories that are new to the snapshot are not looked into.
pub(super) const MAX_DIRECTORIES: usize = 100_000;

/// A file up to this size is likely to be somebody's own writing, and has a claim to more room.
const SMALL_BYTES: u64 = 1 << 20;

/// Hears each change, before the journal loses the state from before it.
pub(super) type Listener<'a> = &'a mut dyn FnMut(&Change, &mut Copier);

#[derive(Default)]
pub(super) struct Snapshot {
    /// Those that are not beneath `roots` are the last run's, and may be out of date.
    entries: Entries,
    roots: Vec<PathBuf>,
    /// Programs may write any `.git`, as they may with no jail.
    includes_git: bool,
    watcher: Option<Watcher>,
    /// Where to look again. `true` where a file is known to have been written, whatever its stamp.
    suspects: BTreeMap<PathBuf, bool>,
    /// The files that could be kept but for their size or for room.
    uncopied: BTreeMap<PathBuf, Unkept>,
    /// It differs from the stored snapshot.
    has_news: bool,
}

/// What one look at the disk covers.
struct Look<'a> {
    tops: Vec<PathBuf>,
    /// The files that are known to have been written, whatever their stamps.
    written: &'a [PathBuf],
    /// A `.git` that has been made since the last look is looked into.
    takes_new_git: bool,
    max_names: usize,
}

impl Look<'_> {
    fn at(tops: Vec<PathBuf>) -> Self {
        Self { tops, written: &[], takes_new_git: false, max_names: usize::MAX }
    }
}

impl Snapshot {
    /// As a run that was killed left it.
    pub(super) fn replayed(entries: Entries, roots: Vec<PathBuf>) -> Self {
        let suspects = roots.iter().map(|root| (root.clone(), false)).collect();
        Self { entries, roots, suspects, has_news: true, ..Self::default() }
    }

    pub(super) fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path.starts_with(root))
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.entries.listed_directories >= MAX_DIRECTORIES
    }

    /// What the snapshot has for `path`, if it looks into the directory that holds that.
    pub(super) fn state(&self, path: &Path) -> Option<&State> {
        state_in(&self.entries, path).filter(|_| self.covers(path))
    }

    /// Spares `found` from being read, if it is as the snapshot has it.
    pub(super) fn recall(&self, found: &mut Found) {
        if let Some((entry, stamp)) = self.entries.get(&found.path).zip(found.stamp)
            && entry.has_copy_of(stamp)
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

    /// Looks at what may have changed. With a `listener`, a `.git` that has been made is taken in.
    pub(super) fn update(&mut self, copier: &mut Copier, mut listener: Option<Listener<'_>>) {
        self.hear();
        let suspects = std::mem::take(&mut self.suspects);
        let mut tops = Vec::new();
        for path in suspects.keys() {
            match self.covers(path) {
                true => tops.push(path.clone()),
                false => tops.extend(self.roots.iter().filter(|it| it.starts_with(path)).cloned()),
            }
        }
        // Nothing watches the directory that holds a root.
        tops.extend(self.roots.iter().filter(|root| !self.is_same_directory(root)).cloned());
        tops.extend(self.crowded_out().map(Path::to_owned));
        let written = suspects.into_iter().filter(|(_, was_written)| *was_written);
        let written: Vec<_> = written.map(|(path, _)| path).collect();

        let takes_new_git = listener.is_some();
        let look = Look { written: &written, takes_new_git, ..Look::at(tops) };
        let Some(Differences { patches, linked }) = self.compare(look, &copier.store) else {
            return;
        };
        self.take_in(patches, copier, listener.as_mut().map(|it| &mut **it as _));

        // The other names of a file that was written can be anywhere.
        let everywhere = Look { takes_new_git, ..Look::at(self.roots.clone()) };
        if linked.iter().any(|file| written.binary_search(file).is_ok())
            && let Some(found) = self.compare(everywhere, &copier.store)
        {
            self.take_in(found.patches, copier, listener);
        }
    }

    /// Has the next update look at `paths`, whatever the watcher hears.
    pub(super) fn suspect(&mut self, paths: Vec<PathBuf>) {
        paths.into_iter().for_each(|path| _ = self.suspects.entry(path).or_default());
    }

    /// Starts to follow `roots`. Update first: what this finds is no change.
    pub(super) fn extend(&mut self, roots: &[PathBuf], includes_git: bool, copier: &mut Copier) {
        if let Some(found) = self.reach_out(roots, includes_git, usize::MAX, copier) {
            self.take_in(found.patches, copier, None);
        }
    }

    /// The first half of [`Self::extend`], which copies nothing. [`Self::take_in`] is the second.
    /// `None` if there is nothing new to follow, or that has more than `max_names`.
    pub(super) fn reach_out(
        &mut self,
        roots: &[PathBuf],
        includes_git: bool,
        max_names: usize,
        copier: &mut Copier,
    ) -> Option<Differences> {
        let new = roots.iter().filter(|root| !self.roots.contains(root));
        let new: Vec<PathBuf> = new.map(|root| root.components().collect()).collect();
        let is_git_new = includes_git && !self.includes_git;
        if new.is_empty() && !is_git_new {
            return None;
        }
        if self.watcher.is_none() {
            self.watcher =
                Some(Watcher::new(Share::claim(), Interest::Contents).closed_in_background());
            self.load(copier);
        }
        // A `.git` of the last run's is no reason to follow it in this one.
        let directories = self.entries.listings().map(|(directory, _)| directory);
        let stale = directories.filter(|it| is_git(it) && !self.covers(it));
        for git in stale.map(Path::to_owned).collect::<Vec<_>>() {
            self.entries.unlist(&git);
        }
        // The way to a root may have been left out so far.
        let above = new.iter().filter_map(|root| self.entries.nearest(root));
        let above = above.map(|(path, _)| path).filter(|path| self.covers(path));
        let mut tops: Vec<_> = above.map(Path::to_owned).chain(new.iter().cloned()).collect();
        self.roots.extend(new);
        if is_git_new {
            self.includes_git = true;
            tops.clone_from(&self.roots);
        }
        self.compare(Look { max_names, ..Look::at(tops) }, &copier.store)
    }

    /// The copies of one snapshot must leave most of the store to the history.
    fn keep(&self, patches: &mut Patches, copier: &mut Copier) {
        let jobs = patches.iter_mut().flat_map(|(directory, patch)| {
            let entries = patch.entries.iter_mut();
            entries.filter_map(|(name, it)| {
                Job::new(directory.as_ref(), name, &mut it.state, &mut it.stamp)
            })
        });
        let (small, large): (Vec<_>, _) = jobs.partition(|job| job.size() <= SMALL_BYTES);
        let share = AHEAD.total_bytes.min(copier.store.quota_bytes / 4);
        let small_bytes: u64 = small.iter().map(Job::size).sum();
        let left = |bytes: u64, used: u64| Limits {
            total_bytes: bytes.saturating_sub(self.entries.kept_bytes + used),
            ..AHEAD
        };
        copier.keep(small, left(2 * share, 0));
        copier.keep(large, left(share, small_bytes));
    }

    /// Copies the files of `patches`, and makes them part of the snapshot.
    pub(super) fn take_in(
        &mut self,
        mut patches: Patches,
        copier: &mut Copier,
        listener: Option<Listener<'_>>,
    ) {
        self.keep(&mut patches, copier);
        for (directory, patch) in &mut patches {
            self.sift(directory.as_ref(), patch);
        }
        if let Some(listener) = listener {
            for (directory, patch) in &patches {
                let changes = patch.entries.iter();
                let changes = changes
                    .filter_map(|(name, it)| self.change(Path::new(directory).join(name), it));
                changes.for_each(|change| listener(&change, copier));
            }
        }
        for (directory, patch) in patches {
            let known_stamp = self.entries.listing(directory.as_ref()).and_then(|it| it.stamp);
            if !patch.entries.is_empty() || patch.stamp != known_stamp {
                self.has_news = true;
                copier.journal.add(&Record::patch(directory.as_ref(), &patch));
                self.entries.apply(directory, patch);
            }
        }
    }

    /// Leaves it for the next run.
    pub(super) fn save(&mut self, store: &Store) {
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
        let saved = write_whole(&path, |file| self.write(BufWriter::with_capacity(1 << 16, file)));
        self.has_news = saved.or_warn("keep the undo snapshot for the next run").is_none();
    }

    fn write(&self, mut file: impl Write) -> io::Result<()> {
        let mut record = Vec::new();
        for (directory, listing) in self.entries.listings() {
            let mut listing = Cow::Borrowed(listing);
            if !self.covers(directory) {
                let roots = listing.entries.iter().filter(|it| self.covers(&directory.join(&it.0)));
                listing = Cow::Owned(Listing { stamp: None, entries: roots.cloned().collect() });
            }
            record.clear();
            Record::patch(directory, &listing).encode(&mut record);
            file.write_all(&record)?;
        }
        file.flush()
    }

    fn load(&mut self, Copier { store, journal, .. }: &mut Copier) -> Option<()> {
        let _hold = store.root.hold().ok()?;
        let bytes = fs::read(store.own.join(SNAPSHOT)).ok()?;
        let replay = Replay::of(&bytes);
        journal.append(&bytes[..replay.length()]).or_warn("write the undo journal")?;
        self.entries = replay.entries;
        Some(())
    }

    fn is_same_directory(&self, root: &Path) -> bool {
        let found = scan::look(root);
        let inode = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.inode);
        let is_same =
            |old: &Entry| old.state == found.state && inode(old.stamp) == inode(found.stamp);
        self.entries.get(root).is_some_and(|old| old.is_listed && is_same(old))
    }

    fn compare(&mut self, look: Look<'_>, store: &Store) -> Option<Differences> {
        let Look { mut tops, written, takes_new_git, max_names } = look;
        tops.sort();
        tops.dedup_by(|next, kept| next.starts_with(kept));
        // An event can come from a directory that has been left out since.
        tops.retain(|top| self.roots.contains(top) || self.state(top).is_some());

        let Self { entries, roots, includes_git, watcher, .. } = self;
        // A directory that is followed stays so, whatever is put into it.
        let leaves_out = |path: &Path, directory: &File, was_listed: bool| {
            if (store.is_hidden)(path) {
                Some(Unkept::Hidden)
            } else if was_listed || roots.iter().any(|root| root.starts_with(path)) {
                None
            } else if is_git(path) {
                let is_new = takes_new_git && state_in(entries, path) == Some(&State::Missing);
                (!*includes_git && !is_new).then_some(Unkept::Repository)
            } else {
                is_rebuildable(path, directory).then_some(Unkept::Rebuildable)
            }
        };
        let listed = AtomicUsize::new(entries.listed_directories);
        let descend = |path: &Path, directory: &File, was_listed: bool| match leaves_out(
            path, directory, was_listed,
        ) {
            Some(why) => Descent::LeaveOut(why),
            None if was_listed || listed.fetch_add(1, Relaxed) < MAX_DIRECTORIES => Descent::List,
            None => Descent::Pass,
        };
        let written = written.iter().map(PathBuf::as_path);
        Comparison::new(entries, watcher.as_mut(), &descend, written).run(&tops, max_names)
    }

    /// Notes which files have no copy and which directories need no watch, and leaves in `patch`
    /// only what differs.
    fn sift(&mut self, directory: &Path, patch: &mut Listing) {
        let known = self.entries.listing(directory);
        patch.entries.retain(|(name, entry)| {
            let known = known.and_then(|listing| listing.get(name));
            match entry.state.unkept() {
                Some(why @ (Unkept::TooLarge | Unkept::NoRoom)) => {
                    self.uncopied.insert(directory.join(name), why);
                }
                _ if self.uncopied.is_empty() => {}
                _ => _ = self.uncopied.remove(&directory.join(name)),
            }
            if let Some(watcher) = &mut self.watcher
                && known.is_some_and(|known| known.is_listed && !entry.is_listed)
            {
                watcher.unfollow(&directory.join(name));
            }
            known.map_or(!entry.is_missing(), |known| known != entry)
        });
    }

    /// `None` beneath a directory that was not looked into before, where nothing is known to be new.
    fn change(&self, path: PathBuf, entry: &Entry) -> Option<Change> {
        let is_new_root = self.entries.nearest(&path).is_none();
        let before = if is_new_root { State::Missing } else { self.state(&path)?.clone() };
        Some(Change { path, before, after: entry.state.clone(), is_doubtful: false })
    }
}

/// `None` unless the directory that holds `path` was looked into.
fn state_in<'a>(entries: &'a Entries, path: &Path) -> Option<&'a State> {
    let (nearest, entry) = entries.nearest(path)?;
    match &entry.state {
        state if nearest == path => Some(state),
        State::Directory(_) | State::LeftOut(_) if !entry.is_listed => None,
        _ => Some(&State::Missing),
    }
}

pub(super) fn is_git(path: &Path) -> bool {
    path.file_name().is_some_and(is_git_name)
}
