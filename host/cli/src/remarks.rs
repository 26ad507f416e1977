//! What a run with no screen tells the user on standard error.

use std::collections::BTreeSet;

use mortise::{CompactionReason, Denial, Event, RunError, ToolCall};
use mortise_tui::NestedCalls;
use parking_lot::Mutex;

use crate::terminal::{note, one_line};

/// Where the lines about nested calls are cut.
const COLUMNS: usize = 160;

#[derive(Default)]
pub struct Remarks(Mutex<State>);

#[derive(Default)]
struct State {
    told: BTreeSet<Denial>,
    /// The model's calls that are under way.
    running: Vec<(ToolCall, NestedCalls)>,
}

impl Remarks {
    pub fn observe(&self, event: Event<'_>) {
        let State { told, running } = &mut *self.0.lock();
        match event {
            Event::ToolExecutionStart(call) | Event::ToolExecutionEnd { call, .. }
                if call.parent.is_some() =>
            {
                running.iter_mut().for_each(|(root, nested)| nested.observe(root, event));
            }
            Event::ToolExecutionStart(call) => running.push((call.clone(), NestedCalls::default())),
            Event::ToolExecutionEnd { call, result, .. } => {
                if let Some(place) = running.iter().position(|(it, _)| it.id == call.id) {
                    running.remove(place).1.lines(call, COLUMNS).iter().for_each(|it| note(it));
                }
                // The model may not pass a denial on, and only the user can lift it.
                for denial in result.receipt.denials.iter().filter(|&it| told.insert(it.clone())) {
                    note(&one_line(&format!("{}: {denial}", call.name)));
                }
            }
            event => remark(event),
        }
    }
}

/// Tells the user, on standard error, of trouble and of what is holding up the answer.
pub fn remark(event: Event<'_>) {
    let text = match event {
        Event::Warning(warning) => return note(&format!("warning: {warning}")),
        Event::Notice { plugin, text } => {
            return text.lines().for_each(|line| note(&one_line(&format!("{plugin}: {line}"))));
        }
        Event::AutoRetryStart { attempt, max_attempts, delay, error } => {
            format!(
                "warning: {error}; retry {attempt} of {max_attempts} in {:.1} s",
                delay.as_secs_f64()
            )
        }
        Event::CompactionEnd { result: Ok(done), .. } => format!(
            "Compacted the context from {} to about {} tokens.",
            done.tokens_before, done.estimated_tokens_after
        ),
        Event::CompactionEnd {
            reason: CompactionReason::Threshold,
            result: Err(RunError::Model(error)),
        } => {
            format!("warning: {error}")
        }
        _ => return,
    };
    note(&one_line(&text));
}
