//! Tells what background programs change between calls from what the user does.
//!
//! The kernel does not say who changed a file. What changes while the programs sleep is the user's.
//! What changes while they run is theirs if they are a brief job, and otherwise doubtful.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use mortise_log::OrLog;
use parking_lot::Mutex;

use super::{Activity, Recorder};
use crate::history::StepId;
use crate::state::Change;

const TICK: Duration = Duration::from_millis(100);

/// A brief job runs in no more ticks than this, however long it sleeps, and then ends.
const BRIEF_TICKS: u32 = 10;

/// Past this many paths of either kind, all count as of that kind.
const MAX_PATHS: usize = 100_000;

/// The time between two calls, while programs are left.
pub(super) struct Interval {
    pub(super) id: StepId,
    activity: Option<u64>,
    ran_in_last_tick: bool,
    running_ticks: u32,
    while_running: HashSet<PathBuf>,
    while_asleep: HashSet<PathBuf>,
}

impl Interval {
    pub(super) fn new(id: StepId, activity: u64) -> Self {
        Self {
            id,
            activity: Some(activity),
            ran_in_last_tick: false,
            running_ticks: 0,
            while_running: HashSet::new(),
            while_asleep: HashSet::new(),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.activity.is_none()
    }

    /// `activity` was read after `heard`, so the work behind a change can lie in the tick before.
    pub(super) fn tick(&mut self, heard: Vec<PathBuf>, activity: Option<u64>) {
        let ran = std::mem::replace(&mut self.activity, activity) != activity;
        self.running_ticks += u32::from(ran);
        let paths = match ran | std::mem::replace(&mut self.ran_in_last_tick, ran) {
            true => &mut self.while_running,
            false => &mut self.while_asleep,
        };
        paths.extend(heard);
        if paths.len() > MAX_PATHS {
            *paths = HashSet::from(["/".into()]);
        }
    }

    /// Leaves the changes that the programs may have made.
    pub(super) fn judge(&self, changes: &mut Vec<Change>) {
        let is_among =
            |paths: &HashSet<PathBuf>, path: &Path| path.ancestors().any(|it| paths.contains(it));
        let is_brief = self.has_ended() && self.running_ticks <= BRIEF_TICKS;
        changes.retain_mut(|change| {
            change.is_doubtful = !is_brief || is_among(&self.while_asleep, &change.path);
            is_among(&self.while_running, &change.path)
        });
    }
}

/// One figure for all of `programs`, which moves whenever any of them runs.
pub(super) fn activity<'a>(programs: impl Iterator<Item = &'a Activity>) -> Option<u64> {
    programs.filter_map(|activity| activity()).reduce(u64::wrapping_add)
}

/// A thread that ticks while a recording is open, and otherwise sleeps.
pub(crate) struct Monitor(Thread);

impl Monitor {
    pub(crate) fn start(recorder: &Arc<Mutex<Recorder>>) -> Option<Self> {
        let recorder = Arc::downgrade(recorder);
        let thread = thread::Builder::new().name("undo".into()).spawn(move || run(&recorder));
        Some(Self(thread.or_warn("follow background programs")?.thread().clone()))
    }

    pub(crate) fn wake(&self) {
        self.0.unpark();
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.wake();
    }
}

fn run(recorder: &Weak<Mutex<Recorder>>) {
    loop {
        thread::sleep(TICK);
        match recorder.upgrade().map(|recorder| recorder.lock().tick()) {
            Some(true) => {}
            Some(false) => thread::park(),
            None => return,
        }
    }
}
