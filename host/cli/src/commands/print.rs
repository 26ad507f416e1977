//! `mortise -p`, and `--mode json`.

use std::collections::BTreeSet;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use mortise::{
    CompactionReason, Config, Conversation, Event, Handle, Home, Input, Observer, Outcome,
    RunError, Setup, Totals, UsageError, json_line,
};
use mortise_tui::outlet::stdout;

use crate::args::Mode;
use crate::events::JsonOutput;
use crate::terminal::{note, one_line, print};
use crate::{INTERRUPTED, input, signals};

const NO_PROMPT: &str = "give a prompt, as an argument or on standard input";

pub async fn run(home: &Home, setup: Setup, mode: Mode, mut input: Input) -> Result<ExitCode> {
    let mut interrupt = signals::interrupt()?;
    let json = (mode == Mode::Json).then(|| Arc::new(JsonOutput::default()));
    let totals = Arc::new(Mutex::new(Totals::default()));
    let observer = counting(observer(json.clone()), Arc::clone(&totals));
    let prepare = async {
        input.piped = input::piped(&input, &setup).await?;
        if input.text.trim().is_empty() && input.files.is_empty() && input.piped.is_empty() {
            bail!(UsageError(NO_PROMPT.into()));
        }
        Conversation::open(home, &Config::load(home)?, setup, observer, &super::on_compile).await
    };
    let mut conversation = tokio::select! {
        biased;
        code = &mut interrupt => return Ok(code.into()),
        conversation = prepare => conversation?,
    };
    let handle = conversation.handle();
    if json.is_some() {
        handle.set_pace(|| stdout().caught_up());
        stdout().write(&json_line(conversation.session().header()));
    }

    let focus = input.text.strip_prefix("/compact");
    let focus = focus.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace));
    let outcome = if let Some(focus) = focus {
        match until_stopped(&handle, interrupt, conversation.compact(focus.trim())).await {
            Err(RunError::Aborted) => Ok(Outcome::Aborted),
            compaction => compaction.map(|done| Outcome::Answered(done.summary)),
        }
    } else {
        let message = tokio::select! {
            biased;
            message = handle.compose_patiently(input) => message?,
            code = &mut interrupt => return Ok(code.into()),
        };
        until_stopped(&handle, interrupt, conversation.prompt(message)).await
    };
    match json {
        Some(_) => match (stdout().check(), outcome?) {
            (Err(error), Outcome::Aborted) => {
                bail!("the run was stopped unfinished, because its output failed: {error}")
            }
            (_, outcome) => status(outcome),
        },
        None => {
            let code = outcome.map_err(Into::into).and_then(answer);
            let totals = totals.lock().unwrap_or_else(PoisonError::into_inner);
            if !totals.is_empty() {
                note(&totals.to_string());
            }
            code
        }
    }
}

fn counting(observer: Observer, totals: Arc<Mutex<Totals>>) -> Observer {
    Arc::new(move |event| {
        totals.lock().unwrap_or_else(PoisonError::into_inner).add(event);
        observer(event);
    })
}

/// Ctrl-C aborts the work rather than dropping it, so that the history and the events say so. So
/// does closed output, or the run would go on spending and changing things unseen.
async fn until_stopped<T>(
    handle: &Handle,
    interrupt: impl Future<Output = u8>,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    tokio::select! {
        biased;
        done = &mut work => return done,
        _ = interrupt => {}
        () = stdout().failed() => {}
    }
    handle.abort();
    work.await
}

/// Prints the final text.
pub fn answer(outcome: Outcome) -> Result<ExitCode> {
    if let Outcome::Answered(text) | Outcome::Terminated(text) | Outcome::CutShort(text) = &outcome
    {
        print(text)?;
    }
    status(outcome)
}

fn status(outcome: Outcome) -> Result<ExitCode> {
    match outcome {
        Outcome::Answered(_) | Outcome::Terminated(_) => Ok(ExitCode::SUCCESS),
        Outcome::Aborted => Ok(INTERRUPTED.into()),
        Outcome::CutShort(_) => {
            bail!("the answer is incomplete: the model reached its output limit")
        }
        Outcome::OutOfTurns(turns) => {
            bail!(
                "the agent was not done at its limit of {turns} turn(s); raise it with --max-turns, or go on with -c and the same flags"
            )
        }
    }
}

pub fn observer(json: Option<Arc<JsonOutput>>) -> Observer {
    let told = Mutex::new(BTreeSet::new());
    Arc::new(move |event| {
        // The model may not pass a denial on, and only the user can lift it.
        if let Event::ToolExecutionEnd { call, result, .. } = event {
            let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
            for denial in
                result.receipt.denials.iter().filter(|&denial| told.insert(denial.clone()))
            {
                note(&one_line(&format!("{}: {denial}", call.name)));
            }
        }
        remark(event);
        if let Some(json) = &json {
            json.send(event);
        }
    })
}

/// Tells the user, on standard error, of trouble and of what is holding up the answer.
pub fn remark(event: Event<'_>) {
    let text = match event {
        Event::Warning(warning) => return note(&format!("warning: {warning}")),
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
