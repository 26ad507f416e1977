//! One module for each subcommand.

mod acp;
mod call;
mod demo;
mod doctor;
mod first_run;
mod interactive;
mod mcp;
mod models;
mod plugin;
mod print;
mod reference;
mod rpc;
mod secret;
mod servers;
mod session;
mod trust;
mod undo;

use std::io::{IsTerminal, stderr};
use std::process::ExitCode;

use anyhow::Result;
use mortise::undo::Direction;
use mortise::{Config, Home, Input, Mortise, Options, Setup, Source, UsageError};

pub use self::mcp::McpArgs;
pub use self::plugin::PluginCommand;
pub use self::secret::SecretCommand;
pub use self::session::SessionCommand;
pub use self::undo::RestoreArgs;
use crate::args::{Args, Command, Mode};
use crate::terminal::note;
use crate::{approver, interruptible};

pub async fn run(Args { prompt, print, mode, agent, tools, command }: Args) -> Result<ExitCode> {
    let home = Home::locate()?;
    let tools = Options { approver: approver::at_terminal(None), ..tools.into() };
    let mode = mode.or(print.then_some(Mode::Text));
    let usage = |message: &str| Err(UsageError(message.into()).into());
    let Some(command) = command else {
        let (setup, input) = (Setup { tools, ..agent.into() }, Input::from_arguments(prompt));
        return match mode {
            Some(Mode::Rpc) if input.text.is_empty() && input.files.is_empty() => {
                rpc::run(&home, setup).await
            }
            Some(Mode::Rpc) => usage("--mode rpc takes its prompts as commands on standard input"),
            Some(mode) => print::run(&home, setup, mode, input).await,
            None => interactive::run(&home, setup, input).await,
        };
    };
    match command {
        _ if mode.is_some() || !prompt.is_empty() => usage(
            "give a prompt or a command, not both; for a prompt that is a command's name, use -p -- PROMPT",
        ),
        Command::Call { tool, arguments, json } => {
            let call = call::read(tool, arguments)?;
            interruptible(call::run(&home, tools, call, json)).await
        }
        Command::Diff { session } => undo::diff(&home, &tools, session),
        Command::Undo(args) => {
            interruptible(undo::restore(&home, &tools, Direction::Undo, args)).await
        }
        Command::Redo(args) => {
            interruptible(undo::restore(&home, &tools, Direction::Redo, args)).await
        }
        Command::Plugin(command) => interruptible(plugin::run(&home, tools, command)).await,
        Command::Acp => acp::run(&home, Setup { tools, ..agent.into() }).await,
        Command::Mcp(args) => interruptible(mcp::run(&home, tools, args)).await,
        Command::Doctor { print: Some(profile), .. } => doctor::print_profile(profile),
        Command::Doctor { offline, print: None } => {
            interruptible(doctor::run(&home, Setup { tools, ..agent.into() }, offline)).await
        }
        Command::Completions { shell } => reference::completions(shell),
        Command::Man { directory } => reference::man(directory),
        Command::Secret(command) => secret::run(&home, command),
        Command::Session(command) => session::run(&home, command),
        Command::Trust { directory } => trust::run(&home, &directory),
        Command::Models { words, all } => models::run(&home, &words, all),
        Command::Demo => interruptible(demo::run(&home, Setup { tools, ..agent.into() })).await,
    }
}

fn on_compile(source: &Source) {
    if stderr().is_terminal() {
        note(&format!("Compiling {}, this once…", source.label()));
    }
}

/// Loads the plugins, and tells the user about any that are slow to load or do not.
async fn open(home: &Home, config: &Config, options: Options) -> Result<Mortise> {
    let options =
        Options { observer: Some(std::sync::Arc::new(crate::remarks::remark)), ..options };
    let mortise = Mortise::open(home, config, options, &on_compile).await?;
    mortise.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
    Ok(mortise)
}
