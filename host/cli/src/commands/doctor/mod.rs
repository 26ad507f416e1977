//! `mortise doctor`.

mod databases;
mod jail;
pub(super) mod model;
mod servers;

use std::process::ExitCode;

use anyhow::{Context, Result};
use mortise::{Config, Home, Mortise, Options, Setup};

use crate::args::Profile;
use crate::terminal::{one_line, print};

pub fn print_profile(profile: Profile) -> Result<ExitCode> {
    print(&jail::profile(profile)?)?;
    Ok(ExitCode::SUCCESS)
}

pub async fn run(home: &Home, setup: Setup, offline: bool) -> Result<ExitCode> {
    let mut report = Report::default();
    // The other checks are still worth having, so they go on with the defaults.
    let config = report.check("config", Config::load(home), |_| match home.config() {
        path if path.exists() => path.display().to_string(),
        path => format!("the defaults; there is no {}", path.display()),
    })?;
    let config = config.unwrap_or_default();

    let model = model::choose(&config, setup.model).await;
    let model = report.check("model", model, |it| it.info().to_string())?;
    match model {
        Some(_) if offline => report.line(Mark::Note, "key", "not tried, because of --offline")?,
        Some(model) => _ = report.check("key", model::greet(&*model).await, String::clone)?,
        None => {}
    }
    report.check("jail", jail::probe().await, |()| "a program ran in it, confined".into())?;
    if report.check("cache", cache(home), String::clone)?.is_some()
        && let Some(mortise) = plugins(&mut report, home, &config, setup.tools).await?
    {
        databases::check(&mut report, &mortise, offline).await?;
        servers::check(&mut report, &mortise, offline).await?;
    }

    for (language, found) in tokio::task::spawn_blocking(mortise_authoring::toolchains).await? {
        let name = language.to_string();
        match found {
            Ok(version) => report.line(Mark::Ok, &name, &version)?,
            Err(error) => {
                report.line(Mark::Note, &name, &format!("for writing plugins: {error:#}"))?
            }
        }
    }
    Ok(if report.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn cache(home: &Home) -> Result<String> {
    let directory = home.compiled();
    let size = || -> Result<u64> {
        mortise_plugins::Cache::open(directory.clone())?;
        tempfile::tempfile_in(&directory)?;
        let files = std::fs::read_dir(&directory)?.flatten();
        Ok(files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum())
    };
    let place = directory.display();
    let size = size().with_context(|| {
        format!("cannot use {place}. Make it a directory of your own, or set MORTISE_HOME")
    })?;
    Ok(match size {
        0 => format!("empty so far, in {place}"),
        _ => format!("{} MiB in {place}", size.div_ceil(1 << 20)),
    })
}

async fn plugins(
    report: &mut Report,
    home: &Home,
    config: &Config,
    options: Options,
) -> Result<Option<Mortise>> {
    let options = Options { approver: None, starts_no_servers: true, ..options };
    let opened = Mortise::open(home, config, options, &super::on_compile).await;
    let mortise = report.check("plugins", opened, |mortise| {
        let catalog = mortise.catalog();
        format!(
            "{} loaded, with {} tools on offer",
            catalog.plugins.len(),
            catalog.offered().count()
        )
    })?;
    let catalog = mortise.as_ref().map(Mortise::catalog);
    for problem in catalog.iter().flat_map(|catalog| &catalog.problems) {
        report.line(Mark::Failed, "plugins", &format!("{problem}. Rebuild it, or remove it"))?;
    }
    Ok(mortise)
}

#[derive(Default)]
struct Report {
    has_failed: bool,
}

#[derive(PartialEq, Eq)]
enum Mark {
    Ok,
    /// Worth knowing, but the agent works without it.
    Note,
    Failed,
}

impl Report {
    /// Prints how a check went, and passes on what it found.
    fn check<T>(
        &mut self,
        name: &str,
        outcome: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<Option<T>> {
        match &outcome {
            Ok(found) => self.line(Mark::Ok, name, &describe(found))?,
            Err(error) => self.line(Mark::Failed, name, &format!("{error:#}"))?,
        }
        Ok(outcome.ok())
    }

    fn line(&mut self, mark: Mark, name: &str, text: &str) -> Result<()> {
        self.has_failed |= mark == Mark::Failed;
        let mark = match mark {
            Mark::Ok => "ok",
            Mark::Note => "note",
            Mark::Failed => "FAIL",
        };
        let lines: Vec<_> = text.lines().map(one_line).collect();
        Ok(print(&format!("{mark:4}  {name:7}  {}", lines.join(&format!("\n{:15}", ""))))?)
    }
}
