//! `plugin new`, `build`, `check` and `push`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mortise::{Entry, Installer};
use mortise_authoring::{Finding, Language, Project, Severity};

use crate::commands::on_compile;
use crate::terminal::{note, one_line, print};

pub fn new(directory: &Path, language: Language) -> Result<ExitCode> {
    let Project { name, .. } = Project::create(directory, language)?;
    let (directory, main) = (directory.display(), language.main_file());
    let test = language.test_command().map(|it| format!("  {it}\n")).unwrap_or_default();
    print(&format!(
        "Created {directory}. Its tool is in {main}. Next:\n\n  cd {directory}\n{test}  mortise plugin build\n  \
         mortise call greet '{{\"name\": \"Ada\"}}' --plugins dist/{name}.wasm"
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn build(installer: &Installer, directory: &Path) -> Result<()> {
    let project = Project::find(directory)?;
    let output = project.output();
    tokio::task::spawn_blocking(move || project.build()).await??;
    let plugin = load(installer, &output).await?;
    plugin.declare().await?;
    mortise_authoring::check(&plugin.offer).iter().for_each(|finding| note(&describe(finding)));
    if let Err(clash) = installer.catalog().check_fit(std::slice::from_ref(&plugin)) {
        note(&format!("warning: {clash:#}"));
    }
    Ok(print(&format!("Built {}, with {}", output.display(), contents(&plugin)))?)
}

fn contents(Entry { offer, .. }: &Entry) -> String {
    let kinds: [(_, Vec<_>); 4] = [
        ("tools", offer.tools.iter().map(|tool| tool.spec.name.clone()).collect()),
        ("hooks", offer.hooks.iter().map(|hook| hook.name.clone()).collect()),
        ("commands", offer.commands.iter().map(|it| format!("/{}", it.name)).collect()),
        ("texts", offer.texts.keys().cloned().collect()),
    ];
    let present = kinds.iter().filter(|(_, names)| !names.is_empty());
    let lists: Vec<_> =
        present.map(|(kind, names)| format!("the {kind}: {}", names.join(", "))).collect();
    if lists.is_empty() { "nothing registered".into() } else { lists.join("; ") }
}

pub async fn check(installer: &Installer, plugin: &Path) -> Result<ExitCode> {
    let findings = mortise_authoring::check(&load(installer, plugin).await?.offer);
    findings.iter().try_for_each(|finding| print(&describe(finding)))?;
    if findings.iter().any(|finding| finding.severity == Severity::Problem) {
        return Ok(ExitCode::FAILURE);
    }
    print("No problems found.")?;
    Ok(ExitCode::SUCCESS)
}

pub async fn push(installer: &Installer, plugin: &Path, reference: &str) -> Result<()> {
    let plugin = load(installer, plugin).await?;
    let location = installer.push(&plugin, reference).await?;
    Ok(print(&format!(
        "Pushed. Others can install it with:\n\n  mortise plugin install {location} --sha256 {}",
        plugin.sha256
    ))?)
}

async fn load(installer: &Installer, plugin: &Path) -> Result<Arc<Entry>> {
    let is_name = !plugin.exists() && plugin.extension().is_none();
    let file = match plugin.to_str() {
        Some(name) if is_name => return installer.plugin(name),
        _ if plugin.is_dir() => Project::find(plugin)?.output(),
        _ => plugin.to_owned(),
    };
    ensure!(file.exists(), "there is no {}; `mortise plugin build` makes it", file.display());
    installer
        .inspect(&file, &on_compile)
        .await
        .with_context(|| format!("{} does not load", file.display()))
}

fn describe(Finding { severity, subject, message }: &Finding) -> String {
    let label = if *severity == Severity::Problem { "problem" } else { "note" };
    one_line(&format!("{label}: {subject}: {message}"))
}
