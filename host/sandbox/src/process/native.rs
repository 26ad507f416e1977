//! `exec:`: native programs, in the jail.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use mortise_jail::{Error, Jail, Launch, Notice, Settings};
use mortise_policy::{Capability, Name, Refusal};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::OwnedSemaphorePermit;

use super::network::ProgramRights;
use super::{Invocation, TOO_MANY, channel, git, outside};
use crate::env;
use crate::gate::Gate;
use crate::guest::Guest;

/// Dropping it ends the program and all that it started.
pub(super) struct Child {
    program: mortise_jail::Child,
    is_released: bool,
    place: Option<OwnedSemaphorePermit>,
    gate: Arc<Gate>,
    worktree: Option<git::MountedWorktree>,
}

impl Child {
    pub(super) fn new(
        program: mortise_jail::Child,
        place: OwnedSemaphorePermit,
        gate: &Arc<Gate>,
    ) -> Self {
        Self {
            program,
            is_released: false,
            place: Some(place),
            gate: Arc::clone(gate),
            worktree: None,
        }
    }

    pub(super) fn status(&mut self) -> Option<u8> {
        let status = self.program.status()?;
        let status = self.worktree.as_mut().map_or(status, |worktree| worktree.finish(status));
        self.place = None;
        let jail = self.gate.plugin.programs.jail.get();
        for notice in jail.map(Jail::take_notices).unwrap_or_default() {
            self.gate.announce(&notice.capability(), &notice.to_string());
        }
        Some(status)
    }

    pub(super) fn leftovers(&mut self) -> Option<mortise_jail::Leftovers> {
        self.program.leftovers()
    }

    pub(super) fn kill(&mut self) {
        self.program.kill();
    }

    /// Leaves what the program started running, if the program itself has ended.
    pub(super) fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.is_released {
            self.kill();
        }
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.program.as_fd()
    }
}

pub(super) async fn spawn(guest: &mut Guest, path: PathBuf, asked: Invocation) -> Result<Child> {
    let gate = Arc::clone(&guest.gate);
    let (name, program) = permit(&gate, &path).await?;
    let place = gate.usage.start_command().context(TOO_MANY)?;
    let service = guest.service.upgrade();
    let launch = |program: &Path, directory: &Path| Launch {
        program: program.to_owned(),
        arguments: asked.arguments.clone(),
        environment: asked.environment.clone(),
        directory: directory.to_owned(),
        stdio: asked.stdio.each_ref().map(AsFd::as_fd),
        service: service.as_deref(),
    };
    let mut started = None;
    let mut worktree = None;
    if !gate.run.jail.disabled {
        gate.require_workspace().await.map_err(|denial| anyhow!("{denial}"))?;
        create_scratch(&gate)?;
        let git = git::prepare(guest, &asked).await?;
        worktree = git.worktree;
        // The keeper then reads the workspace while undo does.
        jail(&gate).prepare(&gate.policy());
        gate.keep_for_program(name_of(&path), true).await.map_err(|denial| anyhow!("{denial}"))?;
        let mut policy = gate.policy().clone();
        policy.rules.extend(git.rule);
        let rights = ProgramRights::of(&gate);
        match jail(&gate).spawn(launch(&program, &asked.directory), &policy, rights) {
            Ok(child) => started = Some(Ok(child)),
            Err(Error::Io(error)) => started = Some(Err(error)),
            Err(Error::Unavailable(reason)) => {
                outside::permit_without_jail(&gate, name, &reason.to_string()).await?;
            }
        }
    } else if let Some(cause) = gate.run.permissions.why_read_only(&gate.asker) {
        // With no jail, nothing could keep a program from writing.
        bail!("{}", gate.refuse(&exec(name), &cause));
    }
    if started.is_none() {
        gate.keep_for_program(name_of(&path), false).await.map_err(|denial| anyhow!("{denial}"))?;
    }
    let started = started.unwrap_or_else(|| {
        let directory = guest.files.locate(&asked.directory.to_string_lossy())?.host;
        outside::spawn(&gate, launch(&outside(&gate, &program), &directory))
    });
    let program = started
        .inspect(|_| tracing::debug!(?program, "started"))
        .inspect_err(|error| tracing::info!(?program, "cannot start it: {error}"))
        .map_err(|error| anyhow!(channel::describe(error)))?;
    if let Some(notice) = program.notice() {
        tell(&gate, notice, asked.stdio[2].as_fd());
    }
    gate.record(|receipt| &mut receipt.programs, &name_of(&path));
    let mut child = Child::new(program, place, &gate);
    child.worktree = worktree;
    Ok(child)
}

pub(super) fn which(gate: &Gate, name: &OsStr, path: &OsStr) -> Option<PathBuf> {
    if !declares_programs(gate) {
        None
    } else if gate.run.jail.disabled {
        mortise_jail::which_unjailed(name, path)
    } else {
        jail(gate).which(name, path, &gate.policy())
    }
}

pub(super) fn environment(gate: &Gate) -> Vec<(OsString, OsString)> {
    if declares_programs(gate) { jail(gate).environment() } else { Vec::new() }
}

/// Whether the user has a variable that this tool's programs do not get.
pub(crate) fn lacks_variable(gate: &Gate, name: &str) -> bool {
    gate.run.variables.contains_key(name)
        && environment(gate).iter().all(|(given, _)| given != name)
        && env::granted(gate).iter().all(|(given, _)| *given != name)
}

/// Whether a tool could have put the file at `path` there, or the one that it leads to.
pub(super) fn is_writable(gate: &Gate, path: &Path) -> bool {
    let places = &gate.run.permissions.rules().places;
    let (real, links) = places.trace(path);
    let is_open = |path: &PathBuf| gate.policy().allows(&Capability::write(path));
    is_open(&real) || links.iter().any(is_open)
}

pub(super) fn declares_programs(gate: &Gate) -> bool {
    gate.policy().needs.iter().any(|need| matches!(need, Capability::Exec(_)))
}

/// Decides on the program at `path`, and returns its name in rules and the path to start it by.
async fn permit(gate: &Gate, path: &Path) -> Result<(String, PathBuf)> {
    let real = locate(gate, path);
    let is_trusted = |known: &PathBuf| {
        let is_writable = |path: &Path| gate.policy().allows(&Capability::write(path));
        real.as_ref().is_some_and(|real| {
            locate(gate, known).as_ref() == Some(real) && !is_writable(real) && !is_writable(known)
        })
    };
    // A bare name is a grant of the user's own program, and not of whatever is called that.
    let users_path = gate.run.variables.get("PATH").map(OsStr::new).unwrap_or_default();
    let names = [Some(path), real.as_deref()].into_iter().flatten().filter_map(Path::file_name);
    let known = names.filter_map(|name| which(gate, name, users_path)).find(is_trusted);
    let (name, judged) = match (known, &real) {
        (Some(known), _) => (name_of(&known), known),
        (None, real) => (real.as_deref().unwrap_or(path).to_string_lossy().into(), path.into()),
    };

    // A denial of a bare name, though, reaches them all.
    let called = exec(name_of(path));
    let decision = gate.policy().decide(&called);
    if decision == Err(Refusal::Denied(called.clone())) {
        bail!("{}", gate.refuse(&called, &Refusal::Denied(called.clone())));
    }
    gate.require(&exec(name.clone())).await.map_err(|denial| anyhow!("{denial}"))?;
    // A link could be changed after the decision. That matters only where some are not allowed.
    let is_any_allowed = gate.policy().allows(&Capability::Exec(Name::Any));
    Ok((name, if is_any_allowed { path.to_owned() } else { judged }))
}

fn locate(gate: &Gate, path: &Path) -> Option<PathBuf> {
    if gate.run.jail.disabled {
        outside(gate, path).canonicalize().ok()
    } else {
        jail(gate).locate(path, &gate.policy())
    }
}

/// Outside the jail `/tmp` is the real one, so a program in scratch space goes by its real path.
fn outside(gate: &Gate, path: &Path) -> PathBuf {
    let in_scratch = gate.plugin.scratch.map().in_scratch(path);
    in_scratch.filter(|file| file.is_file()).unwrap_or_else(|| path.to_owned())
}

pub(super) fn jail(gate: &Gate) -> &Jail {
    gate.plugin.programs.jail.get_or_init(|| {
        let run = &gate.run;
        let plugin = gate.plugin.state_file.file_stem().unwrap_or_default();
        Jail::new(Settings {
            workspace: run.workspace.clone(),
            home: run.jail.home.clone(),
            scratch: scratch(gate).map(Path::to_owned),
            cache: run.jail.cache.join(plugin),
            trust_records: run.jail.trust_records.clone(),
            shows_caches: !gate.plugin.has_own_home,
            variables: run.variables.clone(),
            publish: Arc::clone(&run.jail.published),
        })
    })
}

fn scratch(gate: &Gate) -> Option<&Path> {
    gate.plugin.scratch.map().directory
}

fn create_scratch(gate: &Gate) -> Result<()> {
    let created = scratch(gate).map_or(Ok(()), |_| gate.plugin.scratch.create());
    created.context("cannot create scratch space")
}

/// Puts a notice among the program's own complaints, with the rule behind it.
fn tell(gate: &Gate, notice: &Notice, stderr: BorrowedFd<'_>) {
    let wanted = notice.capability();
    let Err(refusal) = gate.policy().decide(&wanted) else { return };
    let denial = gate.explain(&wanted, &refusal);
    let note = format!("mortise: {notice}. {denial}\n");
    // A full pipe may be waiting for the very guest that is waiting for this.
    write_unless_full(stderr, &note, Timespec::default());
}

/// For a text that fits in a pipe's buffer. Says whether it was written.
pub(super) fn write_unless_full(to: BorrowedFd<'_>, text: &str, time_limit: Timespec) -> bool {
    poll(&mut [PollFd::new(&to, PollFlags::OUT)], Some(&time_limit)) == Ok(1)
        && rustix::io::write(to, text.as_bytes()).is_ok()
}

fn exec(name: String) -> Capability {
    Capability::Exec(Name::Exact(name))
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
