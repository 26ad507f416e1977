//! `mortise:plugin/process`: pipes, native programs, and components run as commands.

mod channel;
mod component;
mod early;
mod filter;
mod git;
mod jobs;
mod native;
mod network;
mod outside;
mod programs;
mod resident;
pub(crate) mod served;

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags};
use wasmtime::component::Resource;

pub use self::channel::Channel;
pub use self::component::{CommandComponent, CommandOwner, Commands};
pub use self::jobs::{Job, Phase};
pub(crate) use self::native::lacks_variable;
pub(crate) use self::programs::Programs;
pub use self::resident::{Pipes, Resident, Startup, mirrors};
use crate::bindings::process::{self, Program};
use crate::env;
use crate::guest::Guest;

/// For all the arguments and variables of a command: what Linux allows by default.
const MAX_COMMAND_BYTES: usize = 2 << 20;

const TOO_MANY: &str = "too many commands are running at once; wait for some to end";

/// What a guest asked to run.
struct Invocation {
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// As the guest sees it.
    directory: PathBuf,
    stdio: [Arc<File>; 3],
}

/// Dropping one ends it.
pub struct Child(Running);

enum Running {
    Native(native::Child),
    Component(component::Child),
}

impl Child {
    fn status(&mut self) -> Option<u8> {
        match &mut self.0 {
            Running::Native(child) => child.status(),
            Running::Component(child) => child.status(),
        }
    }

    /// Readable once the program has ended, at least until its status has been taken.
    fn exit_signal(&self) -> BorrowedFd<'_> {
        match &self.0 {
            Running::Native(child) => child.as_fd(),
            Running::Component(child) => child.as_fd(),
        }
    }
}

impl Guest {
    fn share(&self, channel: &Resource<Channel>) -> Result<Arc<File>> {
        Ok(Arc::clone(&self.table.get(channel)?.file))
    }

    async fn start(&mut self, command: process::Command) -> Result<Resource<Child>> {
        let process::Command { program, arguments, environment, directory, stdin, stdout, stderr } =
            command;
        let texts =
            arguments.iter().chain(environment.iter().flat_map(|(name, value)| [name, value]));
        ensure!(
            texts.map(|text| text.len() + 8).sum::<usize>() <= MAX_COMMAND_BYTES,
            "Argument list too long"
        );
        ensure!(directory.starts_with(b"/"), "the directory must be absolute");
        let invocation = Invocation {
            arguments: arguments.into_iter().map(OsString::from_vec).collect(),
            environment: environment
                .into_iter()
                .map(|(name, value)| (OsString::from_vec(name), OsString::from_vec(value)))
                .collect(),
            directory: OsString::from_vec(directory).into(),
            stdio: [self.share(&stdin)?, self.share(&stdout)?, self.share(&stderr)?],
        };
        let running = match program {
            Program::Native(path) => Running::Native(
                native::spawn(self, OsString::from_vec(path).into(), invocation).await?,
            ),
            Program::Component(name) => {
                Running::Component(component::spawn(&self.gate, &name, invocation).await?)
            }
        };
        Ok(self.table.push(Child(running))?)
    }
}

impl process::Host for Guest {
    fn pipe(&mut self) -> Result<(Resource<Channel>, Resource<Channel>), String> {
        let (reader, writer) = Channel::pipe().map_err(channel::describe)?;
        Ok((self.keep(reader)?, self.keep(writer)?))
    }

    fn open(
        &mut self,
        path: Vec<u8>,
        mode: process::OpenMode,
    ) -> Result<Resource<Channel>, String> {
        let channel = Channel::open(&mut self.files, &OsString::from_vec(path), mode)
            .map_err(channel::describe)?;
        self.keep(channel)
    }

    async fn spawn(&mut self, command: process::Command) -> Result<Resource<Child>, String> {
        self.start(command).await.map_err(|error| format!("{error:#}"))
    }

    fn wait(
        &mut self,
        readable: Vec<Resource<Channel>>,
        writable: Vec<Resource<Channel>>,
        children: Vec<Resource<Child>>,
        milliseconds: u32,
    ) -> wasmtime::Result<()> {
        for child in &children {
            if self.table.get_mut(child)?.status().is_some() {
                return Ok(());
            }
        }
        let mut watched = Vec::new();
        for (channels, event) in [(&readable, PollFlags::IN), (&writable, PollFlags::OUT)] {
            for channel in channels {
                watched.push(PollFd::new(&*self.table.get(channel)?.file, event));
            }
        }
        for child in &children {
            watched.push(PollFd::from_borrowed_fd(
                self.table.get(child)?.exit_signal(),
                PollFlags::IN,
            ));
        }
        channel::wait(&mut watched, Duration::from_millis(milliseconds.into()), &self.stop);
        Ok(())
    }

    fn commands(&mut self) -> Vec<String> {
        self.gate.commands.as_ref().map(|commands| commands.names()).unwrap_or_default()
    }

    fn which(&mut self, name: Vec<u8>, path: Vec<u8>) -> Option<Vec<u8>> {
        let found =
            native::which(&self.gate, &OsString::from_vec(name), &OsString::from_vec(path))?;
        Some(found.into_os_string().into_vec())
    }

    fn environment(&mut self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut variables: std::collections::BTreeMap<_, _> =
            native::environment(&self.gate).into_iter().collect();
        variables.extend(
            env::granted(&self.gate).into_iter().map(|(name, value)| (name.into(), value.into())),
        );
        variables.into_iter().map(|(name, value)| (name.into_vec(), value.into_vec())).collect()
    }
}

impl process::HostChild for Guest {
    fn status(&mut self, child: Resource<Child>) -> wasmtime::Result<Option<u8>> {
        self.files.forget_lookups();
        Ok(self.table.get_mut(&child)?.status())
    }

    fn kill(&mut self, child: Resource<Child>) -> wasmtime::Result<()> {
        match &mut self.table.get_mut(&child)?.0 {
            Running::Native(child) => child.kill(),
            Running::Component(child) => child.kill(),
        }
        Ok(())
    }

    fn drop(&mut self, child: Resource<Child>) -> wasmtime::Result<()> {
        if let Running::Native(child) = self.table.delete(child)?.0 {
            child.release();
        }
        Ok(())
    }
}
