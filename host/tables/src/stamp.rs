//! Telling whether a file has changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The clock that dates files moves in steps of up to this.
const TICK: Duration = Duration::from_millis(20);
/// Some disks keep only whole seconds, or pairs of them.
const COARSE_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    identity: (u64, u64),
    pub(crate) size: u64,
    modified: (i64, i64),
    /// No program can set this back.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self {
            identity: (found.dev(), found.ino()),
            size: found.len(),
            modified: (found.mtime(), found.mtime_nsec()),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    /// Blind to a change of owner, which SQLite makes to each log that root opens.
    pub fn of_contents(self) -> Self {
        Self { changed: self.modified, ..self }
    }

    /// Waits until any further change would give another stamp.
    pub fn settle(self) {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { COARSE_TICK } else { TICK };
        let changed = Duration::new(seconds.max(0).cast_unsigned(), nanoseconds as u32);
        let left = (UNIX_EPOCH + changed + tick).duration_since(SystemTime::now());
        std::thread::sleep(left.unwrap_or_default().min(tick));
    }
}
