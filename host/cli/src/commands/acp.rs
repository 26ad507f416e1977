//! `mortise acp`.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use mortise::{Home, SessionChoice, Setup, UsageError};

use crate::terminal::note;
use crate::{INTERRUPTED, signals};

pub async fn run(home: &Home, setup: Setup) -> Result<ExitCode> {
    ensure!(
        matches!(setup.session, SessionChoice::New | SessionChoice::Unsaved),
        UsageError("the editor chooses the session, so leave out -c, --session and --fork".into())
    );
    if stdin().is_terminal() {
        note(
            "Waiting for an editor on standard input. Name this command in its settings for agents",
        );
    }
    let signal = mortise_acp::serve(home, setup, signals::stop()?).await;
    Ok(signal.map_or(ExitCode::SUCCESS, |_| INTERRUPTED.into()))
}
