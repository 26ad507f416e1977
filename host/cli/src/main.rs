//! The `mortise` command.

mod approver;
mod args;
mod commands;
mod input;
mod terminal;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use mortise::UsageError;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::args::Args;

const USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// Enough for a stopped guest to tidy up. One that is stuck in the kernel is not waited for.
const SHUTDOWN_TIME: Duration = Duration::from_millis(30);

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(code) => code,
        // Whoever was reading has all that they wanted.
        Err(error) if error.downcast_ref().is_some_and(terminal::is_closed_pipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            terminal::note(&format!("error: {error:#}"));
            if error.is::<UsageError>() { USAGE.into() } else { ExitCode::FAILURE }
        }
    }
}

fn run(args: Args) -> Result<ExitCode> {
    // Parallel calls together may hold more files than the usual soft limit.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    // Guests get threads of their own, which leaves this one only the terminal and the network.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(commands::run(args));
    runtime.shutdown_timeout(SHUTDOWN_TIME);
    outcome
}

/// Listens, from now on, for the signals with which a program ends its child.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hang_up.recv() => {}
        }
    })
}

/// Runs `work` until Ctrl-C. Dropping it stops the model and any tools.
async fn interruptible(work: impl Future<Output = Result<ExitCode>>) -> Result<ExitCode> {
    tokio::select! {
        biased;
        Ok(()) = tokio::signal::ctrl_c() => Ok(INTERRUPTED.into()),
        outcome = work => outcome,
    }
}
