//! `mortise secret`.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Read, read_to_string, stdin};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Subcommand;
use mortise::{Config, Home, ModelOptions, Models, Secrets};

use crate::terminal::{note, one_line, print};

#[derive(Subcommand)]
pub enum SecretCommand {
    /// Store a secret or a provider's key, read from standard input
    Set {
        /// A provider or the variable of its key, such as anthropic or OPENAI_API_KEY; or any other name, for plugins
        name: String,
        /// Store it for plugins, even though the name is a provider's
        #[arg(long)]
        for_plugins: bool,
    },
    /// Show the names of the stored secrets
    List,
    /// Forget a secret
    Remove { name: String },
}

pub fn run(home: &Home, command: SecretCommand) -> Result<ExitCode> {
    let secrets = Secrets::of(home);
    let keys = Secrets::keys(home);
    let key_name = |name: &str| -> Result<Option<String>> {
        let models = Models::new(&Config::load(home)?, ModelOptions::default());
        Ok(models.key_name(name)?.map(String::from))
    };
    match command {
        SecretCommand::Set { name, for_plugins } => {
            let key_name = if for_plugins { None } else { key_name(&name)? };
            let value = read_value(&name)?;
            if let Some(key_name) = key_name {
                keys.set(&key_name, &value)?;
                note(&format!(
                    "Stored as the model's key {key_name}, which no plugin can use. \
                     To store a plugin's secret of this name, add --for-plugins"
                ));
            } else {
                secrets.set(&name, &value)?;
                note(&format!(
                    "Stored. A plugin can use it with --allow PLUGIN=secret:{name}@HOST"
                ));
            }
        }
        SecretCommand::List => {
            let names = BTreeSet::from_iter([secrets.names()?, keys.names()?].concat());
            names.iter().try_for_each(|name| print(name))?;
        }
        SecretCommand::Remove { name } => {
            let stored = keys.names()?;
            // What is stored can go under its own name, whatever the config has become.
            let is_as_stored = stored.is_empty() || stored.contains(&name);
            let key_name = if is_as_stored { None } else { key_name(&name).ok().flatten() };
            let key_name = key_name.unwrap_or_else(|| name.clone());
            let is_key = stored.contains(&key_name);
            if is_key {
                keys.remove(&key_name)?;
            }
            if !is_key || secrets.names()?.contains(&name) {
                secrets.remove(&name)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn read_value(name: &str) -> Result<String> {
    let value = if stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {} (not shown): ", one_line(name)))
    } else {
        read_to_string(stdin().take(Secrets::MAX_BYTES as u64 + 1))
    };
    value.context("cannot read the secret")
}
