//! Where a key comes from, and the commands that print one, as a password manager's does.

use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mortise_log::OrLog;
use parking_lot::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{sleep, timeout};

/// The user may have to unlock a vault.
const RUN_TIME: Duration = Duration::from_secs(120);
const COMPLAINT_TIME: Duration = Duration::from_secs(1);
const POLL_TIME: Duration = Duration::from_millis(2);
const MAX_OUTPUT_BYTES: usize = 64 << 10;

pub enum KeySource {
    /// The caller, who says no more of it.
    Given,
    /// The environment variable of this name.
    Variable(String),
    /// It runs at the first request, and again if its key stops working.
    Command(KeyCommand),
    /// Reads the key that is stored now, for when the server refuses the old one.
    Store(Box<dyn Fn() -> Option<String> + Send + Sync>),
}

impl KeySource {
    pub(crate) fn command(&self) -> Option<&KeyCommand> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }
}

pub struct KeyCommand {
    command: String,
    directory: PathBuf,
    latest: Mutex<Option<String>>,
}

impl KeyCommand {
    /// `directory` must be one that tools cannot write, since the command may name a script there.
    pub fn new(command: &str, directory: PathBuf) -> Self {
        Self { command: command.into(), directory, latest: Mutex::default() }
    }

    /// What it printed when it last ran.
    pub(crate) fn latest(&self) -> Option<String> {
        self.latest.lock().clone()
    }

    /// The first line that it prints.
    pub(crate) async fn run(&self) -> Result<String> {
        let output = timeout(RUN_TIME, self.output()).await;
        let output = output.ok().context("it did not end in two minutes")??;
        let key = output.trim_start().lines().next().context("it printed nothing")?.trim();
        *self.latest.lock() = Some(key.into());
        Ok(key.into())
    }

    async fn output(&self) -> Result<String> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &self.command]).current_dir(&self.directory);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Running(shell.spawn()?);
        let complaint = collect(child.0.stderr.take());
        let output = collect(child.0.stdout.take()).await?;
        ensure!(output.len() <= MAX_OUTPUT_BYTES, "it printed far more than a key");
        let status = loop {
            match child.0.try_wait()? {
                Some(status) => break status,
                None => sleep(POLL_TIME).await,
            }
        };
        if !status.success() {
            // An agent that the command started may keep the pipe open.
            let complaint =
                timeout(COMPLAINT_TIME, complaint).await.unwrap_or(Ok(String::new()))?;
            bail!("{status}: {:.300}", complaint.trim().lines().last().unwrap_or("no message"));
        }
        Ok(output)
    }
}

/// Ends with the wait for it.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).or_warn("end the key_command");
    }
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<String> {
    spawn_blocking(move || {
        let mut bytes = Vec::new();
        _ = pipe.map(|pipe| pipe.take(MAX_OUTPUT_BYTES as u64 + 1).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    })
}
