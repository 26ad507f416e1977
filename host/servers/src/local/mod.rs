//! A server that is a program, in a jail of its own.

mod implied;
mod launcher;
mod streams;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use mortise_policy::Capability;
use mortise_sandbox::{Gate, Resident, Startup};
use rmcp::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;

pub use self::implied::implied_grants;
use self::launcher::Launcher;
pub use self::launcher::launcher_of;
use self::streams::{Errors, MAX_MESSAGE_BYTES, Meter};
use crate::fill::{Filler, Keys};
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
}

/// Dropping it ends the program.
pub(crate) struct Program {
    resident: Resident,
    meter: Meter,
    errors: Errors,
    launcher: Option<Launcher>,
    download_errors: Option<String>,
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
        let mut fill = |text: &str| {
            let text = filler.fill(text)?;
            let is_in_home = text == "~" || text.starts_with("~/");
            anyhow::Ok(match is_in_home {
                true => places.absolute(text.as_ref()).to_string_lossy().into_owned(),
                false => text,
            })
        };
        let mut filled = McpProgram {
            command: fill(&program.command)?,
            args: program.args.iter().map(|it| fill(it)).collect::<Result<_>>()?,
            cwd: program.cwd.as_deref().map(&mut fill).transpose()?,
            env: Default::default(),
        };
        for (name, value) in &program.env {
            filled.env.insert(name.clone(), filler.fill_named(name, value)?);
        }

        // A grant of any size shows that the user has thought about it, but not for this workspace.
        let is_ungranted = gate.policy().granted_paths().next().is_none();
        let mut implied = implied_grants(&filled, places);
        implied.retain(|it| {
            is_ungranted || it.path().is_some_and(|it| it.starts_with(&places.workspace))
        });
        let occasion =
            format!("The MCP server `{}` is starting with this path.", client.server.name());
        gate.suggest(&implied, occasion).await;

        let mut local = Self {
            startup: Startup {
                directory: places.absolute(filled.cwd.as_deref().unwrap_or_default().as_ref()),
                script: implied::script(&filled, places),
                command: filled.command,
                arguments: filled.args,
                variables: filled.env,
                is_download: false,
            },
            log: client.log(),
            keys: filler.keys.clone(),
            launcher: Launcher::of(client, program),
            download_errors: None,
        };
        if let Some(launcher) = local.launcher.clone() {
            launcher.provide(&mut local, program, gate, download).await?;
        }
        // So that a failure names the flag.
        let is_lacking = |it: &&Capability| {
            it.path().is_some_and(|path| !gate.policy().allows(&Capability::read(path)))
        };
        implied.iter().filter(is_lacking).for_each(|it| _ = gate.check(it));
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
        Ok((Program { resident, meter, errors, launcher, download_errors }, transport))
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

    /// After a start that failed, perhaps for want of a part of the download. Offline, a launcher
    /// says only that, so this gives what the download itself said.
    pub(crate) fn doubt_download(&self) -> Option<&str> {
        self.launcher.iter().for_each(Launcher::doubt);
        self.download_errors.as_deref().filter(|errors| !errors.is_empty())
    }
}
