//! A program and its descendants.
//!
//! The trees of a jail see and can signal each other, as the commands of one shell session do.
//! Each has a user namespace of its own, which none of its processes can leave. That keeps them
//! out of each other's memory and files, and tells the keeper who belongs to which.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::net::SendFlags;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::disarm::Watch;
use super::mounts::{self, Overlays};
use super::placeholder::Held;
use super::{confine, setup, sys};
use crate::child::{GRACE, announce_exit};
use crate::platform::view::Survey;
use crate::platform::wire::{self, Answer, During, Failure, Spawn};

/// A process may fork between being listed and being killed, so killing repeats.
const KILL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Trees<'a> {
    control: &'a UnixStream,
    all: Vec<Tree>,
    pub(super) survey: Survey,
    /// What was switched off in new repositories, and has yet to fit into the control socket.
    untold: VecDeque<PathBuf>,
}

struct Tree {
    host: UnixStream,
    is_host_listening: bool,
    /// `None` once it has been reaped.
    program: Option<Pid>,
    namespace: Namespace,
    kill_at: Option<Instant>,
    placeholders: Placeholders,
    watch: Watch,
}

struct Namespace {
    number: u64,
    /// While this is open, the number is not given to another.
    _file: File,
}

/// Released from the innermost out.
#[derive(Default)]
struct Placeholders(Vec<Held>);

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.0.reverse();
    }
}

impl<'a> Trees<'a> {
    pub(super) fn new(control: &'a UnixStream) -> Self {
        Self { control, all: Vec::new(), survey: Survey::default(), untold: VecDeque::new() }
    }

    pub(super) fn plant(
        &mut self,
        spawn: Spawn,
        stdio: [OwnedFd; 3],
        host: UnixStream,
        overlays: &mut Overlays,
    ) -> io::Result<()> {
        overlays.prepare(&spawn.layout);
        let watch = Watch::new(&spawn);
        match start(spawn, stdio, overlays.clone()) {
            Ok((program, namespace, placeholders)) => {
                let (program, is_host_listening) = (Some(program), true);
                let answered = wire::send(&host, &Answer::Ok(()));
                let kill_at = answered.is_err().then(Instant::now);
                self.all.push(Tree {
                    host,
                    is_host_listening,
                    program,
                    namespace,
                    kill_at,
                    placeholders,
                    watch,
                });
                answered
            }
            Err(failure) => wire::send(&host, &Answer::Err(failure)),
        }
    }

    pub(super) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.all.iter().filter(|tree| tree.is_host_listening).map(|tree| tree.host.as_fd())
    }

    /// How long [`Self::attend`] can wait if nothing happens.
    pub(super) fn patience(&self) -> Option<Duration> {
        let next = self.all.iter().filter_map(|tree| tree.kill_at).min()?;
        Some(next.saturating_duration_since(Instant::now()).max(KILL_INTERVAL))
    }

    /// `readable` answers to [`Self::sockets`].
    pub(super) fn attend(&mut self, readable: &[bool]) {
        let listening = self.all.iter_mut().filter(|tree| tree.is_host_listening);
        listening
            .zip(readable)
            .filter(|(_, readable)| **readable)
            .for_each(|(tree, _)| tree.hear());

        let ended: Vec<_> = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?).collect();
        let is_due = |tree: &Tree| tree.kill_at.is_some_and(|time| time <= Instant::now());
        self.all.iter().filter(|tree| is_due(tree)).for_each(|tree| tree.signal(Signal::KILL));
        if ended.is_empty() {
            return;
        }
        let alive: HashSet<_> = processes().map(|(_, namespace)| namespace).collect();
        self.all.retain_mut(|tree| {
            let lives = alive.contains(&tree.namespace.number);
            if !lives {
                // By the time that the host hears of the end, the workspace is tidy.
                tree.placeholders = Placeholders::default();
            }
            let exit = ended.iter().find(|(pid, _)| tree.program == Some(*pid));
            if exit.is_some() || !lives {
                self.untold.extend(tree.watch.disarm(&mut self.survey));
                tell(self.control, &mut self.untold, SendFlags::DONTWAIT);
            }
            if let Some((_, status)) = exit {
                tree.program = None;
                announce_exit(&tree.host, ExitStatus::from_raw(status.as_raw()));
            }
            lives
        });
    }
}

/// Placeholders must outlast the processes that they hold off.
impl Drop for Trees<'_> {
    fn drop(&mut self) {
        loop {
            processes().for_each(|(pid, _)| _ = kill_process(pid, Signal::KILL));
            if wait(WaitOptions::empty()).is_err() {
                break;
            }
        }
        for Tree { placeholders, watch, .. } in self.all.drain(..) {
            drop(placeholders);
            self.untold.extend(watch.disarm(&mut self.survey));
        }
        tell(self.control, &mut self.untold, SendFlags::empty());
        // The host need not wait for the survey's watches to be taken down.
        _ = self.control.shutdown(Shutdown::Write);
    }
}

fn tell(control: &UnixStream, paths: &mut VecDeque<PathBuf>, flags: SendFlags) {
    while paths.pop_front_if(|path| wire::send_path(control, path, flags).is_ok()).is_some() {}
}

impl Tree {
    fn hear(&mut self) {
        self.is_host_listening = false;
        if self.host.read_exact(&mut [0]).is_ok() {
            self.signal(Signal::TERM);
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }

    fn signal(&self, signal: Signal) {
        // A group is killed at one stroke, so that none of its members can fork in between.
        if let Some(group) = self.program.filter(|_| signal == Signal::KILL) {
            _ = kill_process_group(group, signal);
        }
        let members = processes().filter(|&(_, namespace)| namespace == self.namespace.number);
        members.for_each(|(pid, _)| _ = kill_process(pid, signal));
    }
}

/// Every process in the jail but the keeper, with the number of its user namespace.
fn processes() -> impl Iterator<Item = (Pid, u64)> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let namespace = || fs::metadata(entry.path().join("ns/user")).ok();
        Some((pid, (!pid.is_init()).then(namespace)??.ino()))
    })
}

fn start(
    spawn: Spawn,
    [stdin, stdout, stderr]: [OwnedFd; 3],
    overlays: Overlays,
) -> Result<(Pid, Namespace, Placeholders), Failure> {
    let mut placeholders = Placeholders::default();
    for placeholder in &spawn.layout.placeholders {
        let held = Held::new(placeholder);
        placeholders.0.push(held.during(format_args!("protect {}", placeholder.path.display()))?);
    }
    let program = &spawn.program;
    let mut command = Command::new(&program.file);
    command.arg0(program.arguments.first().map_or(program.file.as_os_str(), |name| name));
    command.args(program.arguments.iter().skip(1));
    command.env_clear().envs(program.environment.iter().cloned());
    command.stdin(stdin).stdout(stdout).stderr(stderr);

    // std reports only a number when the child fails, so the whole story comes by this pipe.
    let (story, teller) = io::pipe().during("make a pipe")?;
    sys::before_exec(&mut command, move || {
        enter(&spawn, &overlays).map_err(|failure| {
            _ = wire::send(&teller, &failure);
            failure.into()
        })
    });
    let started = command.spawn();
    drop(command);
    let child = started.map_err(|error| wire::receive(story).unwrap_or(Failure::of(&error)))?;

    let pid = Pid::from_child(&child);
    let namespace = File::open(format!("/proc/{}/ns/user", child.id()))
        .and_then(|file| Ok(Namespace { number: file.metadata()?.ino(), _file: file }))
        .inspect_err(|_| _ = kill_process_group(pid, Signal::KILL));
    Ok((pid, namespace.during("follow the program")?, placeholders))
}

/// Runs between fork and exec.
fn enter(Spawn { program, layout, .. }: &Spawn, overlays: &Overlays) -> Answer {
    rustix::process::setsid().during("start a session")?;
    setup::enter_namespaces(0).during("create the program's namespaces")?;
    confine::forbid_namespaces().during("limit namespaces")?;
    mounts::enter(layout, overlays)?;
    for (number, path) in program.reopen.iter().enumerate() {
        if let Some(path) = path {
            reopen(number, path.as_ref()).during(format_args!("open {}", path.display()))?;
        }
    }
    std::env::set_current_dir(&program.directory)
        .during(format_args!("enter {} in the jail", program.directory.display()))?;
    confine::restrict_files(layout).map_err(io::Error::other).during("apply Landlock")?;
    sys::reset_signals();
    sys::give_up_root().during("drop capabilities")
}

fn reopen(number: usize, path: &Path) -> io::Result<()> {
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    let position = rustix::fs::tell([stdin.as_fd(), stdout.as_fd(), stderr.as_fd()][number])?;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(position))?;
    sys::replace_stream(number, file)
}
