//! `mortise plugin`.

mod author;
mod download;
mod install;
mod lock;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use mortise::{Capability, Config, Home, Installer, Options, UserRule};
use mortise_authoring::Language;

use self::install::Agreement;
use crate::terminal::{note, one_line, print};

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Start a plugin project in a new directory
    New {
        name: PathBuf,
        /// rust, python, js or c
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build a project into dist/NAME.wasm, and check it
    Build {
        #[arg(default_value = ".")]
        directory: PathBuf,
    },
    /// Say what would make a model misuse a plugin, and which needs are broader than they look
    Check {
        /// A .wasm file, a project, or a loaded plugin's name
        #[arg(default_value = ".")]
        plugin: PathBuf,
    },
    /// Show what a plugin can touch, ask, and install it
    #[command(
        after_help = "--allow grants what it names. Alone, it installs with those grants and no others."
    )]
    Install {
        /// A file, an https URL, or an OCI reference such as oci://registry.example.com/team/plugin:1.0
        source: String,
        /// Call it this, instead of the last part of SOURCE
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        agreement: Agreement,
    },
    /// Fetch installed plugins again; one that wants more asks again, and a pinned one stays
    Update {
        /// All by default
        name: Option<String>,
        /// Where to get it from now on
        source: Option<String>,
        #[command(flatten)]
        agreement: Agreement,
    },
    /// Write the installed plugins' sources, hashes and grants to ./mortise.lock, for a team to share
    Lock {
        /// All by default
        names: Vec<String>,
    },
    /// Show the plugins and grants in ./mortise.lock, ask once, and install exactly those
    #[command(after_help = "With --yes, --allow PLUGIN=CAP gives a grant that --yes leaves out.")]
    Sync {
        /// Do not ask, and leave out the grants that `install --yes` does
        #[arg(short, long)]
        yes: bool,
        /// Replace even a plugin that you pinned to another hash
        #[arg(long)]
        unpin: bool,
    },
    /// Show each plugin, its tools and what they need
    List,
    /// Show a plugin's source, hash, tools and stored grants
    Info { name: String },
    /// Delete an installed plugin, with its grants and its state
    Remove { name: String },
    /// Store grants for a plugin as it is now
    Grant {
        name: String,
        #[arg(required = true, value_name = "CAP", value_parser = capability)]
        capabilities: Vec<Capability>,
    },
    /// Take back stored grants; all of them by default
    Revoke {
        name: String,
        #[arg(value_name = "CAP", value_parser = capability)]
        capabilities: Vec<Capability>,
    },
    /// Publish a plugin to an OCI registry, with Docker's stored login
    Push {
        /// A .wasm file, a project, or a loaded plugin's name
        plugin: PathBuf,
        /// Such as registry.example.com/team/plugin:1.0
        reference: String,
    },
}

pub async fn run(home: &Home, mut options: Options, command: PluginCommand) -> Result<ExitCode> {
    if let PluginCommand::New { name, lang } = &command {
        return author::new(name, *lang);
    }
    // Here these are grants to store, and may name a plugin that is not there yet.
    let allow = std::mem::take(&mut options.allow);
    let installer =
        Installer::open(home, &Config::load(home)?, options, &super::on_compile).await?;
    let report = |verb: &str, capabilities: Vec<Capability>| {
        capabilities.iter().try_for_each(|one| print(&one_line(&format!("{verb} {one}"))))
    };
    match command {
        PluginCommand::New { .. } => {}
        PluginCommand::Build { directory } => author::build(&installer, &directory).await?,
        PluginCommand::Check { plugin } => return author::check(&installer, &plugin).await,
        PluginCommand::Push { plugin, reference } => {
            author::push(&installer, &plugin, &reference).await?
        }
        PluginCommand::Install { source, name, agreement } => {
            install::install(&installer, &source, name.as_deref(), &agreement, &allow).await?
        }
        PluginCommand::Update { name, source, agreement } => {
            return install::update(&installer, name, source, &agreement, &allow).await;
        }
        PluginCommand::Lock { names } => lock::lock(&installer, &names).await?,
        PluginCommand::Sync { yes, unpin } => lock::sync(&installer, yes, unpin, &allow).await?,
        PluginCommand::List => show::list(&installer)?,
        PluginCommand::Info { name } => show::info(&installer, &name)?,
        PluginCommand::Remove { name } => {
            installer.remove(&name).map(|()| note(&format!("Removed {name}.")))?
        }
        PluginCommand::Grant { name, capabilities } => {
            report("Granted", installer.grant(&name, &capabilities)?)?
        }
        PluginCommand::Revoke { name, capabilities } => {
            report("Revoked", installer.revoke(&name, &capabilities)?)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// As strict as a flag's rule.
fn capability(text: &str) -> Result<Capability> {
    let UserRule { plugin, capability } = text.parse()?;
    anyhow::ensure!(plugin.is_none(), "the plugin is already named");
    Ok(capability)
}
