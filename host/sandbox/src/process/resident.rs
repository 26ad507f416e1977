//! A program that serves one call after another, such as an MCP server. Its plugin's scratch space
//! holds its home.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use mortise_jail::{Error, Launch, NetworkRights};
use mortise_policy::{
    Capability, Effect, HostPattern, Hosts, Name, Permit, Phase, Policy, Refusal, Rule, TMP,
    is_public,
};
use parking_lot::Mutex;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::network::ProgramRights;
use super::{channel, native, outside};
use crate::gate::{Gate, Rights};
use crate::{PluginResources, env};

/// What toolchains look for in the home directory. A resident has another home, so it is told.
const USERS_PLACES: [(&str, &str); 11] = [
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_CONFIG_DIR", ".config/mise"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PIP_CONFIG_FILE", ".config/pip/pip.conf"),
    ("PYENV_ROOT", ".pyenv"),
    ("PYTHONUSERBASE", ".local"),
    ("RUSTUP_HOME", ".rustup"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
];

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
    /// It gets the public network, and none of the files or variables that are granted.
    pub is_download: bool,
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

impl Gate {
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
        let made =
            self.plugin.scratch.create().and_then(|()| make_home(&scratch.join(Resident::HOME)));
        made.context("cannot create its home")?;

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
        let calls = Arc::new(Calls { served: Mutex::default(), is_download: startup.is_download });
        calls.add(self);

        let mut started = None;
        if !self.run.jail.disabled {
            self.keep_for_program(name.clone(), true).await.map_err(|it| anyhow!("{it}"))?;
            let policy = self.resident_policy(startup, &program);
            let launch = launch(self.resident_variables(startup, Path::new(TMP), &policy));
            match native::jail(self).spawn(launch, &policy, Arc::clone(&calls) as _) {
                Ok(child) => started = Some(Ok(child)),
                Err(Error::Io(error)) => started = Some(Err(error)),
                Err(Error::Unavailable(reason)) => {
                    outside::permit_without_jail(self, name.clone(), &reason.to_string()).await?;
                }
            }
        } else if self.run.permissions.is_planning() {
            bail!("{}", self.refuse(&wanted, &Refusal::Planning));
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

    /// The call's policy, with the program's own files and its home.
    fn resident_policy(&self, startup: &Startup, program: &Path) -> Policy {
        let mut policy = self.policy().clone();
        if startup.is_download {
            policy.rules.retain(|it| {
                it.effect == Effect::Deny || matches!(it.capability, Capability::Net(_))
            });
        }
        policy.rules.push(Rule::allow(Capability::write(self.plugin.scratch.path())));
        let places = &self.run.permissions.rules().places;
        for file in [program].into_iter().chain(startup.script.as_deref()) {
            let (real, links) = places.trace(file);
            for own in links.iter().chain([&real]).map(|it| installation(it)) {
                if native::jail(self).locate(own, &policy).is_none() {
                    policy.rules.push(Rule::by_default(Capability::read(own)));
                }
            }
        }
        policy
    }

    /// `scratch` is scratch space as the program sees it.
    fn resident_variables(
        &self,
        startup: &Startup,
        scratch: &Path,
        policy: &Policy,
    ) -> Vec<(OsString, OsString)> {
        let jail = native::jail(self);
        let places = USERS_PLACES.map(|(name, place)| (name, self.run.jail.home.join(place)));
        let places = places.into_iter().filter(|(name, place)| match *name {
            // uv would have to write there, to install a Python that the user lacks.
            "UV_PYTHON_INSTALL_DIR" => jail.locate(place, policy).is_some(),
            _ => place.exists(),
        });
        let mut variables: BTreeMap<OsString, OsString> =
            places.map(|(name, place)| (name.into(), place.into())).collect();
        variables.extend(jail.environment());
        variables.retain(|name, _| {
            !name.to_string_lossy().starts_with("XDG_") && name != "UV_CACHE_DIR"
        });
        variables.insert("HOME".into(), scratch.join(Resident::HOME).into());
        let granted = if startup.is_download { Vec::new() } else { env::granted(self) };
        let own = startup.variables.iter().map(|(name, value)| (&**name, &**value));
        variables.extend(
            granted.into_iter().chain(own).map(|(name, value)| (name.into(), value.into())),
        );
        variables.into_iter().collect()
    }
}

/// The program can have put anything in its place, which is then its own affair.
fn make_home(home: &Path) -> io::Result<()> {
    match std::fs::create_dir(home) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

/// The installed packages that `file` is a part of, or else the file alone.
fn installation(file: &Path) -> &Path {
    let packages = file.ancestors().filter(|above| above.ends_with("node_modules")).last();
    let environment = file.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").is_file());
    packages.or(environment).unwrap_or(file)
}

impl Resident {
    /// The name of its home, in scratch space.
    pub const HOME: &str = "home";

    /// Whether the call of `gate` would have started it just so.
    pub fn suits(&self, gate: &Gate) -> bool {
        Arc::ptr_eq(&self.plugin, &gate.plugin) && self.fixed == Fixed::of(&gate.policy())
    }

    /// Whether the user's rules have changed since it started, or it had a grant for one call.
    pub fn is_outdated(&self) -> bool {
        self.fixed != Fixed::of(&self.rights.lasting_policy())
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

/// The calls that a resident serves. The latest of those under way decides on its connections.
struct Calls {
    served: Mutex<Vec<Arc<ProgramRights>>>,
    is_download: bool,
}

impl Calls {
    fn add(&self, gate: &Arc<Gate>) {
        let mut served = self.served.lock();
        served.retain(|call| !call.is_in_background());
        served.push(ProgramRights::of(gate));
    }

    fn latest(&self) -> Arc<ProgramRights> {
        let served = self.served.lock();
        let latest = served.iter().rfind(|call| !call.is_in_background()).or(served.last());
        Arc::clone(latest.expect("a call starts each resident"))
    }
}

#[async_trait]
impl NetworkRights for Calls {
    fn decide(&self, wanted: &Capability) -> Result<Permit, Refusal> {
        match (self.latest().decide(wanted), wanted) {
            (Err(Refusal::NotGranted), Capability::Net(host)) if self.is_download => {
                let is_private = matches!(host.hosts, Hosts::Address(it) if !is_public(it));
                if is_private {
                    Err(Refusal::PrivateAddress)
                } else {
                    Ok(Permit { public_only: true })
                }
            }
            (decision, _) => decision,
        }
    }

    async fn ask(&self, wanted: &Capability) {
        self.latest().ask(wanted).await;
    }

    async fn may_publish(&self, port: u16) -> bool {
        !self.is_download && self.latest().may_publish(port).await
    }

    fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> String {
        self.latest().refuse(wanted, refusal)
    }

    fn record(&self, host: &HostPattern) {
        self.latest().record(host);
    }

    fn is_in_background(&self) -> bool {
        self.latest().is_in_background()
    }

    fn warn(&self, message: &str) {
        self.latest().warn(message);
    }
}
