//! `mortise plugin`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use mortise::{Capability, Config, Home, Options};

use crate::terminal::{one_line, print};

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Show each plugin, its tools and what they need
    List,
}

pub async fn run(home: &Home, options: Options, command: PluginCommand) -> Result<ExitCode> {
    match command {
        PluginCommand::List => list(home, options).await,
    }
}

async fn list(home: &Home, options: Options) -> Result<ExitCode> {
    let mortise =
        super::open(home, &Config::load(home)?, Options { inspect_only: true, ..options }).await?;
    let catalog = mortise.catalog();
    let width = catalog.tools.iter().map(|tool| tool.spec.name.len()).max().unwrap_or(0);
    let line = |name: &str, needs: &[Capability], status: String| {
        let needs: Vec<_> = needs.iter().map(ToString::to_string).collect();
        let needs = if needs.is_empty() { "nothing".into() } else { needs.join(", ") };
        print(&one_line(&format!("  {name:width$}  needs {needs}{status}")))
    };
    for plugin in &catalog.plugins {
        let origin = plugin.source.file().map_or("bundled".into(), |path| path.to_string_lossy());
        let kind = if plugin.offer.is_command { ", a shell command" } else { "" };
        print(&one_line(&format!("{} ({origin}){kind}", plugin.source.name)))?;
        for tool in catalog.tools.iter().filter(|tool| Arc::ptr_eq(&tool.plugin, plugin)) {
            let status = tool.withheld.as_ref().map(|reason| format!("  [not offered: {reason}]"));
            line(&tool.spec.name, &tool.needs, status.unwrap_or_default())?;
        }
        for hook in &plugin.offer.hooks {
            line(&hook.name, &hook.needs, "  [a hook]".into())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
