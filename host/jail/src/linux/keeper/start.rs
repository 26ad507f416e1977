//! Starts one program, in namespaces and mounts of its own.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process_group};

use super::mounts::{self, Overlays};
use super::placeholder::Held;
use super::{confine, setup, sys};
use crate::platform::wire::{self, Answer, During, Failure, Spawn};

/// A program's user namespace.
pub(super) struct Namespace {
    pub(super) number: u64,
    /// While this is open, the number is not given to another.
    _file: File,
}

/// Released from the innermost out.
#[derive(Default)]
pub(super) struct Placeholders(Vec<Held>);

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.0.reverse();
    }
}

pub(super) fn start(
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
    // When memory runs out, the kernel then ends this, and not Mortise or the user's editor.
    fs::write("/proc/self/oom_score_adj", "1000").during("offer the program to the OOM killer")?;
    setup::enter_namespaces().during("create the program's namespaces")?;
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
    let stdin = io::stdin();
    let stdout = io::stdout();
    let stderr = io::stderr();
    let position = rustix::fs::tell([stdin.as_fd(), stdout.as_fd(), stderr.as_fd()][number])?;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(position))?;
    sys::replace_stream(number, file)
}
