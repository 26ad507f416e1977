//! A server that is a program, in a jail of its own.

mod implied;
mod launcher;
mod streams;
mod wants;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mortise_log::OrLog;
use mortise_policy::Capability;
use mortise_sandbox::{Gate, Resident, Startup};
use rmcp::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;

pub use self::implied::Implied;
use self::launcher::Launcher;
pub use self::launcher::{download_terms, launcher_of};
use self::streams::{Errors, MAX_MESSAGE_BYTES, Meter};
pub use self::wants::Wants;
use crate::fill::Filler;
use crate::redact::Keys;
use crate::{Client, Download, McpProgram};

/// Between the end of a program's output and the news of how it ended.
const EXIT_TIME: Duration = Duration::from_millis(500);

/// A program that is ready to start.
pub(crate) struct Local {
    startup: Startup,
    log: PathBuf,
    keys: Keys,
    launcher: Option<Launcher>,
    download_errors: Option<String>,
    implied: Vec<Capability>,
}

/// Dropping it ends the program.
pub(crate) struct Program {
    resident: Resident,
    meter: Meter,
    errors: Errors,
    launcher: Option<Launcher>,
    download_errors: Option<String>,
    implied: Vec<Capability>,
}

impl Local {
    /// Asks for what the program will evidently need.
    pub(crate) async fn prepare(
        client: &Client,
        program: &McpProgram,
        gate: &Arc<Gate>,
        download: Download,
        filler: &mut Filler<'_>,
    ) -> Result<Self> {
        let places = &gate.resources().permissions.rules().places;
        // Its own home is another directory.
        let expand = |text: String| match text == "~" || text.starts_with("~/") {
            true => places.absolute(text.as_ref()).to_string_lossy().into_owned(),
            false => text,
        };
        let mut filled = McpProgram {
            command: expand(filler.fill(&program.command)?),
            cwd: program.cwd.as_deref().map(|it| filler.fill(it)).transpose()?.map(expand),
            ..McpProgram::default()
        };
        let mut before = "";
        for argument in &program.args {
            filled.args.push(expand(filler.fill_argument(before, argument)?));
            before = argument;
        }
        for (name, value) in &program.env {
            filled.env.insert(name.clone(), expand(filler.fill_named(name, value)?));
        }

        let name = client.server.name();
        let Implied { grants, remarks } = Implied::of(&filled, places);
        // Whoever has just added it has seen these.
        if download == Download::Ask && !client.directory.exists() {
            let warn =
                |it| gate.resources().permissions.warn(&format!("the MCP server `{name}` {it}"));
            remarks.iter().for_each(warn);
        }
        let mut local = Self {
            startup: Startup {
                directory: places.absolute(filled.cwd.as_deref().unwrap_or_default().as_ref()),
                script: implied::script(&filled, places),
                command: filled.command,
                arguments: filled.args,
                variables: filled.env,
                download: None,
            },
            log: client.log(),
            keys: filler.keys.clone(),
            launcher: Launcher::of(client, program),
            download_errors: None,
            implied: grants,
        };
        if let Some(launcher) = local.launcher.clone() {
            launcher.provide(&mut local, program, gate, download).await?;
        }

        // A grant of any size shows that the user has thought about it, but not for this workspace.
        let is_ungranted = gate.policy().granted_paths().next().is_none();
        let mut wanted = local.implied.clone();
        wanted.retain(|it| {
            is_ungranted || it.path().is_some_and(|it| it.starts_with(&places.workspace))
        });
        gate.suggest(&wanted, format!("The MCP server `{name}` is starting with this path.")).await;
        // The jail can show only a directory that is there.
        let granted = local.implied.iter().filter(|it| gate.policy().allows(it));
        for path in
            granted.filter(|it| matches!(it, Capability::Write(_))).filter_map(Capability::path)
        {
            if !path.exists() && places.real(path) == path {
                std::fs::create_dir_all(path).or_warn("create a server's directory");
            }
        }
        Ok(local)
    }

    pub(crate) async fn start(
        &self,
        gate: &Arc<Gate>,
    ) -> Result<(Program, impl Transport<RoleClient> + 'static + use<>)> {
        let (resident, pipes) = gate.start_resident(&self.startup).await?;
        let meter = Meter::default();
        let errors = Errors::keep(pipes.errors, self.log.clone(), self.keys.clone());
        let transport = AsyncRwTransport::new_client(meter.watch(pipes.output), pipes.input)
            .with_max_line_length(MAX_MESSAGE_BYTES);
        let launcher = self.launcher.clone();
        let download_errors = self.download_errors.clone();
        let implied = self.implied.clone();
        Ok((Program { resident, meter, errors, launcher, download_errors, implied }, transport))
    }
}

impl Program {
    /// Whether it has the files that the call of `gate` should, no more and no fewer.
    pub(crate) fn suits(&self, gate: &Gate) -> bool {
        self.resident.suits(gate)
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.resident.is_outdated()
    }

    pub(crate) async fn serve(&self, gate: &Arc<Gate>) -> Result<()> {
        self.meter.reset();
        self.resident.serve(gate).await
    }

    /// How it ended, if it has.
    pub(crate) async fn end(&self) -> Option<String> {
        if let Some(flood) = self.meter.flood() {
            self.resident.kill();
            return Some(flood);
        }
        let ended = async { tokio::join!(self.resident.status(), self.errors.ended()).0 };
        let status = tokio::time::timeout(EXIT_TIME, ended).await.ok()?;
        Some(format!("the server ended with status {status}"))
    }

    /// To follow a sentence about its failure.
    pub(crate) fn last_words(&self) -> String {
        self.errors.last_words()
    }

    /// Has the failure of its start name the flags for the paths that it was not granted.
    pub(crate) fn name_lacking(&self, gate: &Gate) {
        self.implied.iter().for_each(|wanted| _ = gate.check(wanted));
    }

    /// After a start that failed, perhaps for want of a part of the download. Offline, a launcher
    /// says only that, so this gives what the download itself said.
    pub(crate) fn doubt_download(&self) -> Option<&str> {
        self.launcher.iter().for_each(Launcher::doubt);
        self.download_errors.as_deref().filter(|errors| !errors.is_empty())
    }
}
