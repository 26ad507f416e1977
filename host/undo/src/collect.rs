//! Frees room in the store: first what nothing names, and then the oldest.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mortise_log::OrLog;

use crate::history::Step;
use crate::record::Replay;
use crate::state::Hash;
use crate::store::{OBJECTS, RUNS, Root, SNAPSHOT, STEPS, WORKSPACES, blocks, entries};

const DAY: Duration = Duration::from_secs(24 * 3600);
const KEEPING_TIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// An empty file, whose time is that of the last collection.
const STAMP: &str = "collected";

/// A file that names objects.
struct Holder {
    path: PathBuf,
    modified: SystemTime,
    bytes: u64,
    hashes: Vec<Hash>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Of a run that may be alive, so it keeps all that it names.
    Journal,
    /// It outlives its objects, so that an undo can say what is no longer kept.
    Step,
    /// It goes before its objects, since a run takes it that they are there.
    Snapshot,
}

/// Drops what is over 30 days old, at most once a day. `directory` is as in [`crate::Settings`].
pub fn collect_if_due(directory: &Path) {
    let root = Root::within(directory);
    let age = |path: PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    let since_last = age(root.0.join(STAMP)).or_else(|| age(root.0.join(WORKSPACES)));
    if since_last.is_some_and(|age| age > DAY) {
        collect(&root, u64::MAX).or_warn("drop old changes from the undo store");
    }
}

/// Gives the bytes that are in use afterwards, which are at most `target` unless runs need more.
pub(crate) fn collect(root: &Root, target: u64) -> io::Result<u64> {
    let lock = File::open(&root.0)?;
    lock.lock()?;
    let mut sizes = object_sizes(root);
    let mut holders = holders(root)?;
    holders.sort_by_key(|it| std::cmp::Reverse((it.kind == Kind::Journal, it.modified)));

    let mut used = 0;
    let mut is_full = false;
    for Holder { path, bytes, hashes, kind, .. } in holders {
        let new: HashSet<_> = hashes.iter().filter(|&hash| sizes.contains_key(hash)).collect();
        let cost = bytes + new.iter().map(|&hash| sizes[hash]).sum::<u64>();
        let fits = kind == Kind::Journal || (!is_full && used + cost <= target);
        is_full |= !fits && kind == Kind::Step;
        if fits {
            used += cost;
            new.into_iter().for_each(|hash| _ = sizes.remove(hash));
        } else if kind == Kind::Step && used + bytes <= target.saturating_add(target / 8) {
            used += bytes;
        } else {
            fs::remove_file(path)?;
        }
    }
    sizes.keys().try_for_each(|hash| fs::remove_file(root.object(hash)))?;
    File::create(root.0.join(STAMP))?;
    tracing::debug!(used, dropped = sizes.len(), "collected the undo store");
    root.change_usage(|_| used)
}

/// Also removes the copies that a kill left unfinished.
fn object_sizes(root: &Root) -> HashMap<Hash, u64> {
    let mut sizes = HashMap::new();
    for group in entries(&root.0.join(OBJECTS)) {
        if group.file_type().is_ok_and(|kind| kind.is_file()) {
            fs::remove_file(group.path()).or_debug("remove an unfinished object");
        }
        for object in entries(&group.path()) {
            let name = [group.file_name(), object.file_name()].join("".as_ref());
            let mut hash = Hash::default();
            if hex::decode_to_slice(name.as_encoded_bytes(), &mut hash).is_ok() {
                sizes.insert(hash, object.metadata().map_or(0, |found| blocks(found.len())));
            }
        }
    }
    sizes
}

/// Also removes those that are too old.
fn holders(root: &Root) -> io::Result<Vec<Holder>> {
    let mut holders = Vec::new();
    for workspace in entries(&root.0.join(WORKSPACES)).map(|entry| entry.path()) {
        // In this order: a run writes a step or a snapshot before its journal lets go of the objects.
        for journal in entries(&workspace.join(RUNS)) {
            holders.extend(Holder::read(journal.path(), Kind::Journal)?);
        }
        for step in entries(&workspace.join(STEPS)) {
            holders.extend(Holder::read(step.path(), Kind::Step)?);
        }
        holders.extend(Holder::read(workspace.join(SNAPSHOT), Kind::Snapshot)?);
    }
    Ok(holders)
}

impl Holder {
    fn read(path: PathBuf, kind: Kind) -> io::Result<Option<Self>> {
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let found = file.metadata()?;
        let modified = found.modified()?;
        if modified.elapsed().is_ok_and(|age| age > KEEPING_TIME) && file.try_lock().is_ok() {
            return fs::remove_file(path).map(|()| None);
        }
        let hashes = match kind {
            Kind::Step => {
                Step::read(&file)?.map(|step| step.hashes().collect()).unwrap_or_default()
            }
            Kind::Journal | Kind::Snapshot => Replay::read(&file)?.hashes().collect(),
        };
        Ok(Some(Self { path, modified, bytes: blocks(found.len()), hashes, kind }))
    }
}
