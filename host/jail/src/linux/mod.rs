//! The jail on Linux: namespaces, with Landlock and seccomp behind them.

mod diagnosis;
mod early;
mod git;
mod keeper;
mod link;
mod net;
mod ports;
mod relay;
mod served;
mod view;
mod wire;

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mortise_policy::{Capability, Policy};
use parking_lot::Mutex;
use rustix::fs::{FileType, OFlags};
use sha2::{Digest, Sha256};

use self::early::EarlyStart;
use self::link::Link;
use self::net::Network;
pub(crate) use self::net::Publisher;
pub use self::ports::listening_ports;
pub use self::served::{Invocation, Service};
use self::view::{Access, Baseline, View};
use self::wire::{Layout, Program, Spawn, Workspace};
use crate::{Child, Error, Launch, NetworkRights, Notice, Settings};

/// A plan fails if a file that it names goes away first. The next plan will not name it.
const MAX_ATTEMPTS: usize = 5;

/// Planning asks about each path that a rule names, and each answer looks at every rule.
const MAX_PATH_RULES: usize = 2000;

#[derive(Default)]
pub(crate) struct Jail {
    baseline: OnceLock<Arc<Baseline>>,
    early: EarlyStart,
    session: Mutex<Option<Session>>,
}

/// What exists from the first spawn on.
struct Session {
    link: Arc<Link>,
    network: Network,
    store: Store,
    git: git::Cache,
}

impl Jail {
    /// The host's name for the file that `path` leads to inside, if it leads anywhere.
    pub(crate) fn locate(
        &self,
        settings: &Settings,
        path: &Path,
        policy: &Policy,
    ) -> Option<PathBuf> {
        self.view(settings, policy).locate(path)
    }

    pub(crate) fn settings_of(&self, settings: &Settings, tool: &str) -> Vec<String> {
        let own = self.baseline(settings).launchers.iter().filter(|(name, _)| *name == tool);
        own.map(|(_, text)| String::from_utf8_lossy(text).into_owned()).collect()
    }

    pub(crate) fn prepare(&self, settings: &Arc<Settings>, policy: &Policy) {
        if !has_too_many_rules(policy) {
            self.early.begin(settings, self.baseline.get().cloned(), policy);
        }
    }

    pub(crate) fn spawn(
        &self,
        settings: &Settings,
        launch: Launch<'_>,
        policy: &Policy,
        rights: Arc<dyn NetworkRights>,
    ) -> Result<Child, Error> {
        if has_too_many_rules(policy) {
            return Err(Error::Io(io::Error::other(format!(
                "the jail takes {MAX_PATH_RULES} rules about paths at most; the user can name \
                 directories in place of their files"
            ))));
        }
        let mut session = self.session.lock();
        if session.take_if(|session| !session.link.is_alive()).is_some() {
            tracing::warn!("the keeper has ended, with all of its programs; starting another");
        }
        let session = match &mut *session {
            Some(session) => session,
            empty => empty.insert(Session::start(settings, &self.early)?),
        };
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            let mut view = self.view(settings, policy);
            let (mut layout, workspace) = session.lay_out(&mut view)?;
            layout.steps.extend(launch.service.into_iter().flat_map(Service::mounts));
            let (watcher, keepers_end) = std::os::unix::net::UnixStream::pair()?;
            let proxy = session.network.admit(policy, Arc::clone(&rights), &watcher)?;
            layout.steps.extend(view.amendments(&proxy));
            let spawn = Spawn {
                program: Program {
                    file: launch.program.clone(),
                    arguments: launch.arguments.clone(),
                    environment: (proxy.into_iter().chain(git::variables(&view)))
                        .chain(launch.variables(true))
                        .chain([view::node_options(&launch.environment)])
                        .collect(),
                    directory: launch.directory.clone(),
                    reopen: launch.stdio.map(|fd| to_reopen(fd, &view).map(Into::into)),
                },
                layout,
                workspace,
            };
            match session.link.spawn(spawn, &watcher, keepers_end, launch.stdio)? {
                Ok(()) => return Ok(Child::new(watcher, git::notice(&view, &launch.arguments))?),
                Err(failure) if failure.is_stale() && attempts.next().is_some() => {
                    tracing::debug!("planning the mounts again: {}", io::Error::from(failure));
                }
                Err(failure) => return Err(Error::Io(failure.into())),
            }
        }
    }

    pub(crate) fn is_available(&self, settings: &Settings) -> bool {
        let mut session = self.session.lock();
        if session.is_none() {
            *session = Session::start(settings, &self.early).ok();
        }
        session.is_some()
    }

    pub(crate) fn activity(&self) -> Option<u64> {
        let link = Arc::clone(&self.session.lock().as_ref()?.link);
        // A keeper that has ended took its programs with it.
        link.activity().ok()?
    }

    pub(crate) fn take_notices(&self) -> Vec<Notice> {
        self.session.lock().as_ref().map_or(Vec::new(), |session| session.link.take_notices())
    }

    pub(crate) fn close(self) -> Vec<Notice> {
        self.session.lock().as_ref().map_or(Vec::new(), |session| session.link.close())
    }

    fn view<'a>(&'a self, settings: &'a Settings, policy: &'a Policy) -> View<'a> {
        View::new(settings, self.baseline(settings), policy)
    }

    fn baseline(&self, settings: &Settings) -> &Baseline {
        self.baseline.get_or_init(|| Baseline::find(settings).into())
    }
}

impl Session {
    fn start(settings: &Settings, early: &EarlyStart) -> Result<Self, Error> {
        let link = Arc::new(early.take().map_or_else(Link::start, Ok)?);
        let network = Network::start(&link, &settings.publish)?;
        Ok(Self {
            network,
            store: Store::claim(settings).map_err(|error| {
                let place = settings.cache.display();
                io::Error::new(error.kind(), format!("cannot keep caches in {place}: {error}"))
            })?,
            git: git::Cache::default(),
            link,
        })
    }

    fn lay_out(&mut self, view: &mut View<'_>) -> io::Result<(Layout, Workspace)> {
        let mut points = view.points();
        let places = view.places_to_survey(&points);
        let surveyed = places.trees.clone();
        let found = self.link.survey(places)?;
        let repositories = self.git.arrange(view, &found, &self.store.path, &mut points)?;
        view::add_found(&mut points, &found);
        let mut plan = view.plan(points, &self.store.path);
        self.git.configure(view, &mut plan);
        plan.layout.log();

        let closed = plan.stand_ins.iter().filter(|file| view.access(file) == Access::None);
        let workspace = Workspace {
            surveyed,
            found,
            closed: closed.map(Into::into).collect(),
            open: view.opened_env_files().map(Into::into).collect(),
            granted: view.named_for_writing().map(Into::into).collect(),
            repositories,
            scratch: view.settings.scratch.clone().map(Into::into),
            trust_records: view.settings.trust_records.clone(),
        };
        Ok((plan.layout, workspace))
    }
}

/// A workspace's private directory. Two overlays must not share their upper layer, so runs at the
/// same time get one each.
struct Store {
    path: PathBuf,
    _lock: File,
}

impl Store {
    fn claim(settings: &Settings) -> io::Result<Self> {
        let workspace = Sha256::digest(settings.workspace.as_os_str().as_encoded_bytes());
        let mut slot = 0;
        loop {
            let path = settings.cache.join(format!("v1-{}-{slot}", hex::encode(&workspace[..16])));
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let lock = File::open(&path)?;
            let path = path.canonicalize()?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => slot += 1,
                locked => return Ok(locked.map(|()| Self { path, _lock: lock })?),
            }
        }
    }
}

fn has_too_many_rules(policy: &Policy) -> bool {
    policy.rules.iter().filter_map(|rule| rule.capability.path()).count() > MAX_PATH_RULES
}

/// A file that the host opened lies on the host's own mount, so through `/proc/self/fd` a program
/// could write to one that it may only read. Such a file is opened again, inside.
fn to_reopen(fd: BorrowedFd<'_>, view: &View<'_>) -> Option<PathBuf> {
    let is_file = FileType::from_raw_mode(rustix::fs::fstat(fd).ok()?.st_mode).is_file();
    if !is_file || rustix::fs::fcntl_getfl(fd).ok()? & OFlags::RWMODE != OFlags::RDONLY {
        return None;
    }
    let path = std::fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())).ok()?;
    let is_read_only =
        view.policy.allows(&Capability::read(&path)) && view.access(&path) != Access::Write;
    is_read_only.then(|| view.scratch().to_guest(&path))
}
