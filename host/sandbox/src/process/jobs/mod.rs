//! `mortise:plugin/jobs`: what native programs leave running, and its output.

mod output;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mortise_jail::Leftovers;
pub use mortise_jail::Phase;
use parking_lot::Mutex;
use wasmtime::component::Resource;

use self::output::Output;
use super::{Channel, Child, Running, channel, native};
use crate::bindings::jobs;
use crate::guest::Guest;

const MAX_JOBS: usize = 32;
const MAX_LABEL_CHARACTERS: usize = 200;

/// What one call left running.
pub struct Job {
    pub number: u32,
    /// The tool's words for it, such as its command.
    pub label: String,
    leftovers: Mutex<Vec<Leftovers>>,
    output: Output,
    is_acknowledged: AtomicBool,
}

impl Job {
    pub fn phase(&self) -> Phase {
        let mut phase = Phase::Ended(None);
        for leftovers in self.leftovers.lock().iter_mut() {
            phase = leftovers.phase();
            if phase == Phase::Running {
                break;
            }
        }
        phase
    }

    /// Does not wait for its end.
    pub fn kill(&self) {
        self.leftovers.lock().iter_mut().for_each(Leftovers::kill);
    }

    /// The last `length` bytes that it printed. They stay unread for its tool.
    pub fn last_output(&self, length: u64) -> Vec<u8> {
        self.output.latest().end(length)
    }

    /// False once it has ended, or if its output was sent elsewhere.
    pub fn can_print(&self) -> bool {
        self.output.latest().can_grow()
    }

    fn describe(&self) -> jobs::Job {
        // The phase comes first, so that a job that has ended has no output still to come.
        let phase = match self.phase() {
            Phase::Running => jobs::Phase::Running,
            Phase::Ended(status) => jobs::Phase::Ended(status),
        };
        let output = self.output.latest();
        jobs::Job {
            number: self.number,
            label: self.label.clone(),
            phase,
            unread: output.unread,
            can_print: output.can_grow(),
            is_acknowledged: self.is_acknowledged.load(Relaxed),
        }
    }
}

/// One plugin's, oldest first.
#[derive(Default)]
pub(crate) struct Jobs(Mutex<Vec<Arc<Job>>>);

impl Jobs {
    pub(crate) fn all(&self) -> Vec<Arc<Job>> {
        self.0.lock().clone()
    }
}

impl Guest {
    fn jobs(&self) -> Vec<Arc<Job>> {
        if native::declares_programs(&self.gate) { self.gate.plugin.jobs() } else { Vec::new() }
    }

    fn job(&self, number: u32) -> Option<Arc<Job>> {
        self.jobs().into_iter().find(|job| job.number == number)
    }

    fn leftovers(&mut self, program: &Resource<Child>) -> wasmtime::Result<Option<Leftovers>> {
        Ok(match &mut self.table.get_mut(program)?.0 {
            Running::Native(child) => child.leftovers(),
            Running::Component(_) => None,
        })
    }

    fn add_job(
        &self,
        label: &str,
        leftovers: Vec<Leftovers>,
        pipe: &Channel,
        earlier: &str,
    ) -> Result<u32, String> {
        if leftovers.is_empty() {
            return Err("nothing is left running".into());
        }
        let mut jobs = self.gate.plugin.programs.jobs.0.lock();
        if jobs.len() == MAX_JOBS {
            let oldest = jobs.iter().position(|job| job.phase() != Phase::Running);
            jobs.remove(oldest.ok_or(format!("{MAX_JOBS} jobs are running already; end some"))?);
        }
        let output = Output::of(Arc::clone(&pipe.file), earlier).map_err(channel::describe)?;
        let number = self.gate.run.job_count.fetch_add(1, Relaxed) + 1;
        jobs.push(Arc::new(Job {
            number,
            label: label.chars().take(MAX_LABEL_CHARACTERS).collect(),
            leftovers: leftovers.into(),
            output,
            is_acknowledged: false.into(),
        }));
        Ok(number)
    }
}

impl jobs::Host for Guest {
    fn has_leftovers(&mut self, program: Resource<Child>) -> wasmtime::Result<bool> {
        Ok(self.leftovers(&program)?.is_some())
    }

    fn keep(
        &mut self,
        label: String,
        mut programs: Vec<Resource<Child>>,
        output: Resource<Channel>,
        earlier: String,
    ) -> wasmtime::Result<Result<u32, String>> {
        // Each takes a descriptor, so the same one must not count again and again.
        let mut seen = std::collections::HashSet::new();
        programs.retain(|program| seen.insert(program.rep()));
        let mut leftovers = Vec::new();
        for program in &programs {
            leftovers.extend(self.leftovers(program)?);
        }
        Ok(self.add_job(&label, leftovers, self.table.get(&output)?, &earlier))
    }

    fn all(&mut self) -> Vec<jobs::Job> {
        // A job may have changed files since the guest last looked.
        self.files.forget_lookups();
        self.jobs().iter().map(|job| job.describe()).collect()
    }

    fn read(&mut self, number: u32) -> jobs::Output {
        let Some(job) = self.job(number) else { return jobs::Output { lost: 0, data: Vec::new() } };
        let mut output = job.output.latest();
        let unread = std::mem::take(&mut output.unread);
        let data = output.end(unread);
        jobs::Output { lost: unread - data.len() as u64, data }
    }

    fn kill(&mut self, number: u32) {
        self.job(number).iter().for_each(|job| job.kill());
    }

    fn acknowledge(&mut self, number: u32) {
        self.job(number).iter().for_each(|job| job.is_acknowledged.store(true, Relaxed));
    }
}
