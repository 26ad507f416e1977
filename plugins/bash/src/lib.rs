//! The `bash` tool. `docs/shell.md` describes the design.
//!
//! One rule holds throughout: give GNU's result, or say that you cannot. What this shell or one of
//! its utilities lacks goes to the real program in the jail, and is refused where that may not run.

mod builtins;
mod escapes;
mod expand;
mod explain;
mod jobs;
mod listing;
mod needs;
mod paths;
mod pattern;
mod plan;
mod regex;
mod runtime;
mod service;
mod shell;
mod stale;
mod stream;
mod syntax;
mod tool;
mod transcript;
mod utilities;

use std::borrow::Cow;
use std::time::Duration;

use mortise_sdk::tools::is_nested;
use mortise_sdk::{Error, Output, Result, ensure, tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::explain::Ended;
use crate::plan::Plan;
use crate::shell::{Shell, Stop};
use crate::transcript::Transcript;

type Bytes = Vec<u8>;

const DEFAULT_TIMEOUT: f64 = 120.0;
/// Below the call's own limit, so that the partial output is still returned.
const MAX_TIMEOUT: f64 = 3500.0;
const TIMED_OUT: u8 = 124;
const REFUSED: u8 = 126;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The script
    command: String,
    /// Seconds; 120 by default, at most 3500
    timeout: Option<f64>,
    /// Rights to ask the user for first, such as read:.env, env:NAME, write:~/dir/ or net:localhost:5432 (their server)
    needs: Option<Vec<String>>,
    /// Ask to run it outside the sandbox, with the user's logins: only for git push, ssh, gh or docker
    outside: Option<bool>,
}

/// Runs a bash script in the workspace: builds, tests, git, pipelines. For one file prefer read and edit. Sandboxed: it writes only the workspace and a private /tmp; for git commits, hosts and other paths the user is asked. Each call is a new shell with empty stdin; `server &` keeps running, and `jobs` lists it. Returns stdout and stderr; past 2000 lines or 50 KiB, their ends. `tool NAME --param value` calls a tool.
#[tool(needs = ["write:*", "exec:*", "net:*", "env:*", "tool:*"], time_limit = 3600)]
fn bash(Args { command, timeout, needs, outside }: Args) -> Result<Output> {
    let timeout = timeout.unwrap_or(DEFAULT_TIMEOUT);
    ensure!(
        timeout > 0.0 && timeout <= MAX_TIMEOUT,
        "timeout is in seconds, above 0 and at most {MAX_TIMEOUT}. Run a longer job in the background with &."
    );
    ensure!(
        !command.contains('\0'),
        "the command holds a NUL character. Write it as \\0 for printf."
    );
    let is_outside = outside == Some(true);
    let needs = needs.filter(|_| !is_outside).unwrap_or_default();
    let mut explanations = needs::request(&needs)?;

    let (mut transcript, output) = Transcript::new().map_err(Error::msg)?;
    let mut shell = Shell::new(output)?;
    needs::make_directories(&shell, &needs);
    let plan = if is_outside { Ok(Plan::Outside) } else { plan::choose(&shell, &command) };
    let script = async { shell.follow(plan?, &command).await };
    let ended = runtime::run(
        Duration::from_secs_f64(timeout),
        runtime::alongside(script, transcript.record()),
    );

    shell.close_streams();
    let survivors = jobs::notes::survivors(&mut transcript);
    let pipe = transcript.source();
    let (mut text, is_whole) = transcript.finish();
    let new_job = jobs::notes::keep(&survivors, &pipe, &command, &text);
    let (status, ending) = match ended {
        Some(Ok(0)) => (0, None),
        Some(Ok(status)) => (status, Some(format!("Command exited with code {status}"))),
        Some(Err(Stop::Refused(reason))) => (REFUSED, Some(reason)),
        Some(Err(_)) => unreachable!("the top level settles every other stop"),
        None => {
            let advice = jobs::notes::advice_on_timeout();
            let advice =
                advice.as_deref().unwrap_or("Raise timeout, or run it in the background with &.");
            (TIMED_OUT, Some(format!("Command timed out after {timeout} seconds. {advice}")))
        }
    };
    let endings = if is_nested() { Vec::new() } else { jobs::notes::endings() };
    explanations.extend_from_slice(&endings);
    if !is_outside {
        shell.clues.has_failed.update(|has_failed| has_failed || jobs::has_read());
        let output = &endings.iter().fold(Cow::from(&text), |all, it| all + "\n" + it.as_str());
        let ending = ending.as_deref();
        let ended = Ended { shell: &shell, script: &command, needs: &needs, output, ending };
        explanations.extend(explain::notes(&ended));
    }
    explanations.extend(tool::failures::note(&text));
    explanations.extend(new_job);
    let mut details = json!({ "exitCode": status, "programs": shell.programs() });
    if status == 0 && is_nested() {
        ensure!(is_whole, "the output is over 32 MiB. Redirect it to a file.");
        details["warnings"] = explanations.into();
        return Ok(Output::text(text).with_details(&details));
    }
    for note in ending.into_iter().chain(explanations) {
        if !text.is_empty() {
            text.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });
        }
        text.push_str(&note);
    }
    let output = Output::text(if text.is_empty() { "(no output)".into() } else { text })
        .with_details(&details);
    Ok(if status == 0 { output } else { output.failed() })
}
