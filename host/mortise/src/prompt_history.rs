//! The prompts that the user has sent, across sessions.

use std::path::Path;

use anyhow::Result;
use mortise_store::StoredFile;
use serde::{Deserialize, Serialize};

use crate::Home;

const FORMAT: u32 = 1;
const MAX_PROMPTS: usize = 2000;
/// The file is written whole for each prompt.
const MAX_TOTAL_BYTES: usize = 1 << 20;
/// A longer one is a paste, which would push many others out.
const MAX_PROMPT_BYTES: usize = 32 << 10;

/// What a front end lets the user recall. Several processes can share it.
///
/// ```no_run
/// let history = mortise::PromptHistory::of(&mortise::Home::locate()?, "/srv/shop".as_ref());
/// history.add("Which SKU sold best?")?;
/// assert!(history.read()?.last().is_some_and(|prompt| prompt.is_from_here));
/// # anyhow::Ok(())
/// ```
pub struct PromptHistory {
    file: StoredFile<Stored>,
    workspace: String,
}

pub struct PastPrompt {
    pub text: String,
    /// It was sent in this workspace.
    pub is_from_here: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    prompts: Vec<Entry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Entry {
    text: String,
    workspace: String,
}

impl PromptHistory {
    /// Touches no file.
    pub fn of(home: &Home, workspace: &Path) -> Self {
        let file = StoredFile::new(home.prompt_history(), FORMAT);
        Self { file, workspace: workspace.to_string_lossy().into_owned() }
    }

    /// Oldest first.
    ///
    /// # Errors
    ///
    /// If the file is damaged, or from a newer Mortise.
    pub fn read(&self) -> Result<Vec<PastPrompt>> {
        let past = |Entry { text, workspace }| PastPrompt {
            text,
            is_from_here: workspace == self.workspace,
        };
        Ok(self.file.read()?.prompts.into_iter().map(past).collect())
    }

    /// Waits for the disk. The oldest prompts make room, and one of over 32 KiB is left out.
    ///
    /// # Errors
    ///
    /// If the file cannot be read or written. It then stays as it is.
    pub fn add(&self, text: &str) -> Result<()> {
        if text.len() > MAX_PROMPT_BYTES {
            return Ok(());
        }
        let entry = Entry { text: text.into(), workspace: self.workspace.clone() };
        self.file.update(|Stored { prompts }| {
            prompts.retain(|known| *known != entry);
            prompts.push(entry);
            let mut bytes = 0;
            let fitting = prompts.iter().rev().take(MAX_PROMPTS).take_while(|entry| {
                bytes += entry.text.len() + entry.workspace.len();
                bytes <= MAX_TOTAL_BYTES
            });
            let excess = prompts.len() - fitting.count();
            prompts.drain(..excess);
        })
    }
}
