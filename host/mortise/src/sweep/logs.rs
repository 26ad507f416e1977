//! Bounds the logs of long outputs, taken together. A log is a file at the top of scratch space
//! with a name such as `bash-0123abcd.log`. To keep one, rename it.

use std::cmp::Reverse;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_core::Receipt;
use mortise_log::OrLog;
use mortise_plugins::{AfterCall, BUNDLED_SCRATCH};
use mortise_sandbox::Scratch;

use super::{WEEK, entries, has_name, is_older, scratch};
use crate::Home;
use crate::sessions::scratch_root;

/// For the sessions' scratch space, and again for that of runs with no session.
const MAX_BYTES: u64 = 1 << 30;
/// Logs take at most one part in this many of the room that the disk would have without them.
const SHARE_OF_ROOM: u64 = 4;

/// Trims the logs after each call that may have written one.
pub(crate) fn trim_after_call(home: &Home) -> AfterCall {
    let home = home.clone();
    Arc::new(move |receipt| {
        let home = may_have_logged(receipt).then(|| home.clone());
        Box::pin(async move {
            if let Some(home) = home
                && let Err(error) = tokio::task::spawn_blocking(move || trim(&home)).await
            {
                tracing::warn!(%error, "the logs were not trimmed");
            }
        })
    })
}

fn may_have_logged(Receipt { written, omitted, .. }: &Receipt) -> bool {
    written.iter().any(|path| *omitted > 0 || path.ends_with(".log"))
}

pub(super) fn trim(home: &Home) {
    let kept = entries(&scratch_root(home)).map(|it| it.path().join(BUNDLED_SCRATCH));
    trim_in(kept, &scratch_root(home));
    let temporary = scratch::temporary().map(|it| it.path().join(Scratch::TEMPORARY_NAME));
    trim_in(temporary, &std::env::temp_dir());
}

/// The oldest go first. The latest has just been named in a result, so only age removes it.
fn trim_in(spaces: impl Iterator<Item = PathBuf>, disk: &Path) {
    let measure = |entry: DirEntry| {
        let found = entry.metadata().ok().filter(|found| found.is_file())?;
        Some((Reverse(found.modified().ok()?), found.len(), entry))
    };
    let is_log = |entry: &DirEntry| has_name(entry, "bash-", 8, u8::is_ascii_hexdigit, ".log");
    let logs = spaces.flat_map(|space| entries(&space)).filter(is_log);
    let mut logs: Vec<_> = logs.filter_map(measure).collect();
    logs.sort_by_key(|&(time, ..)| time);

    let total: u64 = logs.iter().map(|(_, bytes, _)| bytes).sum();
    let room = mortise_disk::free_bytes(disk).unwrap_or(u64::MAX).saturating_add(total);
    let budget = MAX_BYTES.min(room / SHARE_OF_ROOM);
    let mut sum = 0;
    for (place, (_, bytes, entry)) in logs.iter().enumerate() {
        sum += bytes;
        if (place > 0 && sum > budget) || is_older(entry, WEEK) {
            fs::remove_file(entry.path()).or_warn(format_args!("remove {:?}", entry.path()));
        }
    }
}
