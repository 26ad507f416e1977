//! The shell's state. A subshell is a clone of it.

mod assign;
mod condition;
mod execute;
mod jq;
mod place;
mod program;
mod redirect;
mod simple;
pub mod sizes;
mod spawn;
pub mod variables;

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::rc::Rc;

use bstr::ByteSlice;
use mortise_sdk::process::{self, OpenMode, Program};

use self::place::{Entered, Moves};
pub use self::program::{Runnable, is_system, may_run, permit};
use self::variables::Variables;
use crate::explain::Clues;
use crate::jobs::handover;
use crate::paths::{self, Directory};
use crate::plan::Plan;
use crate::service::Server;
use crate::stream::{BAD_DESCRIPTOR, BROKEN_PIPE, Stream};
use crate::syntax::{Command, Lacks};
use crate::{Bytes, runtime};

/// The status of a process that SIGPIPE ended.
pub const PIPE_CLOSED: u8 = 141;

/// Commands, expansions and tests within one another, through function calls too. The host's stack
/// would overflow not far beyond.
const MAX_DEPTH: usize = 220;

/// Why the commands that would come next do not run.
pub enum Stop {
    Break(usize),
    Continue(usize),
    Return(u8),
    Exit(u8),
    /// An error that gives up the current line of the script.
    Abandon(String),
    /// An error that ends the shell, such as an unset variable under `set -u`.
    Fatal(String),
    /// GNU's result cannot be given. This ends the whole script, so that no `2>/dev/null` hides it
    /// and no later command builds on it.
    Refused(String),
}

impl From<Lacks> for Stop {
    fn from(Lacks(what): Lacks) -> Self {
        Self::Refused(format!(
            "The script was stopped here: the built-in shell lacks {what}. Run such commands with bash -c '...'."
        ))
    }
}

pub type Flow<T = u8> = Result<T, Stop>;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub allexport: bool,
    pub errexit: bool,
    pub noglob: bool,
    pub nounset: bool,
    pub pipefail: bool,
    pub dotglob: bool,
    pub globstar: bool,
    pub nullglob: bool,
}

/// The default has no variables, no directory and no streams.
#[derive(Clone, Default)]
pub struct Shell {
    pub variables: Variables,
    pub functions: Rc<BTreeMap<Bytes, Rc<Command>>>,
    pub arguments: Rc<VecDeque<Bytes>>,
    pub directory: Directory,
    /// The working directory by the names that led there, as `pwd` gives it.
    pub logical: Rc<[u8]>,
    pub options: Options,
    pub status: u8,
    /// The status of the current command's last `$(...)`.
    pub substituted: Option<u8>,
    /// How many loops `break` could leave.
    pub loops: usize,
    /// Notes on what the output would not show, such as a working directory that went away.
    pub unseen: Rc<RefCell<Vec<String>>>,
    pub clues: Rc<Clues>,
    descriptors: [Option<Rc<Stream>>; 10],
    /// A failure is being tested, so `set -e` lets it pass.
    is_testing: bool,
    /// Since the variables' sizes were last summed.
    assigned_bytes: usize,
    /// What the arguments of all running functions take.
    argument_bytes: usize,
    depth: usize,
    line: usize,
    programs: Rc<RefCell<Vec<String>>>,
    /// `None` in the workspace, which cannot be moved from within.
    entered: Option<Entered>,
    moves: Rc<RefCell<Moves>>,
}

impl Shell {
    pub fn new(output: Rc<Stream>) -> mortise_sdk::Result<Self> {
        let directory = paths::from_wasi(std::env::current_dir()?);
        let input =
            Stream::open(b"/dev/null".into(), OpenMode::Read).map_err(mortise_sdk::Error::msg)?;
        let mut descriptors: [_; 10] = Default::default();
        descriptors[..3].clone_from_slice(&[Some(input), Some(Rc::clone(&output)), Some(output)]);

        // One locale for built-in and native programs, so that both order and count text alike.
        let mut variables = Variables::default();
        let inherited = process::environment().into_iter();
        for (name, value) in
            inherited.filter(|(name, _)| !name.starts_with(b"LC_") && name != b"LANGUAGE")
        {
            variables.export(&name.to_str_lossy(), value);
        }
        variables.export("LANG", b"C.UTF-8".into());
        variables.export("PWD", directory.clone());
        if variables.get("PATH").is_none() {
            variables.entry("PATH").set(b"/usr/local/bin:/usr/bin:/bin".into());
        }
        variables.entry("IFS").set(b" \t\n".into());
        let directory = Directory::at(&directory);
        Ok(Self {
            variables,
            logical: Rc::clone(&directory.path),
            directory,
            descriptors,
            ..Self::default()
        })
    }

    /// Counts `levels` more of the stack as used, until [`ascend`](Self::ascend).
    pub fn descend(&mut self, levels: usize) -> Flow<()> {
        if self.depth + levels > MAX_DEPTH {
            return Err(Lacks("recursion this deep".into()).into());
        }
        self.depth += levels;
        Ok(())
    }

    pub fn ascend(&mut self, levels: usize) {
        self.depth -= levels;
    }

    /// Fails only with [`Stop::Refused`].
    pub async fn follow(&mut self, plan: Plan, source: &str) -> Flow {
        let functions = match plan {
            Plan::Run(_) | Plan::Outside => Vec::new(),
            Plan::HandOver(_) => handover::prepare(source),
        };
        let mentions = plan.mentions(source);
        let wanted = if mentions.is_some() { "tool command" } else { "way to earlier jobs" };
        let server = Server::start(mentions, !functions.is_empty());
        let server = server.unwrap_or_else(|why| {
            let note = format!("Native programs had no {wanted}: {why}");
            self.unseen.borrow_mut().push(note);
            None
        });
        if server.is_some() {
            functions.into_iter().for_each(|(name, body)| self.variables.export(&name, body));
        }
        let script = self.run_script(plan, source);
        match &server {
            Some(server) => runtime::alongside(script, server.run()).await,
            None => script.await,
        }
    }

    async fn run_script(&mut self, plan: Plan, source: &str) -> Flow {
        let lines = match plan {
            Plan::Run(script) => script.lines,
            Plan::HandOver(bash) => {
                let words = ["bash", "-c", source].map(Bytes::from);
                self.clues.has_failed.set(source.contains(['|', ';', '&', '\n']));
                return self.spawn(Program::Native(bash), &words).await;
            }
            Plan::Outside => return self.run_outside(source).await,
        };
        for line in &lines {
            let ended = self.list(line).await;
            let (goes_on, is_fatal) = (
                matches!(ended, Ok(_) | Err(Stop::Abandon(_))),
                matches!(ended, Err(Stop::Fatal(_))),
            );
            self.status = Self::settle(ended)?;
            if is_fatal && !self.options.errexit {
                return Ok(127);
            }
            if !goes_on {
                break;
            }
        }
        Ok(self.status)
    }

    /// The status that a shell or subshell ends with.
    pub fn settle(ended: Flow) -> Flow {
        match ended {
            Ok(status) | Err(Stop::Exit(status) | Stop::Return(status)) => Ok(status),
            Err(Stop::Break(_) | Stop::Continue(_)) => Ok(0),
            Err(Stop::Abandon(_) | Stop::Fatal(_)) => Ok(1),
            refused @ Err(Stop::Refused(_)) => refused,
        }
    }

    /// The native programs that were started, each once.
    pub fn programs(&self) -> Vec<String> {
        self.programs.borrow().clone()
    }

    pub fn stream(&self, descriptor: usize) -> Result<Rc<Stream>, String> {
        self.descriptors.get(descriptor).cloned().flatten().ok_or_else(|| BAD_DESCRIPTOR.into())
    }

    /// Leaves the output's pipe to the programs that still run.
    pub fn close_streams(&mut self) {
        self.descriptors = Default::default();
    }

    pub fn set_stream(&mut self, descriptor: usize, stream: Rc<Stream>) {
        self.descriptors[descriptor] = Some(stream);
    }

    pub async fn write(&self, descriptor: usize, bytes: &[u8]) -> Result<(), String> {
        self.stream(descriptor)?.write(bytes).await
    }

    /// A builtin's output.
    pub async fn print(&self, bytes: &[u8]) -> Flow {
        match self.write(1, bytes).await {
            Ok(()) => Ok(0),
            Err(error) if error == BROKEN_PIPE => Err(Stop::Exit(PIPE_CLOSED)),
            Err(error) => self.fail(1, format!("write error: {error}")).await,
        }
    }

    /// Prints an error, and gives `status`.
    pub async fn fail(&self, status: u8, message: impl Display) -> Flow {
        _ = self.write(2, format!("bash: line {}: {message}\n", self.line).as_bytes()).await;
        Ok(status)
    }

    /// Prints a stop's message, if that is still to do, where errors go at this moment.
    async fn report(&self, ended: &mut Flow) {
        if let Err(Stop::Abandon(message) | Stop::Fatal(message)) = ended
            && !message.is_empty()
        {
            _ = self.fail(1, std::mem::take(message)).await;
        }
    }
}
