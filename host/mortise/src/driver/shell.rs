//! `!command`: the user's own, run with their rights and outside the jail.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::pin::pin;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mortise_core::{Content, Event, ToolCall, ToolResult};
use mortise_text::terminal::{self, Screen, Spelt};
use rustix::process::{Pid, Signal, kill_process_group, setsid};
use serde_json::json;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::{JoinHandle, spawn_blocking};

use super::Update;
use super::controller::Shared;

/// Of what the output would show on a terminal, only the end is kept.
const KEPT_BYTES: usize = 50 << 10;
/// A job left in the background keeps the pipe open after the command has ended.
const DRAIN_TIME: Duration = Duration::from_millis(100);

pub(super) struct Shell<'a> {
    shared: &'a Shared,
    command: &'a str,
    /// It began with `!!`, so the model is not told.
    is_private: bool,
    call: ToolCall,
    group: Pid,
    start: Instant,
    exit: JoinHandle<io::Result<ExitStatus>>,
    chunks: Receiver<Vec<u8>>,
    screen: Screen,
    /// What has left the screen.
    output: Vec<u8>,
    is_cut: bool,
}

impl<'a> Shell<'a> {
    /// `typed` is what follows the first `!`.
    pub fn start(shared: &'a Shared, typed: &'a str) -> Result<Self> {
        let command = typed.strip_prefix('!').unwrap_or(typed).trim();
        let is_private = typed.starts_with('!');
        ensure!(!command.is_empty(), "write a command after the !");
        let (mut child, pipe) = spawn(command).context("cannot start your shell")?;
        let name = if is_private { "!!" } else { "!" };
        let call = ToolCall::parse(name, name, &json!({ "command": command }).to_string());
        shared.emit(Update::Shell(Event::ToolExecutionStart(&call)));
        Ok(Self {
            shared,
            command,
            is_private,
            call,
            group: Pid::from_child(&child),
            start: Instant::now(),
            exit: spawn_blocking(move || child.wait()),
            chunks: read(pipe),
            screen: Screen::default(),
            output: Vec::new(),
            is_cut: false,
        })
    }

    /// Passes on the output until the command ends.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        let Self { shared, call, exit, chunks, screen, output, is_cut, .. } = self;
        let mut gather = pin!(async {
            while let Some(chunk) = chunks.recv().await {
                let text = &String::from_utf8_lossy(&chunk);
                let update =
                    Event::ToolExecutionUpdate { call_id: &call.id, parent_id: None, text };
                shared.emit(Update::Shell(update));
                screen.feed(&chunk);
                *is_cut |= keep_end(output, &screen.take_settled());
            }
        });
        let status = tokio::select! {
            () = &mut gather => exit.await,
            status = &mut *exit => {
                _ = tokio::time::timeout(DRAIN_TIME, gather).await;
                status
            }
        };
        Ok(status??)
    }

    /// Kills a command that has no `status` yet. Gives what the model is to be told, if anything.
    pub fn finish(mut self, status: Option<ExitStatus>) -> Option<Content> {
        let status = status.unwrap_or_else(|| {
            // This fails only if the whole group has just ended.
            _ = kill_process_group(self.group, Signal::KILL);
            ExitStatus::from_raw(Signal::KILL.as_raw())
        });
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        self.is_cut |= keep_end(&mut self.output, self.screen.shown());
        let cut = if self.is_cut { "[The start of the output is left out.]\n" } else { "" };
        let Spelt { text, note } = terminal::spell(&self.output);
        let note = note.map(|note| format!("\n\n{note}")).unwrap_or_default();
        let text = format!("{cut}{}{note}", text.trim_end());
        let result = ToolResult {
            content: vec![Content::text(&text)],
            is_error: code != 0,
            details: json!({ "exitCode": code }),
            ..ToolResult::default()
        };
        let duration = self.start.elapsed();
        let end = Event::ToolExecutionEnd { call: &self.call, result: &result, duration };
        self.shared.emit(Update::Shell(end));
        (!self.is_private).then(|| told(self.command, Some(code.into()), &text))
    }
}

/// Adds `bytes`, and says whether the start had to go.
pub(super) fn keep_end(output: &mut Vec<u8>, bytes: &[u8]) -> bool {
    output.extend(bytes);
    let excess = output.len().saturating_sub(KEPT_BYTES);
    if excess > 0 {
        output.drain(..excess + terminal::cut_character_length(&output[excess..]));
    }
    excess > 0
}

/// What the model is told of a command that it did not run itself.
pub(super) fn told(command: &str, code: Option<i64>, text: &str) -> Content {
    let code = code.map(|code| format!(" exit-code=\"{code}\"")).unwrap_or_default();
    Content::text(format!("<shell command={command:?}{code}>\n{text}\n</shell>"))
}

/// In a session of its own, where it can neither draw on the terminal nor read keys from it.
#[expect(unsafe_code)]
fn spawn(command: &str) -> io::Result<(Child, PipeReader)> {
    let (reader, writer) = io::pipe()?;
    let program = std::env::var_os("SHELL").filter(|shell| !shell.is_empty());
    let mut shell = Command::new(program.unwrap_or("sh".into()));
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { shell.pre_exec(|| Ok(setsid().map(drop)?)) };
    Ok((shell.spawn()?, reader))
}

/// Reads to the end even if nobody listens, so that a background job does not die of a closed pipe.
fn read(mut pipe: PipeReader) -> Receiver<Vec<u8>> {
    let (sender, receiver) = channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; KEPT_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer) {
            _ = sender.blocking_send(buffer[..length].to_vec());
        }
    });
    receiver
}
