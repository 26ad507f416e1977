//! `wasi:cli` components, each run as a fresh instance on a thread of its own.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use mortise_permissions::PluginId;
use mortise_policy::{Capability, Name};
use rustix::event::{PollFd, PollFlags};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::bindings::CommandPre;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::{Invocation, TOO_MANY, channel};
use crate::Fault;
use crate::backtrace::Original;
use crate::files::{Start, names};
use crate::gate::Gate;
use crate::guest::Guest;
use crate::supervisor::{Stopper, launch};

const WRITE_BYTES: usize = 256 << 10;

/// The statuses that a shell reports for SIGABRT, SIGKILL and SIGPIPE.
const CRASHED: u8 = 134;
const KILLED: u8 = 137;
const BROKEN_PIPE: u8 = 141;

/// A linked `wasi:cli` component.
#[derive(Clone)]
pub struct CommandComponent {
    pub(crate) linked: CommandPre<Guest>,
    pub(crate) original: Option<Original>,
}

/// The commands that a call can run.
#[async_trait]
pub trait Commands: Send + Sync {
    fn names(&self) -> Vec<String>;

    /// A command with no owner runs with its caller's rights.
    async fn load(&self, name: &str) -> Result<(CommandComponent, Option<CommandOwner>)>;
}

/// The plugin that an installed command is. It gets as much of that one's grants as its caller has too.
pub struct CommandOwner {
    pub plugin: PluginId,
    pub state_file: PathBuf,
}

pub(super) struct Child {
    status: Arc<OnceLock<u8>>,
    /// Its writing end closes when the command ends.
    exit_signal: PipeReader,
    stopper: Option<Stopper>,
}

impl Child {
    pub(super) fn status(&self) -> Option<u8> {
        self.status.get().copied()
    }

    pub(super) fn kill(&mut self) {
        self.stopper = None;
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.exit_signal.as_fd()
    }
}

pub(super) async fn spawn(caller: &Arc<Gate>, name: &str, invocation: Invocation) -> Result<Child> {
    let commands = caller.commands.as_ref().context("command not found")?;
    // A command's first use compiles it, which is no part of the caller's time.
    let (CommandComponent { linked, original }, owner) =
        caller.clock.paused(commands.load(name)).await?;
    let is_installed = owner.is_some();
    let gate = owner.map_or_else(|| Arc::clone(caller), |owner| Arc::new(caller.narrowed(owner)));
    let slot = gate.usage.start_command().context(TOO_MANY)?;

    let stop = gate.clock.child_stop();
    let [stdin, stdout, stderr] = invocation.stdio.map(|file| Stdio { file, stop: stop.clone() });
    let directory = names::to_guest(invocation.directory.as_os_str());
    let arguments: Vec<_> = invocation.arguments.iter().map(|it| names::to_guest(it)).collect();
    let mut wasi = Guest::wasi();
    wasi.stdin(stdin).stdout(stdout).stderr(stderr.clone()).args(&arguments);
    wasi.initial_cwd(&directory);
    // Go takes its directory from this variable, which a script may have changed or unset.
    if is_installed {
        wasi.env("PWD", &directory);
    }
    for (name, value) in &invocation.environment {
        let is_replaced = is_installed && name == "PWD";
        if !is_replaced && !is_callers_alone(caller, &gate, name) {
            wasi.env(names::to_guest(name), names::to_guest(value));
        }
    }
    let mut store = Guest::store(linked.engine(), &gate, wasi, stop.clone(), Arc::new(|_| {}));
    if is_installed {
        let arguments = arguments.iter().skip(1).map(String::as_str);
        store.data_mut().files.start = Some(Start::new(invocation.directory, arguments));
    }

    let (status, (exit_signal, still_running)) = (Arc::new(OnceLock::new()), io::pipe()?);
    let (report, name) = (Arc::clone(&status), name.to_owned());
    let work = async move |store: &mut _| {
        linked.instantiate_async(&mut *store).await?.wasi_cli_run().call_run(store).await
    };
    let stopper = launch(store, stop, work, move |outcome| {
        _ = report.set(match outcome {
            Some(Ok(result)) => result.is_err().into(),
            Some(Err(error)) if !stderr.stop.is_cancelled() => match error.downcast_ref() {
                Some(&I32Exit(code)) => code as u8,
                None => {
                    let fault =
                        Fault::of(&error, &gate.run.limits, "").traced(&error, original.as_ref());
                    _ = channel::try_write(&stderr.file, format!("{name} {fault}\n").as_bytes());
                    CRASHED
                }
            },
            _ => KILLED,
        });
        drop((stderr, slot, still_running));
    });
    Ok(Child { status, exit_signal, stopper: Some(stopper) })
}

/// A shell passes on all its variables, and some are grants that the command does not have.
fn is_callers_alone(caller: &Gate, command: &Gate, variable: &OsStr) -> bool {
    let wanted = Capability::Env(Name::Exact(variable.to_string_lossy().into_owned()));
    caller.policy().allows(&wanted) && !command.policy().allows(&wanted)
}

/// Blocks, since a command has its thread to itself.
#[derive(Clone)]
struct Stdio {
    file: Arc<File>,
    stop: CancellationToken,
}

impl Stdio {
    fn wait(&self, event: PollFlags) -> StreamResult<()> {
        channel::wait(&mut [PollFd::new(&*self.file, event)], Duration::MAX, &self.stop);
        if self.stop.is_cancelled() { Err(StreamError::trap("stopped")) } else { Ok(()) }
    }
}

#[async_trait]
impl InputStream for Stdio {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 {
            return Ok(Bytes::new());
        }
        loop {
            match channel::try_read(&self.file, size)
                .map_err(|error| StreamError::LastOperationFailed(error.into()))?
            {
                Some(bytes) if bytes.is_empty() => return Err(StreamError::Closed),
                Some(bytes) => return Ok(bytes.into()),
                None => self.wait(PollFlags::IN)?,
            }
        }
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.read(size)
    }
}

impl OutputStream for Stdio {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut rest = &bytes[..];
        loop {
            match channel::try_write(&self.file, rest) {
                Ok(written) if written == rest.len() => return Ok(()),
                Ok(written) => rest = &rest[written..],
                // As SIGPIPE would, so that `yes | head` ends quietly.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    return Err(StreamError::Trap(I32Exit(BROKEN_PIPE.into()).into()));
                }
                Err(error) => return Err(StreamError::LastOperationFailed(error.into())),
            }
            self.wait(PollFlags::OUT)?;
        }
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(WRITE_BYTES)
    }
}

#[async_trait]
impl Pollable for Stdio {
    async fn ready(&mut self) {}
}

impl IsTerminal for Stdio {
    fn is_terminal(&self) -> bool {
        false
    }
}

// The asynchronous streams are for WASI 0.3, which is not linked.
impl StdinStream for Stdio {
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }
}

impl StdoutStream for Stdio {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}
