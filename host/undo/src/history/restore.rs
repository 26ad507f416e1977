//! Carries out a plan, by way of no link. What it replaces is kept first, so it can be taken back.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid};

use super::plan::{Plan, Reason};
use super::step::{Kind, Restore, Rewind, Step, StepId};
use super::unlocked::{Unlocked, set_mode};
use crate::record::{Copier, NEEDED};
use crate::scan::{self, Found};
use crate::state::{Attributes, Change, FileState, Fingerprint, Hash, State, Unkept};
use crate::store::{Store, hash_of};

/// The name of a file that is being put together, beside the one that it is to be.
pub(super) const DRAFT: &str = ".mortise-undo-draft";

impl Plan {
    pub(crate) fn carry_out(&mut self, copier: &mut Copier, rewind: Option<Rewind>) -> Result<()> {
        let store = Arc::clone(&self.store);
        let one_at_a_time = File::open(&store.own)?;
        one_at_a_time.lock()?;
        let directories = self.changes.iter().filter(|change| change.before.is_directory());
        let unlocked = Unlocked::to_look(directories.map(|change| &*change.path));
        self.keep_what_is_there(copier, &unlocked);
        self.leave_occupied_directories();

        let mut restore = Restore { is_complete: false, ..self.restore.clone() };
        restore.rewind = restore.rewind.or(rewind);
        let id = self.continues.as_ref().map_or_else(StepId::next, |step| step.id);
        self.step(id, &restore).save(&store).context("nothing was changed")?;

        let _hold = store.root.hold()?;
        let mut restorer = Restorer { store: &store, unlocked };
        let earlier = self.continues.iter().flat_map(|step| &step.changes);
        earlier.for_each(|change| restorer.remove_draft(&change.path));
        let failures = restorer.apply(&self.changes);
        self.changes.retain(|change| !failures.contains_key(&change.path));
        self.left.extend(failures);

        restore.has_left_some = self.left.values().any(Reason::yields_to_force);
        // A disk that was full may have room later, and the same command then goes on.
        restore.is_complete = !self.left.values().any(|it| matches!(it, Reason::DiskFull));
        self.step(id, &restore).save(&store)
    }

    /// Leaves what has changed since the plan was made, or cannot be kept.
    fn keep_what_is_there(&mut self, copier: &mut Copier, unlocked: &Unlocked) {
        let look = |Change { path, before, .. }: &Change| {
            let mut found = unlocked.look(path);
            if let (State::File(now), Some(planned)) = (&mut found.state, before.file())
                && now.fingerprint == planned.fingerprint
                && planned.contents.is_ok_and(|it| self.store.root.has(&it, now.fingerprint.size))
            {
                now.contents = planned.contents;
            }
            found
        };
        let mut found: Vec<_> = self.changes.iter().map(look).collect();
        let is_lost = self.changes.iter().map(|change| change.before.is_lost_in(&change.after));
        let lost =
            found.iter_mut().zip(is_lost).filter_map(|(found, is_lost)| is_lost.then_some(found));
        copier.keep(lost.filter_map(Found::job), NEEDED);
        let files = found.iter().filter_map(|it| it.state.file());
        let kept: HashMap<Fingerprint, Hash> =
            files.filter_map(|file| Some((file.fingerprint, file.contents.ok()?))).collect();

        let mut found = found.into_iter().map(|it| it.state);
        let Self { changes, left, .. } = self;
        changes.retain_mut(|Change { path, before, after, .. }| {
            let now = found.next().unwrap_or_default();
            let is_lost = before.is_lost_in(after);
            if let State::File(file) = after {
                file.contents =
                    file.contents.or_else(|why| kept.get(&file.fingerprint).copied().ok_or(why));
            }
            let reason = match (now.unkept(), after.unkept()) {
                _ if !now.is_same(before) => Some(Reason::ChangedSince),
                (_, Some(why)) if is_lost => Some(Reason::NotKept(why)),
                (Some(Unkept::NoRoom), _) if is_lost => Some(Reason::DiskFull),
                (Some(why), _) if is_lost => Some(Reason::CannotKeep(why)),
                _ => None,
            };
            *before = now;
            reason.map(|reason| left.insert(path.clone(), reason)).is_none()
        });
    }

    /// With the changes of the try before, so that a redo goes all the way back.
    fn step(&self, id: StepId, restore: &Restore) -> Step {
        let mut changes = BTreeMap::<&Path, Change>::new();
        for change in self.continues.iter().flat_map(|step| &step.changes).chain(&self.changes) {
            changes.entry(&change.path).or_insert_with(|| change.clone()).after =
                change.after.clone();
        }
        Step::ending_now(id, Kind::Restored(restore.clone()), changes.into_values().collect())
    }
}

struct Restorer<'a> {
    store: &'a Store,
    unlocked: Unlocked,
}

impl Restorer<'_> {
    /// `changes` are in the order of their paths. Gives those that it could not make.
    fn apply(&mut self, changes: &[Change]) -> BTreeMap<PathBuf, Reason> {
        let mut failures = BTreeMap::new();
        let mut attempt = |change: &Change, act: &mut dyn FnMut() -> Result<(), Reason>| {
            if !failures.contains_key(&change.path)
                && let Err(reason) = act()
            {
                failures.insert(change.path.clone(), reason);
            }
        };
        let untouched = |Change { path, before, .. }: &Change| {
            let is_untouched = before.is_directory() || scan::look(path).state.is_same(before);
            is_untouched.then_some(()).ok_or(Reason::ChangedSince)
        };
        let goes = |Change { before, after, .. }: &&Change| {
            *before != State::Missing
                && (*after == State::Missing || before.is_directory() != after.is_directory())
        };
        for change in changes.iter().rev().filter(goes) {
            attempt(change, &mut || untouched(change).and_then(|()| Ok(self.remove(change)?)));
        }
        for change in changes {
            let is_replaced = change.before != State::Missing && !goes(&change);
            attempt(change, &mut || self.put(change, is_replaced));
        }
        let made = changes.iter().filter(|change| !failures.contains_key(&change.path));
        let modes = made.filter_map(|change| match change.after {
            State::Directory(attributes) => Some((&*change.path, attributes.mode)),
            _ => None,
        });
        let unset = self.unlocked.close(modes);
        failures.extend(unset.into_iter().map(|(path, error)| (path, error.into())));
        failures
    }

    fn remove(&mut self, Change { path, before, .. }: &Change) -> io::Result<()> {
        let (directory, name) = self.reach(path)?;
        let flags = if before.is_directory() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(rustix::fs::unlinkat(directory, name, flags)?)
    }

    fn remove_draft(&mut self, beside: &Path) {
        if let Ok((directory, _)) = scan::reach(beside) {
            // There is hardly ever one.
            _ = rustix::fs::unlinkat(directory, DRAFT, AtFlags::empty());
        }
    }

    fn put(
        &mut self,
        Change { path, before, after, .. }: &Change,
        is_replaced: bool,
    ) -> Result<(), Reason> {
        match after {
            State::Missing | State::LeftOut(_) => return Ok(()),
            State::Directory(_) if is_replaced => return Ok(self.unlocked.open_to_change(path)?),
            State::File(file) if !after.is_lost_in(before) => {
                return Ok(set_mode(path, file.attributes.mode)?);
            }
            _ => {}
        }
        let (directory, name) = self.reach(path)?;
        if let State::Directory(attributes) = after {
            // It gets its own mode last, once all is in it.
            rustix::fs::mkdirat(&directory, name, Mode::RWXU).map_err(io::Error::from)?;
            set_owner(&scan::open_at(&directory, name, OFlags::DIRECTORY)?, *attributes);
            return Ok(());
        }
        self.remove_draft(path);
        let placed = self.draft(&directory, after, is_replaced).and_then(|()| {
            // A large draft takes long enough for somebody to have saved.
            if !scan::look(path).state.is_same(if is_replaced { before } else { &State::Missing }) {
                return Err(Reason::ChangedSince);
            }
            Ok(rustix::fs::renameat(&directory, DRAFT, &directory, name)
                .map_err(io::Error::from)?)
        });
        placed.inspect_err(|_| self.remove_draft(path))
    }

    fn draft(&self, directory: &OwnedFd, state: &State, is_replaced: bool) -> Result<(), Reason> {
        match state {
            State::Link(target) => {
                Ok(rustix::fs::symlinkat(target, directory, DRAFT).map_err(io::Error::from)?)
            }
            State::File(file) => self.draft_file(directory, file, is_replaced),
            _ => Ok(()),
        }
    }

    fn draft_file(
        &self,
        directory: &OwnedFd,
        state: &FileState,
        is_replaced: bool,
    ) -> Result<(), Reason> {
        let hash = state.contents.map_err(Reason::NotKept)?;
        let mut object = self
            .store
            .root
            .open(&hash, state.fingerprint.size)
            .map_err(|_| Reason::NotKept(Unkept::Expired))?;
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let draft = rustix::fs::openat(directory, DRAFT, flags, Mode::RUSR | Mode::WUSR);
        let mut draft = File::from(draft.map_err(io::Error::from)?);
        io::copy(&mut object, &mut draft)?;
        if hash_of(&draft)? != hash {
            return Err(Reason::Failed("the store's copy is damaged".into()));
        }
        let mode = set_owner(&draft, state.attributes);
        rustix::fs::fchmod(&draft, mode).map_err(io::Error::from)?;
        // A file that had other contents gets a new time, so that a build sees the change.
        if !is_replaced && let Ok(modified) = u64::try_from(state.fingerprint.modified) {
            draft.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(modified))?;
        }
        Ok(())
    }

    /// The directory that is to hold `path`, made and writable, and the name there.
    fn reach<'p>(&mut self, path: &'p Path) -> io::Result<(OwnedFd, &'p OsStr)> {
        let parent = path.parent().unwrap_or(path);
        if scan::look(parent).state == State::Missing && parent != path {
            let (above, name) = self.reach(parent)?;
            match rustix::fs::mkdirat(above, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(rustix::io::Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.unlocked.open_to_change(parent)?;
        scan::reach(path)
    }
}

/// As far as this user may. Gives the mode, less what would be a new power under another owner.
fn set_owner(file: &File, Attributes { mode, owner, group }: Attributes) -> Mode {
    let mut mode = Mode::from_raw_mode(mode as _);
    if rustix::fs::fchown(file, None, Some(Gid::from_raw(group))).is_err() {
        mode -= Mode::SGID;
    }
    if rustix::fs::fchown(file, Some(Uid::from_raw(owner)), None).is_err() {
        mode -= Mode::SUID;
    }
    mode
}

impl From<io::Error> for Reason {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            ErrorKind::DirectoryNotEmpty => Self::HoldsOtherFiles,
            _ => Self::Failed(error.to_string()),
        }
    }
}
