//! The keeper: process 1 of a jail, which starts its programs and outlives them.
//!
//! It is this same executable run afresh, and takes over before `main`. A fork of the host would
//! carry the host's keys into the jail, and make each spawn pay for copying the host's memory.

mod confine;
mod git_controls;
mod masks;
mod mounts;
mod new_repositories;
mod paths;
mod placeholder;
mod setup;
mod start;
mod survey;
mod sys;
mod tree;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use mortise_disk::Share;
use mortise_log::OrLog;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use self::mounts::Overlays;
use self::survey::Survey;
use self::tree::Trees;
use super::relay::{self, Relay};
use super::wire::{self, During, Request, Start};

const MARKER: &str = "MORTISE_JAIL_KEEPER";

#[used]
#[expect(unsafe_code)]
// SAFETY: the C runtime calls each pointer in this section once, as a function, before `main`.
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = take_over;

extern "C" fn take_over() {
    if std::env::var_os(MARKER).is_some() {
        sys::exit(run().or_warn("go on").is_none().into());
    }
    if let Some(status) = super::served::client::run() {
        sys::exit(status.into());
    }
}

/// Whether running this executable again leads to [`take_over`].
pub(super) fn check_takeover() -> io::Result<()> {
    // Naming the static is also what makes every linker keep it.
    if !sys::is_in_executable(std::hint::black_box(&raw const BEFORE_MAIN).cast()) {
        return Err(io::Error::other("it cannot start from a shared library"));
    }
    Ok(())
}

/// Starts a keeper, which answers on `control` once it is ready.
pub(super) fn launch(control: UnixStream) -> io::Result<Option<Relay>> {
    check_takeover()?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0("mortise-jail").env_clear().env(MARKER, "1");
    command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    command.stdin(OwnedFd::from(control)).stdout(Stdio::null());
    let relay = Relay::attach(&mut command)?;
    // This process only makes the namespaces. Its child is the keeper.
    command.status().map(|_| relay)
}

fn run() -> io::Result<()> {
    sys::close_inherited_files()?;
    relay::start_log()?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let share = Share::claim();
    let deaths = match setup::become_keeper() {
        Ok(deaths) => deaths,
        Err(failure) => return wire::send(&control, &Start::Err(failure)),
    };
    wire::send(&control, &Start::Ok(()))?;
    let mut trees = Trees::new(&control, Survey::new(share));
    let mut overlays = Overlays::default();
    loop {
        let watched = [control.as_fd(), deaths.as_fd()].into_iter().chain(trees.files());
        let mut watched: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let timeout = trees.timeout().and_then(|time| Timespec::try_from(time).ok());
        retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        let ready: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();

        // This only empties it, and fails when it is empty already.
        _ = rustix::io::read(&deaths, &mut [0; 1024]);
        trees.handle_events(&ready[2..]);
        if ready[0] {
            let Ok(files) = wire::receive_files(&control) else { return Ok(()) };
            // A request that breaks off concerns nobody else.
            serve(files, &mut trees, &mut overlays).or_warn("serve the host's request");
        }
    }
}

fn serve(
    mut files: Vec<OwnedFd>,
    trees: &mut Trees<'_>,
    overlays: &mut Overlays,
) -> io::Result<()> {
    let host = UnixStream::from(files.pop().ok_or(io::ErrorKind::InvalidData)?);
    match wire::receive(&host)? {
        Request::Spawn(spawn) => {
            let stdio = files.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
            trees.spawn(*spawn, stdio, host, overlays)
        }
        Request::Survey(places) => wire::send(&host, &trees.survey(places)),
        Request::BeginSurvey(places) => wire::send(&host, &()).map(|()| trees.begin_survey(places)),
        Request::Processes => {
            wire::send(&host, &())?;
            wire::send_files(&host, &[std::fs::File::open("/proc")?.as_fd()])
        }
        Request::Activity => wire::send(&host, &trees.activity()),
        Request::Ports => wire::send(&host, &super::listening_ports()),
        Request::Socket { is_v6 } => {
            let family = if is_v6 { AddressFamily::INET6 } else { AddressFamily::INET };
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)
                .during("open a socket in the jail");
            wire::send(&host, &socket.as_ref().map(drop))?;
            wire::send_files(&host, &[socket?.as_fd()])
        }
    }
}
