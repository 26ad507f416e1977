//! One plugin's native programs, which can outlive its calls.

use std::io::stderr;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};

use mortise_core::random;
use mortise_jail::{Group, Jail};
use mortise_undo::Activity;
use parking_lot::{Mutex, MutexGuard};
use rustix::event::Timespec;

use super::jobs::Jobs;
use super::native::write_unless_full;
use crate::PluginResources;

/// How long the last notices wait for room on standard error. A stalled reader must not hold up the exit.
const READER_TIME: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

#[derive(Default)]
pub(crate) struct Programs {
    pub(super) jail: OnceLock<Jail>,
    pub(crate) jobs: Jobs,
    unjailed: Mutex<Vec<Group>>,
    activity: OnceLock<Activity>,
}

impl Programs {
    pub(super) fn add_unjailed(&self, group: Group) {
        self.unjailed().push(group);
    }

    /// `owner` is what holds these.
    pub(crate) fn activity(&self, owner: &Arc<PluginResources>) -> Activity {
        let owner = Arc::downgrade(owner);
        Arc::clone(
            self.activity.get_or_init(|| Arc::new(move || owner.upgrade()?.programs.measure())),
        )
    }

    /// Programs outside the jail cannot be measured, and so count as running all the time.
    fn measure(&self) -> Option<u64> {
        let is_any_unjailed = !self.unjailed().is_empty();
        if is_any_unjailed { Some(random()) } else { self.jail.get()?.activity() }
    }

    fn unjailed(&self) -> MutexGuard<'_, Vec<Group>> {
        let mut groups = self.unjailed.lock();
        groups.retain(Group::is_alive);
        groups
    }
}

/// No call is left whose receipt could tell of what the last programs leave.
impl Drop for Programs {
    fn drop(&mut self) {
        for notice in self.jail.take().map(Jail::close).unwrap_or_default() {
            let warning = format!("warning: {:?}: {notice}.\n", notice.path());
            if !write_unless_full(stderr().as_fd(), &warning, READER_TIME) {
                break;
            }
        }
    }
}
