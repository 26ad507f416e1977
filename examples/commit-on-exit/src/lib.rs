//! Commits the repository's changes when Mortise exits, with a message that the model writes.
//! Run it at the top of a repository.
//!
//! ```sh
//! cargo build --release --target wasm32-wasip2 --package commit-on-exit
//! cp target/wasm32-wasip2/release/commit_on_exit.wasm commit.wasm
//! mortise --plugins commit.wasm --allow commit=conversation --allow commit=model \
//!     --allow commit=exec:git --allow commit=read:. --allow commit=write:.git
//! ```

use mortise_sdk::hook::Exit;
use mortise_sdk::{Result, conversation, ensure, hook, model, process, user};

const INSTRUCTIONS: &str = "Write the subject of a git commit for this work: one line in the \
                            imperative, of at most 72 characters. Reply with that line alone.";
const PLAIN_SUBJECT: &str = "Save the work of a Mortise session";

#[hook(needs = ["exec:git", "read:.", "write:.git", "model"], time_limit = 60)]
fn commit(_: Exit) -> Result<()> {
    // Outside a repository this fails, and there is nothing to do.
    let status = process::run("git", &["status", "--porcelain"])?;
    if status.status != 0 || status.stdout.is_empty() {
        return Ok(());
    }
    // Adding a file with a conflict would mark it as resolved.
    if !git(&["ls-files", "--unmerged"])?.is_empty() {
        user::notify("Nothing was committed, because some files have conflicts.");
        return Ok(());
    }

    git(&["add", "--all"])?;
    let summary = git(&["diff", "--cached", "--stat", "--stat-count=50"])?;
    // Changes within a submodule show in the status, and cannot be added from here.
    if summary.is_empty() {
        return Ok(());
    }
    let subject = write_subject(&summary).unwrap_or_else(|_| PLAIN_SUBJECT.into());
    git(&["commit", "--quiet", "--message", &subject])?;
    user::notify(&format!("Committed {}", git(&["log", "-1", "--format=%h: %s"])?));
    Ok(())
}

fn write_subject(summary: &str) -> Result<String> {
    let messages = conversation::messages()?;
    let reply = messages.iter().rfind(|it| it.role == "assistant" && !it.text.is_empty());
    let reply = reply.map_or("", |it| &it.text);
    let prompt = format!("The agent's last reply:\n{reply:.4000}\n\nThe changes:\n{summary}");
    let answer = model::ask(&prompt, INSTRUCTIONS)?;
    let subject = answer.trim().lines().next().unwrap_or_default();
    ensure!(!subject.is_empty(), "the model wrote nothing");
    Ok(format!("{subject:.100}"))
}

fn git(arguments: &[&str]) -> Result<String> {
    let finished = process::run("git", arguments)?;
    let errors = String::from_utf8_lossy(&finished.stderr);
    ensure!(finished.status == 0, "git {} failed: {}", arguments[0], errors.trim());
    Ok(String::from_utf8_lossy(&finished.stdout).trim_end().into())
}
