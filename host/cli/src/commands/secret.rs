//! `mortise secret`.

use std::io::{IsTerminal, Read, read_to_string, stdin};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;
use mortise::{Home, Secrets};

use crate::terminal::{note, one_line, print};

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Store a secret, read from standard input
    Set { name: String },
    /// Show the names of the stored secrets
    List,
    /// Forget a secret
    Remove { name: String },
}

pub fn run(home: &Home, command: SecretCommand) -> Result<ExitCode> {
    let secrets = Secrets::of(home);
    match command {
        SecretCommand::Set { name } => {
            let value = if stdin().is_terminal() {
                rpassword::prompt_password(format!("Value of {} (not shown): ", one_line(&name)))
            } else {
                read_to_string(stdin().take(Secrets::MAX_BYTES as u64 + 1))
            };
            secrets.set(&name, &value.context("cannot read the secret")?)?;
            note(&format!("Stored. A plugin can use it with --allow PLUGIN=secret:{name}@HOST"));
        }
        SecretCommand::List => secrets.names()?.iter().try_for_each(|name| print(name))?,
        SecretCommand::Remove { name } => secrets.remove(&name)?,
    }
    Ok(ExitCode::SUCCESS)
}
