//! Runs native programs with the rights of the tool that starts them.
//!
//! For each program, the host turns the tool's [`Policy`] into a plan of mounts. A small process,
//! the keeper, carries it out. The keeper owns the namespaces that one plugin's programs share,
//! and takes all of them with it when the host goes away.

mod child;
mod environment;
mod harmless;
mod network_rights;
mod notice;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod platform;
mod unavailable;
mod unjailed;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_policy::Policy;

pub use child::{Child, Leftovers, Phase};
pub use environment::NO_TERMINAL;
pub use network_rights::{NetworkRights, NoNetwork};
pub use notice::Notice;
pub use platform::{Invocation, Service, listening_ports};
pub use unavailable::{Obstacle, SECCOMP_PROFILE, Unavailable, apparmor_profile};
pub use unjailed::{Group, spawn_unjailed};

/// Paths are absolute and free of links.
pub struct Settings {
    pub workspace: PathBuf,
    /// The user's home directory.
    pub home: PathBuf,
    /// The directory that is shown as `/tmp`, which must exist by the time of a spawn. `None`
    /// leaves `/tmp` a path like any other.
    pub scratch: Option<PathBuf>,
    /// Where this plugin's toolchain caches are kept, for all workspaces. Made on first use.
    pub cache: PathBuf,
    /// Where `mortise trust` keeps its records, which no program may be able to write.
    pub trust_records: PathBuf,
    /// Whether programs start from the user's package caches.
    pub shows_caches: bool,
    /// The host's environment.
    pub variables: BTreeMap<String, String>,
    pub publish: Arc<Published>,
}

/// Ports on the machine's loopback that lead to the same ports inside. A run's jails share them.
#[derive(Default)]
pub struct Published {
    /// These open with the first jail.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a jail"))]
    ports: Vec<u16>,
    publisher: platform::Publisher,
}

impl Published {
    pub fn new(ports: Vec<u16>) -> Self {
        Self { ports, ..Self::default() }
    }

    /// Publishes one more, at once. This must be called in the context of a tokio runtime.
    pub fn open(&self, port: u16) -> io::Result<()> {
        self.publisher.open(port)
    }
}

/// A program to start. Paths are as the guest sees them.
pub struct Launch<'a> {
    pub program: PathBuf,
    /// Starting with the name that the program is called by.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: PathBuf,
    pub stdio: [BorrowedFd<'a>; 3],
    /// Commands that the host answers for this program and all that it starts.
    pub service: Option<&'a Service>,
}

impl Launch<'_> {
    /// Its environment, with the service's commands first on the `PATH`.
    fn variables(&self, is_jailed: bool) -> impl Iterator<Item = (OsString, OsString)> {
        self.environment.iter().cloned().map(move |(name, value)| match self.service {
            Some(service) if name == "PATH" => {
                (name, [service.commands(is_jailed).into_os_string(), value].join(OsStr::new(":")))
            }
            _ => (name, value),
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This machine cannot make a jail.
    #[error("the jail is unavailable: {0}")]
    Unavailable(Unavailable),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// One plugin's jail, for a whole run. Dropping it ends every program inside.
pub struct Jail {
    settings: Arc<Settings>,
    platform: platform::Jail,
}

impl Jail {
    /// Does no I/O.
    pub fn new(settings: Settings) -> Self {
        Self { settings: settings.into(), platform: platform::Jail::default() }
    }

    /// The variables that a program should start with. None of them holds a key.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        environment::inherited(&self.settings)
    }

    /// The harmless copies of the user's settings files for `tool`, which is `npm` or `uv`. One that
    /// a workspace could have written is left out.
    pub fn settings_of(&self, tool: &str) -> Vec<String> {
        self.platform.settings_of(&self.settings, tool)
    }

    /// The first program called `name` on `path` that could run inside.
    pub fn which(&self, name: &OsStr, path: &OsStr, policy: &Policy) -> Option<PathBuf> {
        candidates(name, path)
            .find(|candidate| self.locate(candidate, policy).is_some_and(|it| is_executable(&it)))
    }

    /// The host's real path for the file that `path` leads to inside, if it leads to one.
    pub fn locate(&self, path: &Path, policy: &Policy) -> Option<PathBuf> {
        self.platform.locate(&self.settings, path, policy)
    }

    /// Begins, in the background, the search for `.env` files and repositories that a first program
    /// with this policy would wait for. Nothing else waits for it, and it is begun only once.
    pub fn prepare(&self, policy: &Policy) {
        self.platform.prepare(&self.settings, policy);
    }

    /// Starts a program; whether the tool may do so is for the caller to decide. This blocks, and
    /// must be called in the context of a tokio runtime, which then serves the jail's network.
    pub fn spawn(
        &self,
        launch: Launch<'_>,
        policy: &Policy,
        rights: Arc<dyn NetworkRights>,
    ) -> Result<Child, Error> {
        self.platform.spawn(&self.settings, launch, policy, rights)
    }

    /// Whether this machine can make the jail, which this starts. It blocks.
    pub fn is_available(&self) -> bool {
        self.platform.is_available(&self.settings)
    }

    /// A figure that moves whenever a program inside runs, or `None` if there is none. This blocks.
    pub fn activity(&self) -> Option<u64> {
        self.platform.activity()
    }

    /// Each is given once.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.platform.take_notices()
    }

    /// Ends every program inside, and waits for the last of [`Self::take_notices`].
    pub fn close(self) -> Vec<Notice> {
        self.platform.close()
    }
}

/// Like [`Jail::which`], among all of the machine's files.
pub fn which_unjailed(name: &OsStr, path: &OsStr) -> Option<PathBuf> {
    candidates(name, path).find(|candidate| is_executable(candidate))
}

fn candidates(name: &OsStr, path: &OsStr) -> impl Iterator<Item = PathBuf> {
    let candidates = std::env::split_paths(path).map(move |directory| directory.join(name));
    candidates.filter(|candidate| candidate.is_absolute())
}

fn is_executable(file: &Path) -> bool {
    file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}
