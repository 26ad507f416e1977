//! Completes `/commands`, their arguments and `@files`.

use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use ignore::WalkBuilder;
use mortise::driver::{Controller, Item};

use crate::editor::Editor;
use crate::keyboard::Key;
use crate::menu::{Entry, Menu};

/// A walk of somebody's whole home directory has to end somewhere.
const MAX_FILES: usize = 200_000;

/// Each key looks back this far for the start of its word.
const MAX_WORD_BYTES: usize = 512;

/// How long a Tab, and the keys after it, wait for a list that is on its way.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Completion {
    pub menu: Menu,
    /// The command as far as the word, or `None` for a file.
    command: Option<String>,
    /// What has been typed of the word, after any `/` or `@`.
    query: String,
    /// A large workspace or a plugin takes a while to answer, and typing goes on meanwhile.
    listing: Option<Pin<Box<dyn Future<Output = Vec<Entry>>>>>,
    /// The list is a plugin's, so what was typed may be meant as it stands.
    is_suggestion: bool,
    /// The user has moved the selection since typing.
    is_chosen: bool,
}

impl Completion {
    /// The completion for the word at the cursor. `previous` saves listing again. A command's
    /// next word is offered before its first letter only if that `is_asked_for`.
    pub fn of(
        editor: &Editor,
        previous: Option<Self>,
        controller: &Controller,
        is_asked_for: bool,
    ) -> Option<Self> {
        let before = editor.before_cursor();
        let near =
            &before[before.floor_char_boundary(before.len().saturating_sub(MAX_WORD_BYTES))..];
        let word =
            near.rsplit(char::is_whitespace).next().filter(|it| it.len() < MAX_WORD_BYTES)?;
        let is_command =
            near == before && before.starts_with('/') && (is_asked_for || !word.is_empty());
        let (command, query) = match word.strip_prefix('@') {
            Some(query) => (None, query),
            None if is_command && word == before => (Some("/"), &word[1..]),
            None if is_command => (before.strip_suffix(word), word),
            None => return None,
        };
        let previous = previous.filter(|it| it.command.as_deref() == command);
        let mut completion = previous.unwrap_or_else(|| Self::new(command, controller));
        completion.query = query.into();
        completion.filter();
        Some(completion)
    }

    fn new(command: Option<&str>, controller: &Controller) -> Self {
        let known = command.map(|line| controller.completions(line)).unwrap_or_default();
        let listing = known.is_empty().then(|| list(command.map(String::from), controller.clone()));
        Self {
            command: command.map(String::from),
            query: String::new(),
            is_suggestion: listing.is_some() && command.is_some(),
            is_chosen: false,
            listing: listing.map(|it| Box::pin(it) as _),
            menu: Menu::new(known.into_iter().map(Entry::from).collect(), 0),
        }
    }

    /// Gets ready for a Tab. A list with no match is asked for again, since it may be from before
    /// the plugins had loaded.
    pub async fn catch_up(&mut self, controller: &Controller) {
        if self.listing.is_none() && self.menu.selected().is_none() {
            let query = std::mem::take(&mut self.query);
            *self = Self { query, ..Self::new(self.command.as_deref(), controller) };
            self.filter();
        }
        if self.listing.is_some() {
            _ = tokio::time::timeout(PATIENCE, self.listed()).await;
        }
    }

    /// Returns only when the list has just come.
    pub async fn listed(&mut self) {
        let Some(listing) = &mut self.listing else { return std::future::pending().await };
        self.menu = Menu::new(listing.await, 0);
        self.listing = None;
        self.filter();
    }

    pub fn is_command(&self) -> bool {
        self.command.is_some()
    }

    /// Whether the key was one that moves the selection.
    pub fn press(&mut self, key: &Key) -> bool {
        let has_moved = self.menu.press(key);
        self.is_chosen |= has_moved;
        has_moved
    }

    /// Whether Enter takes the selection in place of what was typed.
    pub fn is_for_enter(&self) -> bool {
        let is_wanted = !self.is_suggestion || self.is_chosen || self.query.is_empty();
        is_wanted && self.menu.selected().is_some_and(|(_, label)| label != self.query)
    }

    pub fn accept(&self, editor: &mut Editor) {
        let Some((_, label)) = self.menu.selected() else { return };
        let text = if label.contains(char::is_whitespace) {
            format!("\"{}\" ", label.replace('"', "\\\""))
        } else {
            format!("{label} ")
        };
        editor.complete(self.query.len(), &text);
    }

    fn filter(&mut self) {
        self.is_chosen = false;
        self.menu.filter(self.query.trim_start_matches("./"), !self.is_command());
    }
}

/// A plugin's suggestions for the `command`, or else the files.
async fn list(command: Option<String>, controller: Controller) -> Vec<Entry> {
    match command {
        Some(line) => controller.suggestions(&line).await.into_iter().map(Entry::from).collect(),
        None => tokio::task::spawn_blocking(files).await.unwrap_or_default(),
    }
}

/// The workspace's files that are not ignored, the shallowest first.
fn files() -> Vec<Entry> {
    let mut walk = WalkBuilder::new(".");
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.build().flatten().take(MAX_FILES);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let mut files: Vec<_> = files.map(|entry| (entry.depth(), entry.into_path())).collect();
    files.sort_unstable();
    let item = |path: &Path| Some(Item::new(path.strip_prefix(".").ok()?.to_str()?, "").into());
    files.iter().filter_map(|(_, path)| item(path)).collect()
}
