//! Puts the terminal and the driver together.

use std::process::ExitCode;

use anyhow::Result;
use mortise::driver::{Action, Driver, FrontEnd, Kind};
use mortise::{Config, Conversation, Home, Input, PromptHistory, SessionChoice, Setup};

use crate::archive::Archive;
use crate::bell::Bell;
use crate::transcript::Shared;
use crate::ui::{self, Ui};
use crate::updates::{self, NAMED_FILES, TYPED};

/// Holds a conversation at the terminal until the user quits, starting with `first` if that has
/// anything in it. Standard input and output must both be the terminal. The last of the output
/// may still be in the [`outlet`](crate::outlet), for the caller to flush.
pub async fn run(home: &Home, config: &Config, setup: Setup, first: Input) -> Result<ExitCode> {
    let transcript = Shared::default();
    let (listener, notices) = updates::listen(transcript.clone());
    let help = vec![ui::key_help()];
    let (driver, controller) =
        Driver::new(FrontEnd { kind: Kind::Keyboard, can_answer: true, help, listener });
    let archive = archive(home, config, &setup, &transcript);
    let bell = Bell::after(config.terminal.bell_after());
    let mut ui = Ui::open(controller.clone(), transcript.clone(), notices, archive, bell)?;

    if !first.files.is_empty() || !first.text.trim().is_empty() {
        ui.editor.remember(&first.text);
        ui.archive.add(&first.text);
        let id = if first.files.is_empty() { TYPED } else { NAMED_FILES };
        controller.send(id, Action::Submit { input: first, when_busy: None });
    }
    let ended = driver.run(home, config, setup, ui.run()).await?;
    if let Some(name) = ended.conversation.as_ref().and_then(session_name) {
        transcript.lock().note(&format!("To go on: mortise --session {name}"));
    }
    // The terminal is given back before the conversation sweeps up.
    drop(ui);
    Ok(ended.stopped_by.transpose()?.unwrap_or(0).into())
}

fn archive(home: &Home, config: &Config, setup: &Setup, transcript: &Shared) -> Archive {
    // Without a working directory the conversation will not open, and says why.
    let workspace = setup.tools.workspace.clone().or_else(|| std::env::current_dir().ok());
    let history = PromptHistory::of(home, &workspace.unwrap_or_default());
    let is_saved = !matches!(setup.session, SessionChoice::Unsaved);
    Archive::new(history, is_saved && config.terminal.history, transcript.clone())
}

/// What `--session` takes for this session, if there is anything to go on with.
fn session_name(conversation: &Conversation) -> Option<String> {
    let state = conversation.handle().state();
    let path = state.session_file.filter(|_| state.message_count > 0)?;
    let is_listed = conversation.sessions().list().iter().any(|it| it.path == path);
    Some(if is_listed { state.session_id } else { path.display().to_string() })
}
