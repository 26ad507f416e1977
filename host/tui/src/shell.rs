//! `!command`: the user's own, run with their rights and outside the jail.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mortise::{Content, Event, ToolCall, ToolResult};
use rustix::process::{Pid, Signal, kill_process_group, setsid};
use serde_json::json;
use tokio::sync::mpsc::{Receiver, channel};

use crate::app::{App, until_stopped};
use crate::transcript::Extent;

/// Of the output, only the end is kept.
const KEPT_BYTES: usize = 50 << 10;
/// A job left in the background keeps the pipe open after the command has ended.
const DRAIN_TIME: Duration = Duration::from_millis(100);

impl App {
    /// `typed` is what follows the first `!`.
    pub async fn shell(&mut self, typed: &str) -> Result<()> {
        let command = typed.strip_prefix('!').unwrap_or(typed).trim();
        let is_private = typed.starts_with('!');
        ensure!(!command.is_empty(), "write a command after the !");
        let (mut child, pipe) = spawn(command).context("cannot start your shell")?;
        let (group, start) = (Pid::from_child(&child), Instant::now());
        let name = if is_private { "!!" } else { "!" };
        let call = ToolCall::parse(name, name, &json!({ "command": command }).to_string());
        let transcript = self.ui.transcript.clone();
        transcript.change(|transcript| {
            transcript.set_activity("Running");
            transcript.observe(Event::ToolExecutionStart(&call));
        });

        let (mut output, mut is_cut, mut chunks) = (Vec::new(), false, read(pipe));
        let gather = async {
            while let Some(chunk) = chunks.recv().await {
                let text = &String::from_utf8_lossy(&chunk);
                transcript.change(|it| {
                    it.observe(Event::ToolExecutionUpdate { call_id: name, parent_id: None, text })
                });
                output.extend(chunk);
                is_cut |= output.drain(..output.len().saturating_sub(KEPT_BYTES)).len() > 0;
            }
        };
        let work = async {
            let (mut gather, mut exit) =
                (std::pin::pin!(gather), tokio::task::spawn_blocking(move || child.wait()));
            tokio::select! {
                () = &mut gather => exit.await,
                status = &mut exit => {
                    _ = tokio::time::timeout(DRAIN_TIME, gather).await;
                    status
                }
            }
        };
        let code = match until_stopped(&mut self.ui, work).await {
            Some(status) => status?.map(|it| it.code().or(it.signal().map(|it| 128 + it)))?,
            None => {
                _ = kill_process_group(group, Signal::KILL);
                Some(128 + Signal::KILL.as_raw())
            }
        };

        let cut = if is_cut { "[The start of the output is left out.]\n" } else { "" };
        let text = format!("{cut}{}", String::from_utf8_lossy(&output).trim_end());
        if !is_private {
            let code = code.unwrap_or_default();
            self.attachments.push(Content::text(format!(
                "<shell command={command:?} exit-code=\"{code}\">\n{text}\n</shell>"
            )));
        }
        let result = ToolResult {
            content: vec![Content::text(text)],
            is_error: code != Some(0),
            details: json!({ "exitCode": code }),
            ..ToolResult::default()
        };
        transcript.change(|it| it.end_call(&call, &result, Some(start.elapsed()), Extent::Output));
        Ok(())
    }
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
