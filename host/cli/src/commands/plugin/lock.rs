//! `plugin lock` and `plugin sync`. The lock is a stranger's text, so each piece stays on its line.

use anyhow::{Result, anyhow};
use mortise::{Hold, Installer, LockReport, Need, Planned, Source, SyncPlan, UsageError, UserRule};
use mortise_tui::statement::spelt_out;

use super::download::Download;
use super::install::{MAY_BE_PINNED, confirm, replacement, with_warning};
use crate::terminal::{listed, note, print};

pub async fn lock(installer: &Installer, names: &[String]) -> Result<()> {
    let LockReport { plugins, shortened, left_out } = installer.lock(names).await?;
    for name in shortened {
        note(&format!(
            "warning: the URL of {name} is written without what could be a credential. If it does \
             not work so, each teammate installs {name} once with a URL of their own."
        ));
    }
    for (name, grant) in left_out {
        note(&spelt_out(&format!(
            "Left out {name}={grant}, which is for another directory or for this machine alone."
        )));
    }
    Ok(print(&format!("Wrote mortise.lock, with {}.", plugins.join(", ")))?)
}

pub async fn sync(installer: &Installer, yes: bool, unpin: bool, allow: &[UserRule]) -> Result<()> {
    let plan = installer.plan_sync(allow, unpin).map_err(as_text)?;
    let is_current = |plugin: &Planned| plugin.is_installed() && plugin.new_grants().count() == 0;
    if plan.plugins.iter().all(is_current) {
        print("All that mortise.lock lists is installed and granted.")?;
        return show_unlisted(&plan);
    }
    let statement = plan.plugins.iter().map(paragraph).collect::<Vec<_>>().join("\n\n");
    print(&format!("{statement}\n\n"))?;
    if !yes {
        confirm(&statement, "Read mortise.lock, and pass --yes").await?;
    }

    let is_agreed = |need: &Need| !(yes && need.must_be_named());
    let download = Download::start().await?;
    let progress = |done, total| download.advance(done, total);
    let on_compile = |source: &Source| download.compiling(source);
    installer.sync(&plan, &is_agreed, &progress, &on_compile).await.map_err(as_text)?;
    drop(download);
    for plugin in &plan.plugins {
        show_outcome(plugin, is_agreed)?;
    }
    show_unlisted(&plan)
}

fn paragraph(plugin: &Planned) -> String {
    let Planned { name, source, sha256, replaces, grants, .. } = plugin;
    let origin =
        if plugin.is_installed() { "already installed".into() } else { format!("from {source}") };
    let mut lines = vec![spelt_out(&format!("{name}, {origin}")), format!("SHA-256 {sha256}")];
    lines.extend(replaces.iter().map(replacement));
    match replaces.as_ref().filter(|old| old.sha256 != *sha256).map(|old| old.hold) {
        Some(Hold::Unknown) => lines.push(MAY_BE_PINNED.into()),
        Some(Hold::Pinned) => lines.push("You pinned that one, and the pin is dropped.".into()),
        Some(Hold::Free) | None => {}
    }
    let held = grants.iter().filter(|need| !need.is_new).map(|need| need.capability.clone());
    let held: Vec<_> = held.collect();
    if !held.is_empty() {
        lines.push(spelt_out(&format!("It has {}.", listed(&held))));
    }
    if grants.is_empty() {
        lines.push("The lock grants it nothing.".into());
    } else if held.len() < grants.len() {
        lines.push("The lock grants it:".into());
        lines.extend(plugin.new_grants().map(with_warning));
    }
    lines.join("\n")
}

fn show_outcome(plugin: &Planned, is_agreed: impl Fn(&Need) -> bool) -> Result<()> {
    let name = &plugin.name;
    let mut granted = plugin.named.clone();
    let mut missing = Vec::new();
    for need in plugin.new_grants().filter(|need| !plugin.named.contains(&need.capability)) {
        if is_agreed(need) {
            granted.push(need.capability.clone());
        } else {
            missing.push(need.declared.clone());
        }
    }
    if !plugin.is_installed() {
        print(&spelt_out(&format!("Installed {name}, and granted it {}.", listed(&granted))))?;
    } else if !granted.is_empty() {
        print(&spelt_out(&format!("Granted {name} {}.", listed(&granted))))?;
    }
    if !missing.is_empty() {
        print(&spelt_out(&format!(
            "Not granted: {}. Sync without --yes, or add --allow {name}=CAP for each.",
            listed(&missing)
        )))?;
    }
    Ok(())
}

fn show_unlisted(SyncPlan { plugins, unlisted }: &SyncPlan) -> Result<()> {
    for Planned { name, unlisted, .. } in plugins.iter().filter(|it| !it.unlisted.is_empty()) {
        print(&spelt_out(&format!(
            "Not in the lock, and kept: {name} has {}. `mortise plugin revoke {name} CAP` takes one back.",
            listed(unlisted)
        )))?;
    }
    if !unlisted.is_empty() {
        print(&spelt_out(&format!(
            "Not in the lock, and kept: {}. `mortise plugin remove NAME` deletes one.",
            unlisted.join(", ")
        )))?;
    }
    Ok(())
}

/// An error can quote the lock, or a server that it names.
fn as_text(error: anyhow::Error) -> anyhow::Error {
    let text = spelt_out(&format!("{error:#}"));
    if error.is::<UsageError>() { UsageError(text).into() } else { anyhow!(text) }
}
