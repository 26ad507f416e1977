//! The system prompt's three layers, and the text that files supply for prompts.

mod files;
pub mod front_matter;
mod input;
mod instructions;
mod mentions;
mod nested;
mod skills;
mod templates;

use std::path::PathBuf;

pub use self::files::{Accept, Access, Files, Filter, MAX_TEXT_BYTES, Withheld, read_text};
pub use self::input::{Input, MAX_INPUT_BYTES, PromptCommand};
pub use self::instructions::Warned;
pub use self::skills::Skill;
pub use self::templates::split as split_words;
use crate::Briefing;

/// The agent's own layers. Runtime context is only ever an argument to [`Self::render`].
#[derive(Clone, Debug, Default)]
pub struct Layers {
    /// Who the agent is.
    pub description: String,
    /// Its rules.
    pub instructions: String,
}

impl Layers {
    /// What changes least comes first, for the sake of providers' caches.
    pub fn render(&self, briefing: &Briefing, context: &[String]) -> String {
        let context = [&[briefing.today()], context].concat().join("\n");
        let found = briefing.instructions.iter().map(|section| &section.text);
        let layers =
            [&self.description, &self.instructions].into_iter().chain(found).chain([&context]);
        let layers: Vec<_> =
            layers.map(|text| text.trim()).filter(|text| !text.is_empty()).collect();
        layers.join("\n\n")
    }
}

/// Where prompt text is looked for.
pub struct Library {
    pub files: Files,
    /// Holds the user's own `AGENTS.md`.
    pub own_directory: PathBuf,
    /// What `~` stands for in an import.
    pub home: PathBuf,
    /// The workspace's repository, or else the workspace.
    pub root: PathBuf,
    /// Of two skills or templates with one name, the one in the earlier directory is used.
    pub skill_directories: Vec<PathBuf>,
    pub template_directories: Vec<PathBuf>,
}
