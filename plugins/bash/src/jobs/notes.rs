//! Makes a job of what a call leaves running, and tells the model of jobs that start and end.

use std::rc::Rc;
use std::time::Duration;

use mortise_sdk::jobs::{self, Job, Phase};
use mortise_sdk::process::Child;
use mortise_text::terminal::{render, size};

use super::commands::{AWAITED, LOOK_INTERVAL, is_running, read};
use super::up_to_ampersand;
use crate::runtime;
use crate::stream::Stream;
use crate::transcript::Transcript;

/// A program that cannot start has usually said so by then, which spares the model a turn.
const START_TIME: Duration = Duration::from_millis(250);

/// Up to this much of a job's last output comes with the news of its end.
const MAX_QUOTED_BYTES: u64 = 2 << 10;

/// The programs whose leftovers are still running after a moment.
pub fn survivors(transcript: &mut Transcript) -> Vec<Rc<Child>> {
    let mut programs = runtime::take_ended();
    if programs.is_empty() {
        return programs;
    }
    let settle = async {
        while !programs.is_empty() {
            runtime::sleep(LOOK_INTERVAL).await;
            programs.retain(|program| jobs::has_leftovers(program));
        }
    };
    runtime::run(START_TIME, runtime::alongside(settle, transcript.record()));
    programs
}

/// Has the host go on reading `pipe`, and says how to use the job if there is one.
pub fn keep(programs: &[Rc<Child>], pipe: &Stream, script: &str, earlier: &str) -> Option<String> {
    let pipe = pipe.channel()?;
    if programs.is_empty() {
        pipe.discard();
        return None;
    }
    let programs: Vec<_> = programs.iter().map(Rc::as_ref).collect();
    let commands: Vec<_> = script.lines().filter_map(up_to_ampersand).collect();
    let label = if commands.is_empty() { script } else { &commands.join(" ") };
    let label = label.split_whitespace().collect::<Vec<_>>().join(" ");
    let number = match jobs::keep(&label, &programs, pipe, earlier) {
        Ok(number) => number,
        Err(why) => {
            pipe.discard();
            let note =
                format!("[What this left running is no job, and its output is dropped: {why}.]");
            return programs.iter().any(|program| jobs::has_leftovers(program)).then_some(note);
        }
    };
    // In `cd app && server > log 2>&1 &`, a subshell holds the pipe and never writes to it.
    let is_redirected = |command: &&str| {
        command
            .strip_suffix("2>&1 &")
            .is_some_and(|start| start.contains('>') && !start.contains('|'))
    };
    let can_print = jobs::all().iter().any(|job| job.number == number && job.can_print)
        && (commands.is_empty() || !commands.iter().all(is_redirected));
    let job = format!("%{number}");
    Some(if can_print {
        format!(
            "[Still running, as job {job}. In later calls, `jobs {job}` prints its new output, `wait {job} --for PATTERN` waits for a new line that matches, `wait {job}` for its end, and `kill {job}` ends it.]"
        )
    } else {
        format!(
            "[Still running, as job {job}, with its output redirected. In later calls, `wait {job}` waits for its end, and `kill {job}` ends it.]"
        )
    })
}

/// Of each job that has ended since the last call.
pub fn endings() -> Vec<String> {
    let ended = jobs::all().into_iter().filter(|job| !is_running(job) && !job.is_acknowledged);
    ended.map(ending).collect()
}

fn ending(Job { number, label, phase, unread, .. }: Job) -> String {
    jobs::acknowledge(number);
    let status = match phase {
        Phase::Ended(Some(status)) => format!(" with status {status}"),
        _ => String::new(),
    };
    let news = format!("Job %{number} ({label:.60}) has ended{status}.");
    match unread {
        0 => format!("[{news}]"),
        1..=MAX_QUOTED_BYTES => {
            format!("[{news} Its last output:]\n{}", render(&read(number).data).trim_end())
        }
        _ => format!("[{news} `jobs %{number}` prints its last {}.]", size(unread)),
    }
}

/// What to do next, if the call's time ran out in a `wait`.
pub fn advice_on_timeout() -> Option<String> {
    AWAITED.get().map(|number| format!("Job %{number} goes on: wait again, or `kill %{number}`."))
}
