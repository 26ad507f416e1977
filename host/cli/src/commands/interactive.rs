//! `mortise [PROMPT]`.

use std::io::{IsTerminal, stdin, stdout};
use std::process::ExitCode;

use anyhow::Result;
use mortise::{Config, Home, Input, ModelOptions, Models, SessionChoice, Setup};

use super::first_run::{self, Cancelled};
use crate::INTERRUPTED;
use crate::args::Mode;

/// In a pipeline, or at a terminal that cannot move its cursor, this is `-p`.
pub async fn run(home: &Home, mut setup: Setup, input: Input) -> Result<ExitCode> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if is_dumb || !stdin().is_terminal() || !stdout().is_terminal() {
        return super::print::run(home, setup, Mode::Text, input).await;
    }
    crate::log::move_to_file(home)?;
    let mut config = Config::load(home)?;
    let models = Models::new(&config, setup.model.clone());
    // A session that goes on has a model of its own, and an agent file may name one.
    let is_new = matches!(setup.session, SessionChoice::New | SessionChoice::Unsaved);
    if is_new && setup.agent.is_none() && !models.has_any()? {
        let model = match first_run::choose(home, &models).await {
            Err(error) if error.is::<Cancelled>() => return Ok(INTERRUPTED.into()),
            model => model?,
        };
        setup.model = ModelOptions { model: Some(model), api_key: None, ..setup.model };
        config = Config::load(home)?;
        mortise_tui::outlet::stderr().flush().await?;
    }
    mortise_tui::run(home, &config, setup, input).await
}
