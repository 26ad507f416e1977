//! `npx` and `uvx`, which download a server before they run it.
//!
//! The download is a run of its own, with the public network and none of the server's keys or
//! files. From then on the launcher works offline, so the server never holds a way to the registry.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use mortise_core::Wanted;
use mortise_log::OrLog;
use mortise_permissions::Places;
use mortise_policy::{Capability, Effect, HostPattern, Hosts};
use mortise_sandbox::{Gate, Startup, mirrors};
use mortise_store::write_whole;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use url::Url;

use super::streams::{Errors, MAX_MESSAGE_BYTES};
use super::{EXIT_TIME, Local};
use crate::fill::is_plain;
use crate::keys::keys_in;
use crate::{Client, Download, McpProgram};

/// Each with the variable that keeps it off the network.
const LAUNCHERS: [(&str, &str); 4] = [
    ("npx", "npm_config_offline"),
    ("npm", "npm_config_offline"),
    ("uvx", "UV_OFFLINE"),
    ("uv", "UV_OFFLINE"),
];

/// In the record, after a start that failed.
const DOUBTFUL: &str = "";

const DOWNLOAD_TIME: Duration = Duration::from_secs(600);

/// Any server answers this, if only with an error, which shows that the download is over.
const PING: &[u8] = b"{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"ping\"}\n";

/// The name of the launcher that downloads `program`, if one does.
pub fn launcher_of(program: &McpProgram) -> Option<&'static str> {
    find(program).map(|(name, _)| name)
}

/// What a yes to the download of `program` allows, if it is downloaded.
pub fn download_terms(
    program: &McpProgram,
    places: &Places,
    variables: &BTreeMap<String, String>,
) -> Option<String> {
    let launcher = launcher_of(program)?;
    Some(format!("by {launcher}, {}", terms(&mirrors_of(launcher, places, variables))))
}

fn terms(mirrors: &[HostPattern]) -> String {
    let mirrors: String = mirrors.iter().map(|it| format!(" and your mirror {it}")).collect();
    format!("with the public network{mirrors} but none of its keys or grants")
}

fn mirrors_of(
    launcher: &str,
    places: &Places,
    variables: &BTreeMap<String, String>,
) -> Vec<HostPattern> {
    mirrors(if launcher.starts_with("uv") { "uv" } else { "npm" }, places, variables)
}

/// The proxy never sees a connection to loopback, so a registry there is refused without a trace.
/// This notes the denial of one that the command names, and that its download has `said` it failed on.
fn name_local_registry(program: &McpProgram, gate: &Gate, said: &str) {
    let words = program.args.iter().flat_map(|word| word.split('='));
    let urls = words.chain(program.env.values().map(String::as_str)).flat_map(Url::parse);
    for host in urls.filter_map(|url| HostPattern::of(&url)) {
        if host.is_loopback() && said.contains(&host.to_string()) {
            _ = gate.check(&Capability::Net(host));
        }
    }
}

fn find(program: &McpProgram) -> Option<(&'static str, &'static str)> {
    let name = Path::new(&program.command).file_name()?;
    // `uv run` works on a project, which a download cannot see.
    let takes_package = |launcher: &str| {
        launcher.ends_with('x')
            || program.args.first().is_some_and(|it| it == "exec" || it == "tool")
    };
    LAUNCHERS.into_iter().find(|(launcher, _)| name == *launcher && takes_package(launcher))
}

#[derive(Clone)]
pub(super) struct Launcher {
    name: &'static str,
    offline: &'static str,
    /// Holds the command line that was last downloaded for.
    record: PathBuf,
    command: String,
}

impl Launcher {
    pub(super) fn of(client: &Client, program: &McpProgram) -> Option<Self> {
        let (name, offline) = find(program)?;
        let record = client.directory.join("downloaded");
        Some(Self { name, offline, record, command: client.server.target() })
    }

    /// Without a download, the launcher has the server's own grants to reach its registry by.
    pub(super) async fn provide(
        &self,
        local: &mut Local,
        program: &McpProgram,
        gate: &Arc<Gate>,
        download: Download,
    ) -> Result<()> {
        let record = fs::read_to_string(&self.record).ok();
        let is_there = record.as_ref() == Some(&self.command);
        if !is_there || download == Download::Allowed {
            let run = gate.resources();
            let mut hosts = mirrors_of(self.name, &run.permissions.rules().places, &run.variables);
            let is_doubtful = record.as_deref() == Some(DOUBTFUL);
            let is_granted = gate.policy().rules.iter().any(|rule| {
                rule.effect != Effect::Deny && matches!(rule.capability, Capability::Net(_))
            });
            let reach = if download == Download::Allowed || self.ask(gate, &hosts).await? {
                hosts.push(HostPattern { hosts: Hosts::Any, port: None });
                Some(hosts)
            } else if is_doubtful {
                is_granted.then(Vec::new)
            } else {
                return Ok(());
            };
            if let Some(reach) = reach {
                local.download_errors = self.download(local, program, gate, reach).await?;
                local
                    .download_errors
                    .iter()
                    .for_each(|said| name_local_registry(program, gate, said));
                write_whole(&self.record, self.command.as_bytes())?;
            }
        }
        local.startup.variables.insert(self.offline.into(), "true".into());
        Ok(())
    }

    /// The user is asked to download it again. With nobody to ask, that is tried with the hosts
    /// that the server is granted, and then what is there.
    pub(super) fn doubt(&self) {
        if self.record.exists() {
            write_whole(&self.record, DOUBTFUL.as_bytes()).or_warn("note a doubtful download");
        }
    }

    async fn ask(&self, gate: &Gate, mirrors: &[HostPattern]) -> Result<bool> {
        let is_denied = gate.policy().rules.iter().any(|rule| {
            rule.effect == Effect::Deny
                && matches!(rule.capability, Capability::Net(_))
                && rule.capability.is_wildcard()
        });
        if is_denied || !gate.resources().permissions.can_ask() {
            return Ok(false);
        }
        let wanted = Wanted {
            capability: format!("downloading it from its registry: {:.300}", self.command),
            warning: Some(format!(
                "meanwhile {} and the package run {}",
                self.name,
                terms(mirrors)
            )),
        };
        if !gate.allow_once(wanted).await {
            bail!("the user did not agree to download it");
        }
        Ok(true)
    }

    /// Runs the very command, since only the launcher knows what that needs. If the server gives no
    /// answer, which may only be for want of its keys, this gives the end of its standard error.
    async fn download(
        &self,
        local: &Local,
        program: &McpProgram,
        gate: &Arc<Gate>,
        reach: Vec<HostPattern>,
    ) -> Result<Option<String>> {
        let is_harmless =
            |(name, value): &(&String, &String)| is_plain(value) && keys_in(name, value).is_empty();
        let variables = program.env.iter().filter(is_harmless);
        let startup = Startup {
            arguments: program.args.clone(),
            variables: variables.map(|(name, value)| (name.clone(), value.clone())).collect(),
            directory: gate.resources().workspace.clone(),
            download: Some(reach),
            ..local.startup.clone()
        };
        gate.report(&format!("Downloading the server with {}\n", self.name));
        let (_resident, mut pipes) = gate.start_resident(&startup).await?;
        let errors = Errors::keep(pipes.errors, local.log.clone(), local.keys.clone());
        pipes.input.write_all(PING).await.or_debug("greet a download");
        let answered = async {
            let mut lines = BufReader::new(pipes.output.take(MAX_MESSAGE_BYTES as u64)).lines();
            while let Ok(Some(line)) = lines.next_line().await {
                if line.starts_with('{') {
                    return None;
                }
            }
            tokio::time::timeout(EXIT_TIME, errors.ended()).await.or_debug("wait for a download");
            Some(errors.end())
        };
        let finished = gate.paused(tokio::time::timeout(DOWNLOAD_TIME, answered)).await;
        finished.ok().with_context(|| {
            format!("the download took over {} s{}", DOWNLOAD_TIME.as_secs(), errors.last_words())
        })
    }
}
