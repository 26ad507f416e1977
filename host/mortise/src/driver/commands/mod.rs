//! The registry of slash commands: Mortise's own, the plugins', and the user's templates and skills.
//!
//! A command shows things with [`Shared::note`] and `Update::Output`, and asks with
//! [`Shared::choose`], so a row in [`BUILT_IN`] gives it to every front end.

mod jobs;
mod lists;
mod model;
pub(super) mod rights;
mod sessions;
mod undo;

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mortise_core::Content;
use mortise_plugins::CommandDefinition;

use super::Kind::{self, Editor, Keyboard, OneShot, Program};
use super::controller::Shared;
use super::{Action, CommandSource, Item, Reply, SlashCommand, Update};
use crate::conversation::Arrival;
use crate::undo::Direction;
use crate::{Conversation, Input, UsageError};

pub(super) type Work<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

/// Takes the command's argument. An abort drops the work, unless the agent is at it.
pub(super) type Call = for<'a> fn(Context<'a>, String) -> Work<'a, Reply<'a>>;

#[derive(Clone, Copy)]
pub(super) enum Run {
    WhenIdle(Call),
    /// Also while the agent works.
    AtOnce(fn(&Arc<Shared>, &str) -> Result<()>),
    /// Like `AtOnce`, and says whether its argument then goes to the model as a prompt.
    BeforePrompt(fn(&Arc<Shared>, &str) -> Result<bool>),
}

/// What a job has to itself.
pub(super) struct Context<'a> {
    pub conversation: &'a mut Conversation,
    pub shared: &'a Shared,
    /// What goes with the next prompt.
    pub attachments: &'a mut Vec<Content>,
}

struct BuiltIn {
    name: &'static str,
    /// Empty if it takes no argument.
    argument_hint: &'static str,
    description: &'static str,
    /// The first kind of front end that it makes sense in.
    needs: Kind,
    run: Run,
    /// What its argument could be.
    completions: fn() -> Vec<Item>,
}

static BUILT_IN: &[BuiltIn] = &[
    BuiltIn::new("help", "Show the commands and keys", |it, _| lists::show(it, lists::help)),
    BuiltIn::new("model", "Change the model", |it, name| Box::pin(model::set_model(it, name)))
        .takes("[NAME]"),
    BuiltIn::new("thinking", "Change how hard it thinks", |it, level| {
        Box::pin(model::set_thinking(it, level))
    })
    .takes("[LEVEL]")
    .completes(model::level_items),
    BuiltIn::new("tools", "Show the tools on offer", |it, _| lists::show(it, lists::tools)),
    BuiltIn::new("plugins", "Show the plugins, and what their tools need", |it, _| {
        lists::show(it, lists::plugins)
    }),
    BuiltIn::new("permissions", "Show the rules and grants in force", |it, _| {
        lists::show(it, lists::permissions)
    }),
    BuiltIn::running("allow", "Grant something until Mortise exits", Run::AtOnce(rights::allow))
        .takes("[PLUGIN=]CAP")
        .needs(Editor),
    BuiltIn::running("deny", "Refuse something until Mortise exits", Run::AtOnce(rights::deny))
        .takes("[PLUGIN=]CAP")
        .needs(Editor),
    BuiltIn::running(
        "publish",
        "Reach a port of the jail at localhost",
        Run::AtOnce(rights::publish),
    )
    .takes("PORT")
    .needs(Editor),
    BuiltIn::running(
        "plan",
        "Change nothing until you agree to a plan",
        Run::BeforePrompt(rights::plan),
    )
    .takes("[PROMPT|off]"),
    BuiltIn::running(
        "jobs",
        "Show what runs in the background",
        Run::AtOnce(|it, text| jobs::run(it, text)),
    )
    .takes("[N | kill N]"),
    BuiltIn::new("compact", "Summarise the older part of the context", |it, focus| {
        Box::pin(it.perform(Action::Compact { focus }))
    })
    .takes("[FOCUS]"),
    BuiltIn::new("name", "Name this session", |it, name| Box::pin(sessions::name(it, name)))
        .takes("[NAME]"),
    BuiltIn::new("new", "Start a new session", |it, _| Box::pin(sessions::new(it))).needs(Program),
    BuiltIn::new("resume", "Go on with another session", |it, name| {
        Box::pin(sessions::resume(it, name))
    })
    .takes("[FILE|ID]")
    .needs(Program),
    BuiltIn::new("tree", "Go back to any message, in this session", |it, _| {
        Box::pin(sessions::tree(it))
    })
    .needs(Program),
    BuiltIn::new("fork", "Go on in a copy of this session", |it, _| Box::pin(sessions::fork(it)))
        .needs(Program),
    BuiltIn::new(
        "diff",
        "Show what the last prompt, or the session, changed in files",
        |it, span| Box::pin(undo::diff(it, span)),
    )
    .takes("[session]"),
    BuiltIn::new("undo", "Take back the last prompt, and its changes to files", |it, how| {
        Box::pin(undo::restore(it, Direction::Undo, how))
    })
    .takes("[force]"),
    BuiltIn::new("redo", "Take back the last undo", |it, how| {
        Box::pin(undo::restore(it, Direction::Redo, how))
    })
    .takes("[force]"),
    BuiltIn::running("quit", "Leave", Run::AtOnce(quit)).needs(Keyboard),
];

impl BuiltIn {
    const fn new(name: &'static str, description: &'static str, call: Call) -> Self {
        Self::running(name, description, Run::WhenIdle(call))
    }

    const fn running(name: &'static str, description: &'static str, run: Run) -> Self {
        Self { name, argument_hint: "", description, needs: OneShot, run, completions: Vec::new }
    }

    const fn takes(self, argument_hint: &'static str) -> Self {
        Self { argument_hint, ..self }
    }

    const fn completes(self, completions: fn() -> Vec<Item>) -> Self {
        Self { completions, ..self }
    }

    const fn needs(self, needs: Kind) -> Self {
        Self { needs, ..self }
    }

    fn named(name: &str) -> Option<&'static Self> {
        let name = if name.eq_ignore_ascii_case("exit") { "quit" } else { name };
        BUILT_IN.iter().find(|command| command.name.eq_ignore_ascii_case(name))
    }

    fn check(&self, kind: Kind, argument: &str, input: &Input) -> Result<(), UsageError> {
        let fault = match self.needs {
            Keyboard if kind < Keyboard => "works only at the terminal",
            Program if kind == Editor => {
                "is not for editors, which keep track of sessions themselves"
            }
            Program | Editor if kind == OneShot => {
                "needs a conversation that goes on; for one prompt, use --session, --fork or --from"
            }
            _ if self.argument_hint.is_empty() && !argument.is_empty() => "takes nothing after it",
            _ if has_attachments(input) && !matches!(self.run, Run::BeforePrompt(_)) => {
                NO_ATTACHMENTS
            }
            _ => return Ok(()),
        };
        Err(UsageError(format!("/{} {fault}", self.name)))
    }
}

const NO_ATTACHMENTS: &str = "takes no files, images or piped input";

fn has_attachments(input: &Input) -> bool {
    !(input.files.is_empty() && input.images.is_empty() && input.piped.is_empty())
}

/// What a submission is.
pub(super) enum Line<'a> {
    Command(Run, &'a str),
    /// The name of a plugin's command, and its argument.
    Plugin(&'a str, &'a str),
    /// All that follows the first `!`.
    Shell(&'a str),
    /// Which may start with a template or a skill.
    Prompt,
}

pub(super) fn parse<'a>(shared: &Shared, input: &'a Input) -> Result<Line<'a>> {
    let kind = shared.front_end.kind;
    if let Some(command) = input.text.strip_prefix('!')
        && kind == Keyboard
        && input.files.is_empty()
    {
        return Ok(Line::Shell(command));
    }
    let Some((name, argument)) = split(&input.text) else { return Ok(Line::Prompt) };
    if let Some(command) = BuiltIn::named(name) {
        command.check(kind, argument, input)?;
        return Ok(Line::Command(command.run, argument));
    }
    if shared.handle().is_some_and(|it| it.tools.catalog().slash_command(name).is_some()) {
        ensure!(!has_attachments(input), UsageError(format!("/{name} {NO_ATTACHMENTS}")));
        return Ok(Line::Plugin(name, argument));
    }
    let is_path = || name.contains('/') || Path::new("/").join(name).exists();
    ensure!(
        kind != Keyboard
            || is_path()
            || list(shared).iter().any(|command| command.name.eq_ignore_ascii_case(name)),
        "there is no command /{name}; /help lists them. To send it as it is, start with a space"
    );
    Ok(Line::Prompt)
}

/// Those that this front end can use: Mortise's own, the plugins', and then the templates and skills
/// of other names.
pub(super) fn list(shared: &Shared) -> Vec<SlashCommand> {
    let usable = BUILT_IN.iter().filter(|command| command.needs <= shared.front_end.kind);
    let own = usable.map(|command| SlashCommand {
        name: command.name.into(),
        argument_hint: command.argument_hint.into(),
        description: command.description.into(),
        source: CommandSource::BuiltIn,
    });
    let mut commands: Vec<_> = own.collect();
    let Some(handle) = shared.handle() else { return commands };
    let is_taken = |commands: &[SlashCommand], name: &str| {
        BuiltIn::named(name).is_some()
            || commands.iter().any(|it| it.name.eq_ignore_ascii_case(name))
    };
    for command in handle.tools.catalog().slash_commands() {
        let full_name = command.full_name();
        let CommandDefinition { name, argument_hint, description, .. } = command.definition;
        let name = if is_taken(&commands, &name) { full_name } else { name };
        commands.push(SlashCommand {
            name,
            argument_hint,
            description,
            source: CommandSource::Plugin,
        });
    }
    let mut prompts = handle.commands();
    prompts.retain(|it| !is_taken(&commands, &it.name));
    commands.extend(prompts.into_iter().map(|it| SlashCommand {
        source: if it.is_skill { CommandSource::Skill } else { CommandSource::Template },
        name: it.name,
        argument_hint: it.argument_hint,
        description: it.description,
    }));
    commands
}

pub(super) fn completions(shared: &Shared, line: &str) -> Vec<Item> {
    let item = |command: SlashCommand| {
        let detail = format!("{} {}", command.argument_hint, command.description);
        Item::new(command.name, detail.trim())
    };
    match split(line) {
        Some(("", "")) if line == "/" => list(shared).into_iter().map(item).collect(),
        Some((name, "")) => BuiltIn::named(name).map_or_else(Vec::new, |it| (it.completions)()),
        _ => Vec::new(),
    }
}

pub(super) async fn suggestions(shared: &Shared, line: &str) -> Option<Vec<Item>> {
    let (name, before) = split(line).filter(|(name, _)| BuiltIn::named(name).is_none())?;
    let tools = shared.handle()?.tools;
    let command = tools.catalog().slash_command(name)?;
    let completions = tools.complete(&command, before).await.into_iter();
    Some(completions.map(|it| Item::new(it.label, it.detail.unwrap_or_default())).collect())
}

/// The name and the argument of `/NAME ARGUMENT`.
fn split(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('/')?;
    let (name, argument) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    Some((name, argument.trim()))
}

fn quit(shared: &Arc<Shared>, _: &str) -> Result<()> {
    shared.mailbox.send_modify(|mailbox| mailbox.is_quitting = true);
    Ok(())
}

impl<'a> Context<'a> {
    /// Does an action that needs an idle agent.
    pub async fn perform(mut self, action: Action) -> Result<Reply<'a>> {
        match action {
            Action::Compact { focus } => {
                return Ok(Reply::Compacted(self.conversation.compact(&focus).await?));
            }
            Action::SetModel(name) => self.conversation.set_model(&name)?,
            Action::SetThinking(level) => self.conversation.set_thinking(level),
            Action::CycleThinking => model::cycle_thinking(self.conversation),
            Action::CycleModel => {
                let Some(next) = model::next_model(self.conversation) else {
                    return Ok(Reply::Done);
                };
                self.conversation.set_model(&next)?;
            }
            Action::SetName(name) => self.conversation.set_name(&name)?,
            Action::GetSession => {
                let state = self.conversation.handle().state();
                return Ok(Reply::Session(self.conversation.session(), state));
            }
            Action::NewSession => {
                self.conversation.check_switch(Arrival::New).await?;
                self.conversation.start_anew();
                self.announce_switch();
            }
            Action::Resume(name) => {
                self.conversation.check_switch(Arrival::Resume).await?;
                self.conversation.resume(&name)?;
                self.announce_switch();
            }
            Action::CloneSession => {
                self.conversation.check_switch(Arrival::Fork).await?;
                self.conversation.fork()?;
                self.announce_switch();
            }
            Action::Fork(entry) => {
                self.conversation.check_switch(Arrival::Fork).await?;
                let text = sessions::fork_before(self.conversation, &entry)?;
                self.announce_switch();
                return Ok(Reply::Forked(text));
            }
            Action::Restore { direction, force, is_dry_run } => {
                return undo::restore_unasked(self, direction, force, is_dry_run).await;
            }
            Action::Diff { is_whole } => {
                return Ok(Reply::Diff(self.conversation.diff(is_whole).await?));
            }
            // `Inspect` changes nothing, and the inbox has answered the others.
            _ => {}
        }
        Ok(Reply::Conversation(self.conversation))
    }

    /// What was meant for the old session stays behind.
    fn announce_switch(&mut self) {
        self.attachments.clear();
        self.shared.emit(Update::Switched(self.conversation.session()));
    }
}
