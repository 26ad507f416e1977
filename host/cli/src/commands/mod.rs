//! One module for each subcommand.

mod call;
mod demo;
mod plugin;
mod print;
mod secret;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use anyhow::Result;
use mortise::{Config, Home, Mortise, Options, Source, UsageError};

pub use self::plugin::PluginCommand;
pub use self::secret::SecretCommand;
use crate::args::{Args, Command};
use crate::terminal::note;
use crate::{approver, interruptible};

pub async fn run(Args { prompt, print, model, tools, command }: Args) -> Result<ExitCode> {
    let home = Home::locate()?;
    let options = Options { approver: approver::at_terminal(), ..tools.into() };
    let usage = |message: &str| Err(UsageError(message.into()).into());
    match (command, prompt) {
        (Some(_), prompt) if print || prompt.is_some() => usage(
            "give a prompt or a command, not both; for a prompt that is a command's name, use -p -- PROMPT",
        ),
        (Some(Command::Call { tool, arguments, json }), _) => {
            let call = call::read(tool, arguments)?;
            interruptible(call::run(&home, options, call, json)).await
        }
        (Some(Command::Plugin(command)), _) => {
            interruptible(plugin::run(&home, options, command)).await
        }
        (Some(Command::Secret(command)), _) => secret::run(&home, command),
        (Some(Command::Demo), _) => interruptible(demo::run(&home, options, model.into())).await,
        (None, Some(prompt)) if print && !prompt.trim().is_empty() => {
            interruptible(print::run(&home, options, model.into(), prompt)).await
        }
        (None, _) => usage("pass -p with a prompt, or a command; `mortise --help` has examples"),
    }
}

/// Loads the plugins, and tells the user about any that are slow to load or do not.
async fn open(home: &Home, config: &Config, options: Options) -> Result<Mortise> {
    let on_compile = |source: &Source| {
        if stderr().is_terminal() {
            note(&format!("Compiling {}, this once…", source.label()));
        }
    };
    let mortise = Mortise::open(home, config, options, &on_compile).await?;
    for problem in &mortise.catalog().problems {
        note(&format!("warning: {problem}"));
    }
    Ok(mortise)
}
