//! Removes what past runs left behind and nothing needs. `docs/sessions.md` lists the rules.

mod logs;
mod scratch;

use std::fs::{self, DirEntry, File};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use mortise_log::OrLog;
use mortise_store::create_private_directory;

pub(crate) use self::logs::trim_after_call;
pub(crate) use self::scratch::record_session;
pub use self::scratch::temporary_directory;
use crate::Home;

const HOUR: Duration = Duration::from_secs(3600);
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// An empty file beside the sessions, whose time is that of the last sweep.
const STAMP: &str = "swept";

/// A sweep that takes longer ends with the process, and the next run takes it up.
const EXIT_DELAY: Duration = Duration::from_millis(200);

/// For the end of a run. Unless an hour has passed since the last sweep, it costs one `stat`.
pub(crate) fn sweep_if_due(home: &Home) {
    let stamp = home.sessions().with_file_name(STAMP);
    let age = stamp.metadata().and_then(|found| found.modified()).ok().map(|time| time.elapsed());
    if age.is_some_and(|age| age.is_ok_and(|age| age < HOUR)) {
        return;
    }
    let home = home.clone();
    let (finished, has_finished) = mpsc::channel();
    let sweeper = std::thread::Builder::new().spawn(move || {
        remove_drafts(&home);
        // In this order, because removing a log makes its directory look new.
        scratch::remove_abandoned(&home);
        logs::trim(&home);
        mortise_undo::collect_if_due(&home.undo_store());
        stamp.parent().map(|it| create_private_directory(it).or_warn("note the sweep"));
        File::create(stamp).or_warn("note the sweep");
        _ = finished.send(());
    });
    sweeper.or_warn("start the sweep");
    has_finished.recv_timeout(EXIT_DELAY).or_debug("finish the sweep in this run");
}

/// A stored file is written under a name such as `.tmpA1b2C3` and then renamed, unless a kill comes.
fn remove_drafts(home: &Home) {
    for directory in [home.plugins(), home.compiled(), home.grants().with_file_name("")] {
        for entry in entries(&directory) {
            if has_name(&entry, ".tmp", 6, u8::is_ascii_alphanumeric, "") && is_older(&entry, HOUR)
            {
                fs::remove_file(entry.path()).or_warn(format_args!("remove {:?}", entry.path()));
            }
        }
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// Whether the name is `start`, `length` characters that pass `is_random`, and `end`.
fn has_name(
    entry: &DirEntry,
    start: &str,
    length: usize,
    is_random: fn(&u8) -> bool,
    end: &str,
) -> bool {
    let name = entry.file_name();
    let middle = name.to_str().and_then(|name| name.strip_prefix(start)?.strip_suffix(end));
    middle.is_some_and(|middle| middle.len() == length && middle.as_bytes().iter().all(is_random))
}

/// False if that cannot be told.
fn is_older(entry: &DirEntry, age: Duration) -> bool {
    let modified = entry.metadata().and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
