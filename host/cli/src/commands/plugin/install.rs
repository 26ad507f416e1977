//! `plugin install` and `plugin update`: showing a plugin, and getting the user's answer.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use mortise::{
    Candidate, Capability, Hold, Installer, Need, Pin, Pinning, Source, UsageError, UserRule,
};
use mortise_tui::outlet;
use mortise_tui::statement::spelt_out;

use super::download::Download;
use super::show::contents;
use crate::approver::{prompt, warn_if_scrolled};
use crate::terminal::{listed, note, one_line, print};

pub const MAY_BE_PINNED: &str =
    "You may have pinned that one: Mortise 0.1.0 did not record --sha256.";

#[derive(clap::Args)]
pub struct Agreement {
    /// Grant what it needs without asking, but for programs, tools, hooks, the model, the conversation, credentials and protected paths
    #[arg(short, long)]
    yes: bool,

    /// Refuse it unless it has this hash, now and at each update
    #[arg(long, value_name = "HEX", value_parser = hash)]
    sha256: Option<String>,

    /// Drop its pin to a hash, and take what the source has
    #[arg(long, conflicts_with = "sha256")]
    unpin: bool,
}

impl Agreement {
    fn pinning(&self) -> Pinning<'_> {
        match &self.sha256 {
            Some(hash) => Pinning::To(hash),
            None if self.unpin => Pinning::Unpin,
            None => Pinning::Keep,
        }
    }
}

pub async fn install(
    installer: &Installer,
    source: &str,
    name: Option<&str>,
    agreement: &Agreement,
    allow: &[UserRule],
) -> Result<()> {
    let candidate = fetch(installer, source, name, agreement, false).await?;
    settle(installer, candidate, true, agreement, allow).await
}

pub async fn update(
    installer: &Installer,
    name: Option<String>,
    source: Option<String>,
    agreement: &Agreement,
    allow: &[UserRule],
) -> Result<ExitCode> {
    let mut pins = installer.pins()?;
    if let Some(name) = &name {
        pins.retain(|installed, _| installed == name);
        ensure!(!pins.is_empty(), UsageError(format!("no plugin named `{name}` is installed")));
    } else if agreement.sha256.is_some() || agreement.unpin || !allow.is_empty() {
        bail!(UsageError("--sha256, --unpin and --allow are for one plugin; name it".into()));
    } else if pins.is_empty() {
        print("No plugins are installed.")?;
    }
    let mut code = ExitCode::SUCCESS;
    for (installed, pin) in pins {
        let update = async {
            let candidate = fetch(
                installer,
                source.as_ref().unwrap_or(&pin.source),
                Some(&installed),
                agreement,
                true,
            )
            .await?;
            if candidate.is_current && allow.is_empty() {
                return Ok(print(&format!("{installed} is up to date."))?);
            }
            let wants_more = candidate.needs.iter().any(|need| need.is_new);
            settle(installer, candidate, wants_more, agreement, allow).await
        };
        match update.await {
            Err(error) if name.is_none() => {
                note(&format!("error: {installed}: {error:#}"));
                code = ExitCode::FAILURE;
            }
            outcome => outcome?,
        }
    }
    Ok(code)
}

async fn fetch(
    installer: &Installer,
    source: &str,
    name: Option<&str>,
    agreement: &Agreement,
    is_update: bool,
) -> Result<Candidate> {
    let download = Download::start().await?;
    let progress = |done, total| download.advance(done, total);
    let on_compile = |source: &Source| download.compiling(source);
    installer.prepare(source, name, agreement.pinning(), is_update, &progress, &on_compile).await
}

async fn settle(
    installer: &Installer,
    candidate: Candidate,
    must_agree: bool,
    agreement: &Agreement,
    allow: &[UserRule],
) -> Result<()> {
    let name = candidate.plugin.source.name.clone();
    let mut named = Vec::new();
    for UserRule { plugin, capability } in allow {
        ensure!(
            plugin.as_ref().is_none_or(|plugin| *plugin == name),
            UsageError(format!("--allow names another plugin than `{name}`"))
        );
        named.push(installer.resolve_grant(&candidate.plugin, capability)?);
    }
    let is_in_doubt = candidate.may_break_a_pin() && !agreement.unpin;
    let statement = statement(&candidate, is_in_doubt);
    print(&statement)?;

    let wanted = candidate.needs.iter().filter(|need| need.is_new);
    let agreed: Vec<_> = if agreement.yes {
        wanted.filter(|need| !need.must_be_named()).collect()
    } else if must_agree && allow.is_empty() {
        confirm(&statement, "Pass --yes, or --allow for each thing to grant").await?;
        wanted.collect()
    } else {
        if is_in_doubt {
            confirm(&statement, "Pass --yes, or the new hash as --sha256").await?;
        }
        Vec::new()
    };

    let held = installer.install(&candidate, named, &agreed)?;
    let is_held = |need: &&Need| {
        held.iter().any(|one| {
            *one == need.capability || (need.protection.is_none() && one.covers(&need.capability))
        })
    };
    let missing: Vec<Capability> = candidate
        .needs
        .iter()
        .filter(|need| !is_held(need))
        .map(|need| need.declared.clone())
        .collect();
    print(&one_line(&format!("Installed {name}, and granted it {}.", listed(&held))))?;
    if !missing.is_empty() {
        print(&one_line(&format!(
            "Not granted: {}. `mortise plugin grant {name} CAP` gives one.",
            listed(&missing)
        )))?;
    }
    Ok(())
}

/// What is asked for comes last, next to the question.
fn statement(
    Candidate { plugin, pin, replaces, needs, .. }: &Candidate,
    is_in_doubt: bool,
) -> String {
    let pinned = if pin.hold == Hold::Pinned { ", pinned" } else { "" };
    let mut lines = vec![
        spelt_out(&format!("{}, from {}", plugin.source.name, pin.source)),
        format!("SHA-256 {}{pinned}", pin.sha256),
    ];
    lines.extend(replaces.iter().map(replacement));
    lines.extend(is_in_doubt.then(|| MAY_BE_PINNED.into()));
    lines.push(format!("\n{}\n", contents(&plugin.offer).trim_end()));
    let wanted: Vec<_> = needs.iter().filter(|need| need.is_new).collect();
    lines.push(String::from(match wanted[..] {
        [] if plugin.offer.is_plain => {
            "It declares no needs, and will ask for a file or host when it uses one."
        }
        [] if needs.is_empty() => "It asks for nothing.",
        [] => "It asks for nothing new.",
        _ => "It asks for:",
    }));
    lines.extend(wanted.into_iter().map(with_warning));
    lines.join("\n")
}

pub fn replacement(old: &Pin) -> String {
    let Pin { sha256, source, .. } = old;
    spelt_out(&format!("It replaces, and takes over the state of, {sha256:.12} from {source}"))
}

/// A need's line in a question.
pub fn with_warning(Need { declared, capability, protection, .. }: &Need) -> String {
    let warning = protection
        .map(|protection| protection.to_string())
        .or(mortise_authoring::breadth(declared).map(|how| format!("this {how}")));
    let warning = warning.map(|warning| format!("  (careful: {warning})")).unwrap_or_default();
    spelt_out(&format!("  {capability}{warning}"))
}

/// Fails unless the user agrees to `statement`, which they can see. `remedy` is for a script.
pub async fn confirm(statement: &str, remedy: &str) -> Result<()> {
    ensure!(
        stdin().is_terminal() && std::io::stdout().is_terminal(),
        UsageError(format!(
            "nothing was installed, since there is no terminal to ask at. {remedy}"
        ))
    );
    outlet::stdout().flush().await?;
    warn_if_scrolled(statement);
    ensure!(
        matches!(prompt("Go ahead? [y/N] ").await.as_str(), "y" | "yes"),
        "nothing was installed"
    );
    Ok(())
}

fn hash(text: &str) -> Result<String, &'static str> {
    let digits = text.trim().trim_start_matches("sha256:");
    let is_hash = digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| digits.to_owned()).ok_or("a SHA-256 is 64 hexadecimal digits")
}
