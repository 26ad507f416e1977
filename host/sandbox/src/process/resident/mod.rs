//! A program that serves one call after another, such as an MCP server. Its plugin's scratch space
//! holds its home.

mod calls;
mod equipment;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use mortise_jail::{Error, Launch};
use mortise_policy::{Capability, HostPattern, Name, Phase, Policy, Refusal, Rule, TMP};
use parking_lot::Mutex;
use tokio::net::unix::pipe::{Receiver, Sender};

use self::calls::Calls;
pub use self::equipment::mirrors;
use super::{channel, native, outside};
use crate::PluginResources;
use crate::gate::{Gate, Rights};

const STATUS_INTERVAL: Duration = Duration::from_millis(10);

/// How to start a resident.
#[derive(Clone)]
pub struct Startup {
    /// A path, or a name on the `PATH`.
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// What the command is to interpret. Like the command, it takes no grant.
    pub script: Option<PathBuf>,
    /// For a download, the hosts that it gets besides those that are granted. It then has none of
    /// the files or variables that are.
    pub download: Option<Vec<HostPattern>>,
}

pub struct Pipes {
    pub input: Sender,
    pub output: Receiver,
    pub errors: Receiver,
}

/// Dropping it ends the program and all that it started.
pub struct Resident {
    name: String,
    child: Mutex<mortise_jail::Child>,
    calls: Arc<Calls>,
    /// Those of the call that started it.
    rights: Arc<Rights>,
    fixed: Fixed,
    mounted: Mounted,
    is_jailed: bool,
    /// Holds the jail.
    plugin: Arc<PluginResources>,
}

/// The rights that a program keeps for as long as it runs.
#[derive(PartialEq)]
struct Fixed(Vec<Rule>, Phase);

impl Fixed {
    fn of(policy: &Policy) -> Self {
        let is_fixed = |rule: &&Rule| match &rule.capability {
            Capability::Read(_) | Capability::Write(_) | Capability::Empty(_) => true,
            Capability::Env(_) | Capability::Exec(_) | Capability::Unjailed(_) => true,
            // The jail forwards these ports from the start. The proxy asks about the rest each time.
            Capability::Net(host) => host.is_loopback(),
            _ => false,
        };
        Self(policy.rules.iter().filter(is_fixed).cloned().collect(), policy.phase.clone())
    }
}

/// What was at each path that a rule names. A mount stays with the file, wherever that goes.
#[derive(Default)]
struct Mounted(Vec<(PathBuf, Option<(u64, u64)>)>);

impl Mounted {
    fn of(policy: &Policy) -> Self {
        let named = policy.rules.iter().filter_map(|rule| rule.capability.path());
        let paths = named.flat_map(|path| [path.to_owned(), path.join(".git")]);
        Self(paths.map(|path| (path.clone(), Self::identity(&path))).collect())
    }

    fn is_current(&self) -> bool {
        self.0.iter().all(|(path, identity)| Self::identity(path) == *identity)
    }

    fn identity(path: &Path) -> Option<(u64, u64)> {
        path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()))
    }
}

impl Gate {
    /// Whether a resident would find at `path` what the user does.
    pub fn resident_sees(&self, path: &Path) -> bool {
        if self.run.jail.disabled {
            return true;
        }
        let jail = native::jail(self);
        let found = jail.locate(path, &self.policy());
        found.is_some_and(|it| !self.plugin.scratch.holds(&it)) || !jail.is_available()
    }

    pub async fn start_resident(self: &Arc<Self>, startup: &Startup) -> Result<(Resident, Pipes)> {
        let program = self.find_resident(startup)?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // To describe a server is to allow its program, so only a denial stops it.
        let wanted = Capability::Exec(Name::Exact(name.clone()));
        let decision = self.policy().decide(&wanted);
        if let Err(refusal @ Refusal::Denied(_)) = decision {
            bail!("{}", self.refuse(&wanted, &refusal));
        }
        let scratch = self.plugin.scratch.path();
        self.make_resident_home().context("cannot create its home")?;

        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let launch = |environment| Launch {
            program: program.clone(),
            arguments: [&startup.command]
                .into_iter()
                .chain(&startup.arguments)
                .map(Into::into)
                .collect(),
            environment,
            directory: startup.directory.clone(),
            stdio: [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()],
            service: None,
        };
        let calls = Arc::new(Calls::new(startup.download.clone()));
        calls.add(self);

        let mut started = None;
        let mut mounted = Mounted::default();
        if !self.run.jail.disabled {
            self.keep_for_program(name.clone(), true).await.map_err(|it| anyhow!("{it}"))?;
            let policy = self.resident_policy(startup, &program);
            let launch = launch(self.resident_variables(startup, Path::new(TMP), &policy));
            match native::jail(self).spawn(launch, &policy, Arc::clone(&calls) as _) {
                Ok(child) => (started, mounted) = (Some(Ok(child)), Mounted::of(&policy)),
                Err(Error::Io(error)) => started = Some(Err(error)),
                Err(Error::Unavailable(reason)) => {
                    outside::permit_without_jail(self, name.clone(), &reason.to_string()).await?;
                }
            }
        } else if let Some(cause) = self.run.permissions.why_read_only(&self.asker) {
            bail!("{}", self.refuse(&wanted, &cause));
        }
        let is_jailed = started.is_some();
        if !is_jailed {
            self.keep_for_program(name.clone(), false).await.map_err(|it| anyhow!("{it}"))?;
        }
        let started = started.unwrap_or_else(|| {
            let policy = self.policy().clone();
            outside::spawn(self, launch(self.resident_variables(startup, scratch, &policy)))
        });
        let child = started
            .map_err(|error| anyhow!("cannot start {name}: {}", channel::describe(error)))?;
        self.record(|receipt| &mut receipt.programs, &name);

        let pipes = Pipes {
            input: Sender::from_owned_fd(input.into())?,
            output: Receiver::from_owned_fd(output.into())?,
            errors: Receiver::from_owned_fd(errors.into())?,
        };
        let resident = Resident {
            name,
            child: child.into(),
            calls,
            rights: Arc::clone(&self.rights),
            fixed: Fixed::of(&self.policy()),
            mounted,
            is_jailed,
            plugin: Arc::clone(&self.plugin),
        };
        Ok((resident, pipes))
    }

    fn find_resident(
        &self,
        Startup { command, variables, directory, .. }: &Startup,
    ) -> Result<PathBuf> {
        if command.contains('/') {
            let file = Some(directory.join(command).components().collect::<PathBuf>());
            return file
                .filter(|it| it.is_file())
                .with_context(|| format!("there is no file {command}"));
        }
        let path = variables.get("PATH").or(self.run.variables.get("PATH"));
        let path = path.map_or("/usr/bin:/bin", String::as_str);
        mortise_jail::which_unjailed(command.as_ref(), path.as_ref()).with_context(|| {
            format!("`{command}` is not on the PATH; install it, or give its whole path")
        })
    }
}

impl Resident {
    /// The name of its home, in scratch space.
    pub const HOME: &str = "home";

    /// Whether the call of `gate` would have started it just so.
    pub fn suits(&self, gate: &Gate) -> bool {
        Arc::ptr_eq(&self.plugin, &gate.plugin)
            && self.fixed == Fixed::of(&gate.policy())
            && self.mounted.is_current()
    }

    /// Whether the user's rules or its files have changed since it started, or it had a grant for one call.
    pub fn is_outdated(&self) -> bool {
        self.fixed != Fixed::of(&self.rights.lasting_policy()) || !self.mounted.is_current()
    }

    /// From now on, what the program does is the doing of this call.
    pub async fn serve(&self, gate: &Arc<Gate>) -> Result<()> {
        gate.keep_for_program(self.name.clone(), self.is_jailed)
            .await
            .map_err(|it| anyhow!("{it}"))?;
        gate.record(|receipt| &mut receipt.programs, &self.name);
        self.calls.add(gate);
        Ok(())
    }

    /// Waits for its exit.
    pub async fn status(&self) -> u8 {
        loop {
            let status = self.child.lock().status();
            match status {
                Some(status) => return status,
                None => tokio::time::sleep(STATUS_INTERVAL).await,
            }
        }
    }

    pub fn kill(&self) {
        self.child.lock().kill();
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        self.kill();
    }
}
