//! The `AGENTS.md` of a directory that a call worked in, other than the workspace and those above it.
//!
//! It travels in that call's result. So the start of the next request stays as it was, and whether
//! the model has it follows from the context, through a restart, a branch or a compaction.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mortise_core::{Content, Message, ToolCall, ToolResult};

use super::Library;
use super::instructions::{Reader, Warned, file_in, opening};
use super::mentions::MAX_PATH_BYTES;

/// A longer file is only named. Past this much in one result, the rest wait for another call.
const MAX_BYTES: usize = 32 << 10;
/// Of a script. Each costs a look at the disk.
const MAX_WORDS: usize = 200;

/// Other people's code is kept in these, and its instructions are not the user's.
const FOREIGN: [&str; 4] = [".git", "node_modules", "site-packages", "vendor"];

impl Library {
    /// What to add to `result`: the instructions for where `call` worked that `context` lacks.
    pub fn nested_instructions(
        &self,
        call: &ToolCall,
        result: &ToolResult,
        context: &[Message],
        warned: &mut Warned,
    ) -> Vec<Content> {
        let workspace = &self.files.workspace;
        let is_shown =
            |file: &PathBuf| result.seen.iter().any(|it| workspace.join(&it.path) == *file);
        let directories = self.directories(call, result);
        let files = directories.iter().filter_map(|it| file_in(it)).filter(|file| !is_shown(file));
        let mut blocks = Vec::new();
        let mut bytes = 0;
        for file in files {
            let mut reader = Reader::new(self, warned);
            reader.known.extend(self.instruction_files().filter_map(|it| it.canonicalize().ok()));
            let Some(text) = reader.read(&file).map(|text| labelled(&file, text)) else { continue };
            if latest(context, &file) != Some(&text) {
                bytes += text.len();
                blocks.push(Content::text(text));
            }
            if bytes >= MAX_BYTES {
                break;
            }
        }
        blocks
    }

    /// Real paths, each before those beneath it.
    fn directories(&self, call: &ToolCall, result: &ToolResult) -> BTreeSet<PathBuf> {
        let workspace = &self.files.workspace;
        // A search reads files everywhere, so the receipt's reads say nothing of where the work is.
        let changes = &result.receipt.changes;
        let changed =
            [&result.receipt.written, &changes.created, &changes.changed, &changes.deleted];
        let touched = result.seen.iter().map(|it| &it.path).chain(changed.into_iter().flatten());
        let paths = touched.map(PathBuf::from).chain(named(call)).map(|path| workspace.join(path));
        let paths: BTreeSet<_> = paths.collect();
        let nearest = paths.iter().filter_map(|path| {
            let directory = self.within_root(path).find(|it| it == workspace || it.is_dir())?;
            (directory != workspace).then_some(directory)
        });
        let nearest: BTreeSet<_> = nearest.collect();

        let mut directories = BTreeSet::new();
        for real in nearest.iter().filter_map(|directory| directory.canonicalize().ok()) {
            let above = self.within_root(&real).take_while(|it| !workspace.starts_with(it));
            let above: Vec<_> = above.collect();
            let is_own = |it: &&Path| !FOREIGN.iter().any(|name| it.ends_with(name));
            directories.extend(above.into_iter().rev().take_while(is_own).map(Path::to_owned));
        }
        directories
    }
}

/// What may be paths among a call's arguments. What a native program reads is on no receipt, so the
/// words of a `command` count, from the workspace and from where its `cd` leads.
fn named(call: &ToolCall) -> Vec<PathBuf> {
    let texts = call.arguments.iter().filter(|(name, _)| *name != "command");
    let texts = texts.filter_map(|(_, value)| value.as_str());
    let texts = texts.filter(|text| text.len() <= MAX_PATH_BYTES && !text.contains('\n'));
    let mut paths: Vec<_> = texts.map(PathBuf::from).collect();

    let script = call.arguments.get("command").and_then(|it| it.as_str()).unwrap_or_default();
    let quoted = script.split(['"', '\'']).skip(1).step_by(2).filter(|text| text.contains(' '));
    let words = script.split(|c: char| c.is_whitespace() || "\"'`;&|<>()=".contains(c));
    let words = words.chain(quoted).filter(|word| (1..=MAX_PATH_BYTES).contains(&word.len()));
    let mut directory = PathBuf::new();
    let mut previous = "";
    for word in words.take(MAX_WORDS) {
        paths.extend([word.into(), directory.join(word)]);
        if previous == "cd" && directory.as_os_str().len() < MAX_PATH_BYTES {
            directory.push(word);
        }
        previous = word;
    }
    paths
}

fn labelled(file: &Path, text: String) -> String {
    let text = if text.len() > MAX_BYTES {
        format!("{}(Too long to show here. Read this file.)\n</instructions>", opening(file))
    } else {
        text
    };
    let directory = file.parent().unwrap_or(file);
    format!(
        "{text}\n[These instructions hold in {directory:?}, where they outrank more general ones.]"
    )
}

/// What the model was last given of `file`.
fn latest<'a>(context: &'a [Message], file: &Path) -> Option<&'a String> {
    let opening = opening(file);
    let results = context.iter().rev().filter_map(|message| match message {
        Message::ToolResult(message) => Some(&message.result.content),
        _ => None,
    });
    results.flatten().find_map(|block| match block {
        Content::Text { text } if text.starts_with(&opening) => Some(text),
        _ => None,
    })
}
