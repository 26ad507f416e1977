//! `/jobs`: what tools have left running in the background.

use std::sync::Arc;

use anyhow::{Result, bail};
use mortise_sandbox::{Job, Phase};
use mortise_text::terminal;

use crate::UsageError;
use crate::driver::controller::Shared;
use crate::driver::{Item, Output, Table, Update};
use crate::wording::first_words;

const OUTPUT_BYTES: u64 = 64 << 10;
const OUTPUT_LINES: usize = 40;
const LINE_CHARACTERS: usize = 500;
const BRIEF_CHARACTERS: usize = 100;

pub(super) fn run(shared: &Shared, argument: &str) -> Result<()> {
    let jobs = shared.handle().map(|handle| handle.tools.jobs()).unwrap_or_default();
    match argument.split_whitespace().collect::<Vec<_>>()[..] {
        [] if jobs.is_empty() => shared.note("No program has been left running."),
        [] => {
            let title = "Jobs: /jobs N shows the output of one, and /jobs kill N ends it".into();
            let items = jobs.iter().map(|job| item(job)).collect();
            shared.emit(Update::Output(Output::Table(Table { title, items })));
        }
        ["kill", number] => {
            let job = find(&jobs, number)?;
            let verb = if job.phase() == Phase::Running { "Ending" } else { "Already ended:" };
            job.kill();
            shared.note(format!("{verb} %{} {}", job.number, job.label));
        }
        [number] if number != "kill" => {
            let job = find(&jobs, number)?;
            let lines = last_lines(job, OUTPUT_LINES);
            let output = match (lines.is_empty(), job.phase()) {
                (false, _) => lines.join("\n"),
                (true, Phase::Running) if !job.can_print() => "(its output is redirected)".into(),
                (true, _) => "(no output)".into(),
            };
            shared.note(format!("{} {}\n{output}", heading(job), job.label));
        }
        _ => bail!(UsageError("write /jobs, /jobs N or /jobs kill N".into())),
    }
    Ok(())
}

fn find<'a>(jobs: &'a [Arc<Job>], word: &str) -> Result<&'a Job, UsageError> {
    let number = word.trim_start_matches('%').parse().ok();
    let found = jobs.iter().find(|job| Some(job.number) == number).map(Arc::as_ref);
    found.ok_or_else(|| UsageError(format!("there is no job {word:.40}; /jobs lists them")))
}

fn item(job: &Job) -> Item {
    let last = last_lines(job, 1).pop();
    let last = last.map(|line| format!(" · {}", first_words(&line, BRIEF_CHARACTERS)));
    let label = first_words(&job.label, BRIEF_CHARACTERS);
    Item::new(heading(job), label + &last.unwrap_or_default())
}

fn heading(job: &Job) -> String {
    match job.phase() {
        Phase::Running => format!("%{} running", job.number),
        Phase::Ended(Some(status)) => format!("%{} exit {status}", job.number),
        Phase::Ended(None) => format!("%{} ended", job.number),
    }
}

fn last_lines(job: &Job, count: usize) -> Vec<String> {
    let bytes = job.last_output(OUTPUT_BYTES);
    let text = terminal::render(&bytes[terminal::cut_character_length(&bytes)..]);
    let lines: Vec<_> = text.trim_end().lines().collect();
    let last = &lines[lines.len().saturating_sub(count)..];
    last.iter().map(|line| line.chars().take(LINE_CHARACTERS).collect()).collect()
}
