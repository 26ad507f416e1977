//! The recorder: one run's snapshot and open recordings.

mod background;
mod comparison;
mod copier;
mod early;
mod entries;
mod journal;
mod notes;
mod recording;
mod recovery;
mod snapshot;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use mortise_core::FileChanges;
use mortise_log::OrLog;

use self::background::Interval;
pub(crate) use self::background::Monitor;
pub(crate) use self::copier::{Copier, NEEDED};
use self::early::EarlySnapshot;
pub(crate) use self::early::EarlyStart;
pub(crate) use self::journal::Replay;
use self::journal::{Journal, Record};
use self::notes::{Notes, max_held};
pub use self::recording::{Activity, Reach, Recording, Risk, Scope};
use self::snapshot::{MAX_DIRECTORIES, Snapshot};
use crate::history::{Label, Step, StepId, summarise};
use crate::state::{Change, Unkept};
use crate::store::Store;

pub(crate) struct Recorder {
    store: Arc<Store>,
    /// Made when something is first about to change.
    run: Option<Run>,
}

struct Run {
    copier: Copier,
    snapshot: Snapshot,
    open: BTreeMap<StepId, Notes>,
    /// Its notes are among those that are open.
    interval: Option<Interval>,
    /// Steps that the disk has yet to take. The journal has them as open.
    unsaved: Vec<Step>,
}

impl Recorder {
    pub(crate) fn new(store: Arc<Store>) -> Self {
        Self { store, run: None }
    }

    fn run(&mut self) -> Result<&mut Run> {
        if self.run.is_none() {
            self.store.create()?;
            recovery::finish_killed_runs(&self.store).or_warn("record what a killed run changed");
            let journal = Journal::create(Journal::new_path(&self.store))?;
            let copier = Copier::new(Arc::clone(&self.store), journal);
            self.run = Some(Run::new(copier, Snapshot::default()));
        }
        self.run.as_mut().context("the recorder has shut down")
    }

    fn begin_call(&mut self, label: Label) -> Result<StepId, Risk> {
        let run = self.run().map_err(Risk::failure)?;
        run.copier.forget_links();
        // Programs that are left go on changing files during the call.
        let scopes = run.end_interval().map(|(_, _, scopes)| scopes).unwrap_or_default();
        let id = StepId::next();
        run.begin(Notes::new(id, id, label), scopes);
        Ok(id)
    }

    fn before_change(&mut self, id: StepId, path: &Path, reach: Reach) -> Result<(), Risk> {
        let Run { copier, snapshot, open, .. } = self.run().map_err(Risk::failure)?;
        let notes = open.get_mut(&id).context("the call is over").map_err(Risk::failure)?;
        let at_risk = notes.prepare(path, reach, snapshot, copier);
        copier.journal.flush().map_err(Risk::failure)?;
        at_risk.map_or(Ok(()), |(path, why)| Err(unkept(&copier.store, &path, why)))
    }

    /// Goes on from a snapshot that was taken before any program ran.
    fn adopt(&mut self, early: EarlySnapshot) -> Result<()> {
        let Run { copier, snapshot, .. } = self.run()?;
        *snapshot = early.finish(copier)?;
        Ok(())
    }

    fn before_program(&mut self, id: StepId, scope: Scope) -> Result<(), Risk> {
        let run = self.run().map_err(Risk::failure)?;
        let notes = run.open.get(&id).context("the call is over").map_err(Risk::failure)?;
        let is_same = |known: &Scope| {
            Arc::ptr_eq(&known.activity, &scope.activity)
                && (&known.roots, known.includes_git) == (&scope.roots, scope.includes_git)
        };
        if !notes.scopes.iter().any(is_same) {
            run.update_snapshot();
            run.snapshot.extend(&scope.roots, scope.includes_git, &mut run.copier);
            run.watch(id, scope);
        }
        run.copier.journal.flush().map_err(Risk::failure)?;

        if let Some(path) = run.snapshot.crowded_out().next() {
            return Err(unkept(&run.copier.store, path, Unkept::NoRoom));
        }
        if run.snapshot.uncopied().len() > max_held() {
            let reason =
                "programs may write more than the store takes, and the largest files are not kept";
            return Err(Risk { reason: reason.into(), is_failure: false });
        }
        if run.snapshot.is_over_limit() {
            let reason = format!(
                "programs may write over {MAX_DIRECTORIES} directories, and only that many are kept"
            );
            return Err(Risk { reason, is_failure: false });
        }
        Ok(())
    }

    fn finish_call(&mut self, id: StepId) -> FileChanges {
        let Some(run) = &mut self.run else { return FileChanges::default() };
        let Some(notes) = run.open.get_mut(&id) else { return FileChanges::default() };
        let label = notes.label.clone();
        // Before the last look, so that nothing falls between this recording and the next.
        let mut scopes = notes.scopes.clone();
        scopes.retain(|scope| (scope.activity)().is_some());
        let activity = background::activity(scopes.iter().map(|scope| &scope.activity));

        let summary = run.finish(id, |_| {});
        if !scopes.is_empty() {
            run.begin_interval(id, label, scopes, activity.unwrap_or_default());
        }
        summary
    }

    /// Brings the history on the disk up to date.
    pub(crate) fn settle(&mut self) -> Result<()> {
        recovery::finish_killed_runs(&self.store)
            .context("cannot record what a killed run changed")?;
        match self.run {
            Some(_) => self.unrecorded(|_| Ok(())),
            None => Ok(()),
        }
    }

    /// Runs `work`, whose changes are not those of background programs.
    pub(crate) fn unrecorded(
        &mut self,
        work: impl FnOnce(&mut Copier) -> Result<()>,
    ) -> Result<()> {
        let run = self.run()?;
        run.copier.forget_links();
        let paused = run.end_interval();
        let done = run.save_steps().and_then(|()| work(&mut run.copier));
        if let Some((call, label, scopes)) = paused
            && let Some(activity) = background::activity(scopes.iter().map(|it| &it.activity))
        {
            run.update_snapshot();
            run.begin_interval(call, label, scopes, activity);
        }
        done
    }

    /// Says whether a recording is still open.
    fn tick(&mut self) -> bool {
        let Some(run) = self.run.as_mut().filter(|run| !run.open.is_empty()) else { return false };
        run.copier.journal.beat(SystemTime::now());
        if run.tick_interval() {
            run.end_interval();
        }
        true
    }

    pub(crate) fn shut_down(&mut self) {
        let is_idle = |run: &mut Run| run.open.len() == usize::from(run.interval.is_some());
        // A call that is still open closes it when that ends.
        if let Some(mut run) = self.run.take_if(is_idle) {
            run.end_interval();
            run.close().or_warn("store the last changes for undo");
        }
    }
}

impl Run {
    fn new(copier: Copier, snapshot: Snapshot) -> Self {
        Self { copier, snapshot, open: BTreeMap::new(), interval: None, unsaved: Vec::new() }
    }

    fn begin(&mut self, notes: Notes, scopes: Vec<Scope>) {
        let Notes { id, call, .. } = notes;
        self.copier.journal.add(&Record::Began { id, call, label: notes.label.clone() });
        self.open.insert(id, notes);
        scopes.into_iter().for_each(|scope| self.watch(id, scope));
    }

    /// The snapshot must be up to date.
    fn watch(&mut self, id: StepId, scope: Scope) {
        let Some(notes) = self.open.get_mut(&id) else { return };
        self.copier.journal.add(&Record::Watches(id, scope.roots.iter().map(Into::into).collect()));
        notes.scopes.push(scope);
        for path in self.snapshot.uncopied().take(max_held()) {
            if notes.watches(path) {
                notes.hold(path);
            }
        }
    }

    /// Tells each open recording what has changed.
    fn update_snapshot(&mut self) {
        let is_watched = self.open.values().any(|notes| !notes.scopes.is_empty());
        let mut tell = |change: &Change, copier: &mut Copier| {
            self.open.values_mut().for_each(|notes| notes.hear(change, copier));
        };
        self.snapshot.update(&mut self.copier, is_watched.then_some(&mut tell as _));
    }

    /// Makes a step of a recording. `judge` can drop changes, or doubt them.
    fn finish(&mut self, id: StepId, judge: impl FnOnce(&mut Vec<Change>)) -> FileChanges {
        if self.open.get(&id).is_some_and(|notes| !notes.scopes.is_empty()) {
            self.update_snapshot();
        }
        let Some(notes) = self.open.remove(&id) else { return FileChanges::default() };
        let call = notes.call;
        let label = notes.label.clone();
        let mut changes = notes.finish(&self.snapshot, &mut self.copier);
        judge(&mut changes);
        let summary = summarise(&self.copier.store, &changes);
        self.unsaved.push(Step::recorded(id, call, label, changes));
        self.save_steps().or_warn("store a call's changes for undo");
        summary
    }

    fn save_steps(&mut self) -> Result<()> {
        while let Some(step) = self.unsaved.first() {
            if !step.is_empty() {
                step.save(&self.copier.store)?;
            }
            self.copier.journal.add(&Record::Ended(self.unsaved.remove(0).id));
        }
        if self.open.is_empty() {
            self.copier.journal.add(&Record::Settled);
        }
        Ok(self.copier.journal.flush()?)
    }

    /// The snapshot must be up to date.
    fn begin_interval(&mut self, call: StepId, label: Label, scopes: Vec<Scope>, activity: u64) {
        self.end_interval();
        let id = StepId::next();
        self.begin(Notes::new(id, call, label), scopes);
        self.interval = Some(Interval::new(id, activity));
        self.copier.journal.flush().or_warn("write the undo journal");
    }

    /// Says whether the programs have ended.
    fn tick_interval(&mut self) -> bool {
        let Some(interval) = &mut self.interval else { return false };
        let scopes = self.open.get(&interval.id).into_iter().flat_map(|notes| &notes.scopes);
        let heard = self.snapshot.hear();
        interval.tick(heard, background::activity(scopes.map(|scope| &scope.activity)));
        if interval.has_ended() {
            interval.tick(self.snapshot.hear(), None);
        }
        interval.has_ended()
    }

    /// Gives what it takes to begin the next: the call behind it, and the programs that are left.
    fn end_interval(&mut self) -> Option<(StepId, Label, Vec<Scope>)> {
        self.tick_interval();
        let interval = self.interval.take()?;
        let Notes { call, label, scopes, .. } = self.open.get(&interval.id)?;
        let next = (!interval.has_ended()).then(|| (*call, label.clone(), scopes.clone()));
        self.finish(interval.id, |changes| interval.judge(changes));
        next
    }

    /// If this fails the journal stays, for a later run to finish.
    fn close(mut self) -> Result<()> {
        self.save_steps()?;
        self.snapshot.save(&self.copier.store);
        self.copier.journal.remove();
        Ok(())
    }
}

fn unkept(store: &Store, path: &Path, why: Unkept) -> Risk {
    let reason = format!("{} cannot be kept: {why}", store.shorten(path).display());
    Risk { reason, is_failure: why == Unkept::NoRoom }
}
