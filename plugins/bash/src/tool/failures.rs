//! Tells the model of calls that failed, since a script that goes on can give a plausible wrong answer.

use std::sync::{Mutex, MutexGuard, PoisonError};

const MAX_QUOTED_CHARACTERS: usize = 300;

struct Tally {
    calls: usize,
    failed: usize,
    first_error: String,
}

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: Mutex<Tally> =
        Mutex::new(Tally { calls: 0, failed: 0, first_error: String::new() });
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn count(error: Option<&str>) {
    let mut tally = tally();
    tally.calls += 1;
    if let Some(error) = error {
        tally.failed += 1;
        if tally.failed == 1 {
            tally.first_error = error.trim().chars().take(MAX_QUOTED_CHARACTERS).collect();
        }
    }
}

/// What `output`, all that the script printed, leaves unsaid.
pub fn note(output: &str) -> Option<String> {
    let Tally { calls, failed, first_error } = &*tally();
    if *failed > 0 && !output.contains(first_error.as_str()) {
        return Some(format!(
            "[{failed} of {calls} tool commands failed. The first: {first_error}]"
        ));
    }
    let is_missed = [
        "No such file or directory: 'tool'",
        "tool: not found",
        "tool: command not found",
        "spawn tool ENOENT",
    ];
    is_missed.iter().any(|words| output.contains(words)).then(|| {
        "[A program has `tool` only if the script names the tools to call. Add the line `# tool NAME`.]".into()
    })
}
