//! The draft in the user's own editor.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use mortise::MAX_INPUT_BYTES;
use rustix::process::{Pid, Signal, kill_process};
use tokio::task::spawn_blocking;

/// What a shell exits with when it finds no such command.
const NOT_FOUND: i32 = 127;

/// Hangs up on an editor that is still open.
struct Open(Option<Pid>);

impl Drop for Open {
    fn drop(&mut self) {
        // This fails only if the editor has just ended.
        _ = self.0.map(|editor| kill_process(editor, Signal::HUP));
    }
}

/// Gives the text as the editor saved it. The terminal must have been given back.
pub async fn edit(text: &str) -> Result<String> {
    let named = |variable| std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
    let editor = named("VISUAL").or_else(|| named("EDITOR")).unwrap_or_else(|| "vi".into());
    let directory = mortise::temporary_directory().context("cannot make a file for the editor")?;
    let path = directory.path().join("prompt.md");
    let contents = if text.is_empty() { String::new() } else { format!("{text}\n") };
    fs::write(&path, contents).context("cannot make a file for the editor")?;

    // The variable may hold arguments, as in `code --wait`.
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("exec {editor} \"$1\"")).arg("sh").arg(&path);
    let status = run(&mut command).await.with_context(|| format!("cannot run {editor}"))?;
    match status.code() {
        Some(0) => {}
        Some(NOT_FOUND) => bail!("the editor {editor} was not found; set EDITOR to yours"),
        _ => bail!("{editor} ended with {status}"),
    }

    let mut bytes = Vec::new();
    let read = File::open(&path)
        .and_then(|file| file.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.context("cannot read what the editor saved")?;
    ensure!(
        bytes.len() <= MAX_INPUT_BYTES,
        "a prompt has at most {} MiB; save it to a file, and name that",
        MAX_INPUT_BYTES >> 20
    );
    let text = mortise_text::decode(&bytes).text.replace("\r\n", "\n");
    Ok(text.trim_end_matches('\n').into())
}

async fn run(command: &mut Command) -> Result<ExitStatus> {
    let mut child = command.spawn()?;
    let mut open = Open(Some(Pid::from_child(&child)));
    let status = spawn_blocking(move || child.wait()).await;
    open.0 = None;
    Ok(status??)
}
