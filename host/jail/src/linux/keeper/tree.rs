//! A program and its descendants.
//!
//! The trees of a jail see and can signal each other, as the commands of one shell session do.
//! Each has a user namespace of its own, which none of its processes can leave. That keeps them
//! out of each other's memory and files, and tells the keeper who belongs to which.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant, UNIX_EPOCH};

use mortise_disk as disk;
use mortise_git::TrackedEnvFiles;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SendFlags;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::git_controls::GitControls;
use super::masks::{self, Masks, Verdict};
use super::mounts::Overlays;
use super::new_repositories::NewRepositories;
use super::paths::among_host_files;
use super::start::{Namespace, Placeholders, start};
use super::survey::Survey;
use crate::Notice;
use crate::child::{GRACE, announce_exit, announce_last_exit};
use crate::platform::wire::{self, Answer, Findings, Places, Spawn};

/// A process may fork between being listed and being killed, so killing repeats.
const KILL_INTERVAL: Duration = Duration::from_millis(10);

/// How soon a `.env` file is judged again while git is at work on it.
const SETTLE_INTERVAL: Duration = Duration::from_millis(20);

pub(super) struct Trees<'a> {
    control: &'a UnixStream,
    all: Vec<Tree>,
    survey: Survey,
    tracked: TrackedEnvFiles,
    /// What has changed since the host last asked, and so is not in the next program's layout.
    unplanned: BTreeSet<PathBuf>,
    /// What has yet to fit into the control socket.
    untold: VecDeque<Notice>,
}

struct Tree {
    host: UnixStream,
    is_host_listening: bool,
    /// `None` once it has been reaped.
    program: Option<Pid>,
    /// Its processes when one in the jail last ended. Once reaped, a process belongs to no tree.
    last_seen: Vec<Pid>,
    namespace: Namespace,
    kill_at: Option<Instant>,
    placeholders: Placeholders,
    masks: Masks,
    /// Its mount namespace, once that has been needed.
    mounts: Option<File>,
    repositories: NewRepositories,
    controls: GitControls,
}

impl<'a> Trees<'a> {
    pub(super) fn new(control: &'a UnixStream, survey: Survey) -> Self {
        Self {
            control,
            all: Vec::new(),
            survey,
            tracked: TrackedEnvFiles::default(),
            unplanned: BTreeSet::new(),
            untold: VecDeque::new(),
        }
    }

    /// Stops as soon as the host has a request, or has gone.
    pub(super) fn begin_survey(&mut self, places: Places) {
        let [trees, directories] = paths_of(places);
        let is_idle = || {
            poll(&mut [PollFd::new(self.control, PollFlags::IN)], Some(&Timespec::default()))
                == Ok(0)
        };
        among_host_files(|| self.survey.read_ahead(&trees, &directories, is_idle));
    }

    pub(super) fn survey(&mut self, places: Places) -> Findings {
        let [trees, directories] = paths_of(places);
        let found = among_host_files(|| self.survey.of(&trees, &directories));
        self.act_on_news();
        self.unplanned.clear();
        found.into_iter().map(|(path, found)| (path.into(), found)).collect()
    }

    pub(super) fn spawn(
        &mut self,
        mut spawn: Spawn,
        stdio: [OwnedFd; 3],
        host: UnixStream,
        overlays: &mut Overlays,
    ) -> io::Result<()> {
        overlays.prepare(&spawn.layout);
        let started = disk::now();
        let masks = Masks::new(&spawn, started, &self.unplanned);
        let repositories = among_host_files(|| NewRepositories::new(&spawn, started));
        let controls = GitControls::new(&mut spawn);
        let closed = spawn.workspace.closed.iter().filter_map(|file| Path::new(file).file_name());
        closed.for_each(|name| self.survey.follow_name(name));
        match start(spawn, stdio, overlays.clone()) {
            Ok((program, namespace, placeholders)) => {
                let answered = wire::send(&host, &Answer::Ok(()));
                let kill_at = answered.is_err().then(Instant::now);
                self.all.push(Tree {
                    host,
                    is_host_listening: true,
                    program: Some(program),
                    last_seen: Vec::new(),
                    namespace,
                    kill_at,
                    placeholders,
                    masks,
                    mounts: None,
                    repositories,
                    controls,
                });
                answered
            }
            Err(failure) => wire::send(&host, &Answer::Err(failure)),
        }
    }

    /// The time that the programs' threads have run, and how often they were woken, as one figure.
    pub(super) fn activity(&self) -> Option<u64> {
        if self.all.is_empty() {
            return None;
        }
        let threads =
            |(pid, _): (Pid, _)| fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).ok();
        let figures = processes().filter_map(threads).flatten().flatten().map(|thread| {
            match fs::read_to_string(thread.path().join("schedstat")) {
                Ok(text) => text.split_whitespace().filter_map(|it| it.parse::<u64>().ok()).sum(),
                // A thread that cannot be measured may have run.
                Err(_) => {
                    disk::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
                }
            }
        });
        Some(figures.fold(0, u64::wrapping_add))
    }

    /// What to wait for. Changes to the machine's files matter at once only while a program runs.
    pub(super) fn files(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let listening = self.all.iter().filter(|tree| tree.is_host_listening);
        let changes = self.survey.as_fd().filter(|_| !self.all.is_empty());
        listening.map(|tree| tree.host.as_fd()).chain(changes)
    }

    /// How long [`Self::handle_events`] can wait if nothing happens.
    pub(super) fn timeout(&self) -> Option<Duration> {
        let now = Instant::now();
        let times = self.all.iter().flat_map(|tree| {
            let settling = tree.masks.is_unsettled().then(|| now + SETTLE_INTERVAL);
            [tree.kill_at, settling, self.survey.due()]
        });
        Some(times.flatten().min()?.saturating_duration_since(now).max(KILL_INTERVAL))
    }

    /// `readable` answers to [`Self::files`].
    pub(super) fn handle_events(&mut self, readable: &[bool]) {
        let listening = self.all.iter_mut().filter(|tree| tree.is_host_listening);
        listening
            .zip(readable)
            .filter(|(_, readable)| **readable)
            .for_each(|(tree, _)| tree.hear());
        if !self.all.is_empty() {
            let saved = among_host_files(|| self.survey.hear());
            for tree in &mut self.all {
                let verdicts = tree.masks.presume(&saved, tree.program.is_some());
                self.untold.extend(tree.carry_out(&verdicts));
            }
            among_host_files(|| self.survey.keep_up());
            self.act_on_news();
        }

        let ended: Vec<_> = std::iter::from_fn(|| wait(WaitOptions::NOHANG).ok()?).collect();
        let is_due = |tree: &Tree| tree.kill_at.is_some_and(|time| time <= Instant::now());
        self.all.iter().filter(|tree| is_due(tree)).for_each(|tree| tree.signal(Signal::KILL));
        if ended.is_empty() {
            return;
        }
        let mut alive: HashMap<_, Vec<_>> = HashMap::new();
        processes().for_each(|(pid, namespace)| alive.entry(namespace).or_default().push(pid));
        self.all.retain_mut(|tree| {
            let last = ended.iter().rfind(|(pid, _)| tree.last_seen.contains(pid));
            tree.last_seen = alive.remove(&tree.namespace.number).unwrap_or_default();
            let lives = !tree.last_seen.is_empty();
            if !lives {
                // By the time that the host hears of the end, the workspace is tidy.
                tree.placeholders = Placeholders::default();
            }
            let exit = ended.iter().find(|(pid, _)| tree.program == Some(*pid));
            if exit.is_some() || !lives {
                let set_aside = || tree.repositories.set_aside_risky(&mut self.survey);
                self.untold.extend(among_host_files(set_aside));
                self.untold.extend(tree.controls.settle());
                tell(self.control, &mut self.untold, SendFlags::DONTWAIT);
            }
            if let Some((_, status)) = exit {
                tree.program = None;
                announce_exit(&tree.host, ExitStatus::from_raw(status.as_raw()), lives);
                if lives {
                    // So that the first mask is as quick as the rest.
                    tree.open_mounts();
                }
            } else if let Some((_, status)) = last.filter(|_| !lives) {
                announce_last_exit(&tree.host, ExitStatus::from_raw(status.as_raw()));
            }
            lives
        });
        self.act_on_news();
    }

    fn act_on_news(&mut self) {
        let news = self.survey.take_news();
        for tree in &mut self.all {
            let judge = || tree.masks.judge(&news, &self.tracked, tree.program.is_some());
            let verdicts = among_host_files(judge);
            self.untold.extend(tree.carry_out(&verdicts));
        }
        for git in news.iter().filter(|path| self.survey.is_repository(path)) {
            for tree in &mut self.all {
                among_host_files(|| tree.repositories.meet(git, &self.survey));
            }
        }
        self.unplanned.extend(news);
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
        for Tree { placeholders, repositories, mut controls, .. } in self.all.drain(..) {
            drop(placeholders);
            self.untold.extend(controls.settle());
            self.untold.extend(among_host_files(|| repositories.set_aside_risky(&mut self.survey)));
        }
        tell(self.control, &mut self.untold, SendFlags::empty());
        for notice in &self.untold {
            tracing::warn!(path = ?notice.path(), "the host did not take this notice: {notice}");
        }
        // The host need not wait for the survey's watches to be taken down.
        _ = self.control.shutdown(Shutdown::Write);
    }
}

fn paths_of(Places { trees, directories }: Places) -> [Vec<PathBuf>; 2] {
    [trees, directories].map(|paths| paths.into_iter().map(Into::into).collect())
}

fn tell(control: &UnixStream, notices: &mut VecDeque<Notice>, flags: SendFlags) {
    while notices.pop_front_if(|it| wire::send_notice(control, it, flags).is_ok()).is_some() {}
}

impl Tree {
    /// A tree from which a secret cannot be hidden is ended.
    fn carry_out(&mut self, verdicts: &[Verdict]) -> Option<Notice> {
        let (secret, error) = verdicts.iter().find_map(|verdict @ (file, is_masked)| {
            let applied = masks::apply(verdict, self.open_mounts()?);
            let action = if *is_masked { "mask" } else { "unmask" };
            match &applied {
                Ok(()) => tracing::debug!(path = ?file, "{action}ed for a running program"),
                Err(error) => tracing::warn!(path = ?file, "cannot {action} it: {error}"),
            }
            Some((file, applied.err().filter(|_| *is_masked)?))
        })?;
        self.signal(Signal::KILL);
        self.kill_at = Some(Instant::now());
        Some(Notice::Stopped { secret: secret.into(), failure: error.to_string() })
    }

    /// `None` once all of its processes have ended.
    fn open_mounts(&mut self) -> Option<&File> {
        if self.mounts.is_none() {
            let open = |pid: Pid| File::open(format!("/proc/{}/ns/mnt", pid.as_raw_pid())).ok();
            let mounts = self.members().find_map(open);
            self.mounts = mounts;
        }
        self.mounts.as_ref()
    }

    fn members(&self) -> impl Iterator<Item = Pid> {
        let members = processes().filter(|&(_, namespace)| namespace == self.namespace.number);
        members.map(|(pid, _)| pid)
    }

    fn hear(&mut self) {
        self.is_host_listening = false;
        if self.host.read_exact(&mut [0]).is_ok() {
            self.signal(Signal::TERM);
            self.kill_at = Some(Instant::now() + GRACE);
        }
    }

    fn signal(&self, signal: Signal) {
        // Signalling fails only for a process that has ended. A group is killed at one stroke,
        // so that none of its members can fork in between.
        if let Some(group) = self.program.filter(|_| signal == Signal::KILL) {
            _ = kill_process_group(group, signal);
        }
        self.members().for_each(|pid| _ = kill_process(pid, signal));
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
