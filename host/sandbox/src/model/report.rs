//! A sub-agent's start and end, as live output of its call. The user sees what each is at, and an
//! abort keeps the answers that there are.

use mortise_core::Progress;

use super::Task;
use crate::gate::Gate;

const TASK_CHARACTERS: usize = 200;
const ANSWER_CHARACTERS: usize = 16_000;

pub(super) struct Report {
    number: usize,
    progress: Progress,
}

impl Report {
    /// `None` for a mere question.
    pub(super) fn start(gate: &Gate, number: usize, task: &Task) -> Option<Self> {
        let Task::Agent { prompt, options } = task else { return None };
        let role = options.role.as_ref().map(|role| format!(", as {role:.64}")).unwrap_or_default();
        let rights = if options.can_write { "can write" } else { "read-only" };
        let gist = prompt.trim().lines().next().unwrap_or_default();
        gate.report(&format!("[Sub-agent {number}{role}, {rights}] {gist:.TASK_CHARACTERS$}\n"));
        Some(Self { number, progress: gate.progress.clone() })
    }

    pub(super) fn end(&self, answer: &Result<String, String>) {
        let (Ok(text) | Err(text)) = answer;
        let outcome = if answer.is_ok() { "answered" } else { "failed" };
        (self.progress)(&format!(
            "[Sub-agent {} {outcome}] {text:.ANSWER_CHARACTERS$}\n",
            self.number
        ));
    }
}
