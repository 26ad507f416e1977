//! The system prompt's three layers, and the text that files supply for prompts.

mod files;
mod front_matter;
mod input;
mod mentions;
mod skills;
mod templates;

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use self::files::{Accept, Access, Files, Filter, MAX_TEXT_BYTES, Withheld, read_text};
pub use self::input::{Input, MAX_INPUT_BYTES, PromptCommand};
pub use self::skills::Skill;
pub use self::templates::split as split_words;
use crate::{Briefing, Section};

/// The names of a directory's instructions. The first that exists is used.
const INSTRUCTION_FILES: [&str; 4] = ["AGENTS.md", "agents.md", "AGENTS.MD", "CLAUDE.md"];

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
    /// From the most general to the most particular.
    pub instruction_directories: Vec<PathBuf>,
    /// Of two skills or templates with one name, the one in the earlier directory is used.
    pub skill_directories: Vec<PathBuf>,
    pub template_directories: Vec<PathBuf>,
}

impl Library {
    /// The text of each `AGENTS.md`, labelled with its path. One that cannot be used is left out,
    /// with a warning unless it is among the `warned`.
    pub fn instructions(&self, warned: &mut BTreeSet<PathBuf>) -> Vec<Section> {
        let paths = self.instruction_directories.iter().filter_map(|directory| {
            INSTRUCTION_FILES.iter().map(|name| directory.join(name)).find(|path| path.is_file())
        });
        let labelled = paths.filter_map(|path| {
            let text = self.files.text(&path);
            if text.is_err() && !warned.insert(path.clone()) {
                return None;
            }
            let text = self.files.or_warn(&path, text)?;
            Some(Section {
                name: format!("the instructions from {path:?}"),
                text: format!("<instructions path={path:?}>\n{}\n</instructions>", text.trim()),
            })
        });
        labelled.collect()
    }
}
