//! Frees room in the store: first what nothing names, and then the oldest.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mortise_log::OrLog;

use crate::history::Step;
use crate::packs::{self, ROW_BYTES, Row};
use crate::record::Replay;
use crate::state::Hash;
use crate::store::{OBJECTS, RUNS, Root, SNAPSHOT, STEPS, WORKSPACES, blocks, entries, is_draft};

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
    let since_last = age(&root.path.join(STAMP)).or_else(|| age(&root.path.join(WORKSPACES)));
    if since_last.is_some_and(|age| age > DAY) {
        collect(&root, u64::MAX).or_warn("drop old changes from the undo store");
    }
}

fn age(file: &Path) -> Option<Duration> {
    file.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Gives the bytes that are in use afterwards, which are at most `target` unless runs need more.
pub(crate) fn collect(root: &Root, target: u64) -> io::Result<u64> {
    let lock = File::open(&root.path)?;
    lock.lock()?;
    let files = object_files(root);
    let packs = read_packs(root);
    // Of the objects that no holder has claimed so far.
    let mut sizes = files.clone();
    let rows = packs.iter().flat_map(|(_, rows)| rows);
    sizes.extend(rows.map(|row| (row.hash, u64::from(row.length) + ROW_BYTES as u64)));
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
    // Of several copies, the first in a pack stays.
    let mut packed = HashSet::new();
    let mut thinned = Vec::new();
    for (pack, mut rows) in packs {
        let count = rows.len();
        rows.retain(|row| !sizes.contains_key(&row.hash) && packed.insert(row.hash));
        thinned.extend((rows.len() < count || count == 0).then_some((pack, rows)));
    }
    let mut unneeded = files.keys().filter(|&it| sizes.contains_key(it) || packed.contains(it));
    unneeded.try_for_each(|hash| fs::remove_file(root.object(hash)))?;
    // On a full disk, those that are left with nothing make room for the rest.
    thinned.sort_by_key(|(_, kept)| kept.len());
    for (pack, kept) in &thinned {
        if packs::thin_out(pack, kept).or_warn("thin out a pack of the undo store").is_none() {
            used += fs::metadata(pack).map_or(0, |found| found.len());
        }
    }
    File::create(root.path.join(STAMP))?;
    tracing::debug!(used, dropped = sizes.len(), "collected the undo store");
    root.change_usage(|_| used)
}

/// Also removes those that are unfinished or damaged.
fn read_packs(root: &Root) -> Vec<(PathBuf, Vec<Row>)> {
    let read = |pack: PathBuf| match packs::list(&pack) {
        Ok(rows) if !is_draft(&pack) => Some((pack, rows)),
        Err(error) if error.kind() != io::ErrorKind::InvalidData => None,
        _ => fs::remove_file(pack).or_debug("remove an unfinished pack").and(None),
    };
    entries(&root.packs()).map(|entry| entry.path()).filter_map(read).collect()
}

/// The sizes of those that are in no pack. Also removes the copies that a kill left unfinished.
fn object_files(root: &Root) -> HashMap<Hash, u64> {
    let mut sizes = HashMap::new();
    for group in entries(&root.path.join(OBJECTS)) {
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
    for workspace in entries(&root.path.join(WORKSPACES)).map(|entry| entry.path()) {
        for draft in entries(&workspace).map(|entry| entry.path()).filter(|it| is_draft(it)) {
            if age(&draft).is_some_and(|age| age > DAY) {
                fs::remove_file(draft).or_debug("remove an unfinished snapshot");
            }
        }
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
