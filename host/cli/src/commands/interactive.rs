//! `mortise [PROMPT]`.

use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;

use anyhow::Result;
use mortise::{Config, Home, Input, Setup};

use crate::args::Mode;

/// In a pipeline, or at a terminal that cannot move its cursor, this is `-p`.
pub async fn run(home: &Home, setup: Setup, input: Input) -> Result<ExitCode> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if is_dumb || !stdin().is_terminal() || !stdout().is_terminal() {
        return super::print::run(home, setup, Mode::Text, input).await;
    }
    mortise_tui::run(home, &Config::load(home)?, setup, input).await
}
