//! What all the programs of a jail share: processes, a network, `/proc` and `/dev`.
//!
//! The keeper's own root is a workshop that no program sees. The machine's files are in `/host`.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use libc::{MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_REC, MS_SLAVE};
use rustix::process::{Resource, Rlimit, getegid, geteuid, getrlimit, setrlimit};

use super::{confine, paths, sys};
use crate::platform::served;
use crate::platform::wire::{During, Failure, Stage};

/// The host may have raised its own limit to a billion, and some programs close every number.
const MAX_OPEN_FILES: u64 = 1 << 16;

/// Processes and threads, for all of a jail's programs. It stops a fork loop short of the machine.
const MAX_TASKS: u64 = 8192;

const DEVICES: [&str; 6] = ["full", "null", "random", "tty", "urandom", "zero"];

const DEVICE_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("ptmx", "pts/ptmx"),
    ("stderr", "/proc/self/fd/2"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
];

/// Returns, in a new process, a file that becomes readable when a child ends.
pub(super) fn become_keeper() -> Result<OwnedFd, (Stage, Failure)> {
    let at = |stage| move |failure| (stage, failure);
    let shared = libc::CLONE_NEWPID | libc::CLONE_NEWNET | libc::CLONE_NEWIPC;
    let identity =
        unshare(shared).during("create a user namespace").map_err(at(Stage::Namespaces))?;
    keep(identity).during("keep the user's id in a user namespace").map_err(at(Stage::Identity))?;
    sys::continue_as_child().during("start its first process").map_err(at(Stage::Rest))?;
    make_workshop().during("mount in a user namespace").map_err(at(Stage::Mounts))?;
    let proc = sys::mount(c"proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "");
    proc.during("mount /proc").map_err(at(Stage::Proc))?;
    make_devices().during("mount /dev").map_err(at(Stage::Mounts))?;
    finish().map_err(at(Stage::Rest))
}

fn finish() -> Result<OwnedFd, Failure> {
    rustix::process::setsid().during("leave the terminal")?;
    UnixDatagram::unbound().and_then(sys::raise_loopback).during("start its loopback")?;
    confine::filter_system_calls().during("install a seccomp filter")?;
    set_limits().during("set its limits")?;
    sys::watch_children().during("watch its programs")
}

/// New user and mount namespaces, in which the user is still themselves.
pub(super) fn enter_namespaces() -> io::Result<()> {
    keep(unshare(0)?)
}

/// Returns the user and the group that this process had.
fn unshare(others: i32) -> io::Result<(u32, u32)> {
    let identity = (geteuid().as_raw(), getegid().as_raw());
    sys::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS | others).map(|()| identity)
}

fn keep((user, group): (u32, u32)) -> io::Result<()> {
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn set_limits() -> io::Result<()> {
    let cap = |limit: Option<u64>, most: u64| Some(limit.map_or(most, |limit| limit.min(most)));
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: cap(files.current, MAX_OPEN_FILES), ..files })?;
    let tasks = cap(getrlimit(Resource::Nproc).current, MAX_TASKS);
    Ok(setrlimit(Resource::Nproc, Rlimit { current: tasks, maximum: tasks })?)
}

fn make_workshop() -> io::Result<()> {
    sys::mount(c"", "/", MS_REC | MS_SLAVE, "")?;
    sys::mount(c"tmpfs", "/tmp", MS_NOSUID | MS_NODEV, "mode=755")?;
    std::env::set_current_dir("/tmp")?;
    let directories = ["host", "proc", "dev", "dev/pts", "dev/shm", "overlays", "root"];
    directories.into_iter().try_for_each(fs::create_dir)?;
    File::options().write(true).create(true).truncate(false).mode(0o000).open("mask")?;
    sys::pivot_root(c".", c"host")
}

/// The nodes are the machine's own. Read-only, they still take writes, but not `chmod`.
fn make_devices() -> io::Result<()> {
    for name in DEVICES {
        let at = Path::new("/dev").join(name);
        let device = sys::copy_mounts(paths::open_on_host(&at)?)?;
        sys::restrict(&device, libc::MOUNT_ATTR_RDONLY, 0)?;
        sys::attach(device, File::create(at)?)?;
    }
    for (name, target) in DEVICE_LINKS {
        symlink(target, Path::new("/dev").join(name))?;
    }
    fs::create_dir(served::MOUNT_POINT)?;
    sys::mount(c"devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=666,mode=620")?;
    sys::mount(c"tmpfs", "/dev/shm", MS_NOSUID | MS_NODEV, "mode=1777")
}
