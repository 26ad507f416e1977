//! Programs that run with all the user's rights, because the user said so.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};
use std::thread;

use mortise_log::OrLog;
use rustix::process::{Pid, Signal, kill_process_group, setsid, test_kill_process_group};

use crate::child::{GRACE, announce_exit};
use crate::{Child, Launch};

/// Starts a program outside the jail, in a session of its own, where it can neither draw on the
/// terminal nor wait for keys from it. A descendant that leaves its process group is out of reach.
#[expect(unsafe_code)]
pub fn spawn_unjailed(launch: Launch<'_>) -> io::Result<(Child, Group)> {
    let [stdin, stdout, stderr] = launch.stdio.map(|fd| fd.try_clone_to_owned());
    let (ours, theirs) = UnixStream::pair()?;
    theirs.set_read_timeout(Some(GRACE))?;
    let announcer = theirs.try_clone()?;
    let child = Child::new(ours, None)?;
    let mut command = process::Command::new(&launch.program);
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
    let mut program = command
        .arg0(launch.arguments.first().map_or(launch.program.as_os_str(), |name| name))
        .args(launch.arguments.iter().skip(1))
        .env_clear()
        .envs(launch.variables(false))
        .current_dir(&launch.directory)
        .stdin(stdin?)
        .stdout(stdout?)
        .stderr(stderr?)
        .spawn()?;
    let group = Pid::from_child(&program);
    let announce = move |status| announce_exit(&announcer, status, Group(group).is_alive());
    thread::spawn(move || program.wait().map(announce));
    let watchdog = watchdog(group).inspect_err(|_| _ = kill_process_group(group, Signal::KILL))?;
    thread::spawn(move || watch(group, theirs, watchdog));
    Ok((child, Group(group)))
}

/// A program outside the jail, and what it started.
pub struct Group(Pid);

impl Group {
    pub fn is_alive(&self) -> bool {
        test_kill_process_group(self.0).is_ok()
    }
}

/// Kills the group when its input ends, which happens however the host dies.
fn watchdog(group: Pid) -> io::Result<process::Child> {
    process::Command::new("/bin/sh")
        .args(["-c", &format!("read _; kill -s KILL -- -{}", group.as_raw_nonzero())])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// Ends with the group, whose number may then be given to another. Signalling fails only once the
/// group has ended.
fn watch(group: Pid, mut host: UnixStream, mut watchdog: process::Child) {
    while test_kill_process_group(group).is_ok() {
        match host.read(&mut [0]) {
            Ok(1) => {
                _ = kill_process_group(group, Signal::TERM);
                thread::sleep(GRACE);
                _ = kill_process_group(group, Signal::KILL);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            _ => thread::sleep(GRACE),
        }
    }
    watchdog.kill().and_then(|()| watchdog.wait()).or_warn("end a program's watchdog");
}
