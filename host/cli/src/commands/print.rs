//! `mortise -p`, and `--mode json`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use mortise::driver::{Action, Dialog, Driver, FrontEnd, Kind, Reply, Update};
use mortise::{Config, Home, Input, Outcome, RunError, Setup, Totals, UsageError, json_line};
use mortise_tui::outlet::stdout;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::args::Mode;
use crate::events::JsonOutput;
use crate::remarks::Remarks;
use crate::terminal::{note, plain_text, print};
use crate::{INTERRUPTED, approver, input, signals};

const NO_PROMPT: &str = "give a prompt, as an argument or on standard input";

pub async fn run(home: &Home, setup: Setup, mode: Mode, mut input: Input) -> Result<ExitCode> {
    let mut interrupt = signals::interrupt()?;
    input.piped = tokio::select! {
        biased;
        code = &mut interrupt => return Ok(code.into()),
        piped = input::piped(&input, &setup) => piped?,
    };
    if input.text.trim().is_empty() && input.files.is_empty() && input.piped.is_empty() {
        bail!(UsageError(NO_PROMPT.into()));
    }

    let json = (mode == Mode::Json).then(JsonOutput::default);
    let printer = Arc::new(Printer { json, ..Printer::default() });
    let listener = Arc::clone(&printer);
    let (driver, controller) = Driver::new(FrontEnd {
        kind: Kind::OneShot,
        can_answer: setup.tools.approver.is_some(),
        help: Vec::new(),
        listener: Arc::new(move |update| listener.show(update)),
    });
    controller.send(0, Action::Submit { input, when_busy: None });
    controller.finish();
    let stop = async {
        tokio::select! {
            _ = interrupt => {}
            // Or the run would go on spending and changing things unseen.
            () = stdout().failed() => {}
            () = approver::answer_dialogs(printer.dialog.subscribe(), &controller) => {}
        }
    };
    // The conversation sweeps up when it is dropped, which the answer does not wait for.
    let _ended = driver.run(home, &Config::load(home)?, setup, stop).await?;
    printer.conclude()
}

#[derive(Default)]
struct Printer {
    json: Option<JsonOutput>,
    remarks: Remarks,
    dialog: watch::Sender<Option<Dialog>>,
    totals: Mutex<Totals>,
    /// Once the prompt or command is over. A command that has shown all it has leaves no outcome.
    result: Mutex<Option<Result<Option<Outcome>>>>,
}

impl Printer {
    fn show(&self, update: Update<'_>) {
        let end = |result| *self.result.lock() = Some(result);
        match (update, &self.json) {
            (Update::Compiling(source), _) => super::on_compile(source),
            (Update::Opened(conversation), Some(_)) => {
                conversation.handle().set_pace(|| stdout().caught_up());
                stdout().write(&json_line(conversation.session().header()));
            }
            (Update::Agent(event), json) => {
                self.totals.lock().add(event);
                self.remarks.observe(event);
                json.iter().for_each(|json| json.send(event));
            }
            (Update::Output(output), Some(json)) => json.notify(&output),
            // A failed write is reported when the output is flushed.
            (Update::Output(output), None) => _ = print(&plain_text(&output)),
            (Update::DialogOpened(it), _) => _ = self.dialog.send_replace(Some(it.clone())),
            (Update::DialogClosed(_), _) => _ = self.dialog.send_replace(None),
            (Update::RunEnded { result, .. }, _) => end(result.map(Some).map_err(Into::into)),
            (Update::Replied { result, .. }, _) => match result {
                Ok(Reply::Started) => {}
                Ok(Reply::Compacted(done)) => end(Ok(Some(Outcome::Answered(done.summary)))),
                Err(error) if matches!(error.downcast_ref(), Some(RunError::Aborted)) => {}
                result => end(result.map(|_| None)),
            },
            _ => {}
        }
    }

    fn conclude(&self) -> Result<ExitCode> {
        let result = self.result.lock().take().unwrap_or(Ok(Some(Outcome::Aborted)));
        let Some(outcome) = result.transpose() else { return Ok(ExitCode::SUCCESS) };
        if self.json.is_some() {
            return match (stdout().check(), outcome?) {
                (Err(error), Outcome::Aborted) => {
                    bail!("the run was stopped unfinished, because its output failed: {error}")
                }
                (_, outcome) => status(outcome),
            };
        }
        let code = outcome.and_then(answer);
        let totals = self.totals.lock();
        if !totals.is_empty() {
            note(&totals.to_string());
        }
        code
    }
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
