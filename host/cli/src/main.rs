//! The `mortise` command.

mod approver;
mod args;
mod commands;
mod events;
mod export;
mod input;
mod log;
mod remarks;
mod signals;
mod terminal;

use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use mortise::UsageError;
use mortise_log::OrLog;
use mortise_tui::outlet;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::args::Args;
use crate::signals::INTERRUPTED;

const USAGE: u8 = 2;

/// Enough for a stopped guest to tidy up. One that is stuck in the kernel is not waited for.
const SHUTDOWN_TIME: Duration = Duration::from_millis(30);

fn main() -> Result<ExitCode> {
    mortise::compile_if_asked();
    let args = Args::parse();
    // Guests and output get threads of their own, which leaves this one the clocks and the network.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = runtime.block_on(async { conclude(run(args).await).await });
    runtime.shutdown_timeout(SHUTDOWN_TIME);
    Ok(code)
}

async fn run(args: Args) -> Result<ExitCode> {
    log::start()?;
    // Parallel calls together may hold more files than the usual soft limit.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })
        .or_warn("raise the limit on open files");
    commands::run(args).await
}

/// Reports a failure, and waits until the output has been read or a signal comes.
async fn conclude(outcome: Result<ExitCode>) -> ExitCode {
    let mut finish = pin!(async {
        let code = outcome.unwrap_or_else(report);
        match tokio::join!(outlet::stdout().flush(), outlet::stderr().flush()) {
            (Err(error), _) if code == ExitCode::SUCCESS => {
                let code = report(error.into());
                _ = outlet::stderr().flush().await;
                code
            }
            _ => code,
        }
    });
    let signal = async { Some(signals::stop().ok()?.await) };
    tokio::select! {
        biased;
        code = &mut finish => code,
        Some(code) = signal => {
            finish.await;
            code.into()
        }
    }
}

fn report(error: anyhow::Error) -> ExitCode {
    // Whoever was reading has all that they wanted.
    if error.downcast_ref().is_some_and(terminal::is_closed_pipe) {
        return ExitCode::SUCCESS;
    }
    terminal::say(&format!("error: {error:#}\n"));
    if error.is::<UsageError>() { USAGE.into() } else { ExitCode::FAILURE }
}

/// Runs `work` until Ctrl-C. Dropping it stops the model and any tools.
async fn interruptible(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tokio::select! {
        biased;
        code = signals::interrupt()? => Ok(code.into()),
        outcome = work => outcome,
    }
}
