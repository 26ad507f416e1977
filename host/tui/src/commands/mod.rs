//! The slash commands.

mod lists;
mod model;
mod sessions;

use std::path::Path;

use anyhow::{Result, ensure};
use mortise::Handle;

use crate::app::App;
use crate::menu::Item;

#[derive(Clone, Copy)]
pub enum Command {
    Help,
    Model,
    Thinking,
    Tools,
    Plugins,
    Permissions,
    Compact,
    New,
    Resume,
    Tree,
    Fork,
    Quit,
}

/// Each with its name, its argument and what it does.
const COMMANDS: [(Command, &str, &str, &str); 12] = [
    (Command::Help, "help", "", "Show the commands and keys"),
    (Command::Model, "model", "[NAME]", "Change the model"),
    (Command::Thinking, "thinking", "[LEVEL]", "Change how hard it thinks"),
    (Command::Tools, "tools", "", "Show the tools on offer"),
    (Command::Plugins, "plugins", "", "Show the plugins, and what their tools need"),
    (Command::Permissions, "permissions", "", "Show the rules and grants in force"),
    (Command::Compact, "compact", "[FOCUS]", "Summarise the older part of the context"),
    (Command::New, "new", "", "Start a new session"),
    (Command::Resume, "resume", "[FILE|ID]", "Go on with another session"),
    (Command::Tree, "tree", "", "Go back to any message, in this session"),
    (Command::Fork, "fork", "", "Go on in a copy of this session"),
    (Command::Quit, "quit", "", "Leave"),
];

pub enum Typed<'a> {
    Command(Command, &'a str),
    Shell(&'a str),
    /// Which may start with a template or a skill.
    Prompt,
}

pub fn parse<'a>(text: &'a str, handle: &Handle) -> Result<Typed<'a>> {
    if let Some(command) = text.strip_prefix('!') {
        return Ok(Typed::Shell(command));
    }
    let Some(rest) = text.strip_prefix('/') else { return Ok(Typed::Prompt) };
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let name = if name.eq_ignore_ascii_case("exit") { "quit" } else { name };
    if let Some(&(command, _, hint, _)) = COMMANDS.iter().find(|it| it.1.eq_ignore_ascii_case(name))
    {
        ensure!(!hint.is_empty() || argument.trim().is_empty(), "/{name} takes nothing after it");
        return Ok(Typed::Command(command, argument.trim()));
    }
    let is_path = name.contains('/') || Path::new("/").join(name).exists();
    ensure!(
        is_path || handle.commands().iter().any(|it| it.name.eq_ignore_ascii_case(name)),
        "there is no command /{name}; /help lists them. To send it as it is, start with a space"
    );
    Ok(Typed::Prompt)
}

/// For completion.
pub fn items(handle: Option<&Handle>) -> Vec<Item> {
    let item = |it: mortise::Command| {
        Item::new(it.name, format!("{} {}", it.argument_hint, it.description).trim())
    };
    all(handle).map(item).collect()
}

/// Mortise's own, then the user's templates and skills.
fn all(handle: Option<&Handle>) -> impl Iterator<Item = mortise::Command> {
    let own = COMMANDS.into_iter().map(|(_, name, hint, description)| mortise::Command {
        name: name.into(),
        description: description.into(),
        argument_hint: hint.into(),
    });
    own.chain(handle.map(Handle::commands).unwrap_or_default())
}

impl App {
    pub async fn command(&mut self, command: Command, argument: &str) -> Result<()> {
        match command {
            Command::Help => self.show_help(),
            Command::Model => self.choose_model(argument).await?,
            Command::Thinking => self.choose_thinking(argument).await?,
            Command::Tools => self.show_tools(),
            Command::Plugins => self.show_plugins(),
            Command::Permissions => self.show_permissions(),
            Command::Compact => self.compact(argument).await,
            Command::New => self.start_anew(),
            Command::Resume => self.resume(argument).await?,
            Command::Tree => self.go_back().await?,
            Command::Fork => self.fork().await?,
            Command::Quit => _ = self.ui.quit(0),
        }
        Ok(())
    }
}
