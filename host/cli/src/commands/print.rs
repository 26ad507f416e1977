//! `mortise -p`.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use mortise::{
    Agent, Config, Event, Home, Message, ModelOptions, Observer, Options, Outcome, UsageError,
};

use crate::terminal::{note, one_line, print};

const NO_MODEL: &str = "no model is set. Pass --model openai/ID with OPENAI_API_KEY set, or --base-url URL \
                        --model ID for any compatible server. `mortise demo` needs neither";

pub async fn run(
    home: &Home,
    options: Options,
    model: ModelOptions,
    prompt: String,
) -> Result<ExitCode> {
    let config = Config::load(home)?;
    let model = model.connect(&config)?.ok_or_else(|| UsageError(NO_MODEL.into()))?;
    let mortise = super::open(home, &config, options).await?;

    // The model may not pass a denial on, and only the user can lift it.
    let told = Mutex::new(BTreeSet::new());
    let observer: Observer = Arc::new(move |event| {
        if let Event::ToolExecutionEnd { call, result } = event {
            let mut told = told.lock().unwrap_or_else(PoisonError::into_inner);
            for denial in
                result.receipt.denials.iter().filter(|&denial| told.insert(denial.clone()))
            {
                note(&one_line(&format!("{}: {denial}", call.name)));
            }
        }
    });
    answer(mortise.agent(model), prompt, &observer).await
}

/// Runs the prompt and prints the final text.
pub async fn answer(mut agent: Agent, prompt: String, observer: &Observer) -> Result<ExitCode> {
    match agent.run(Message::user(prompt), observer).await? {
        Outcome::Answered(text) | Outcome::Terminated(text) => print(&text)?,
        Outcome::CutShort(text) => {
            print(&text)?;
            bail!("the answer is incomplete: the model reached its output limit");
        }
    }
    Ok(ExitCode::SUCCESS)
}
