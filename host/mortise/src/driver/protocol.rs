//! What a front end sends to the driver, and what it hears back.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use mortise_agent::{QueueMode, Switches};
use mortise_core::{
    Compaction, Event, Message, ModelInfo, Outcome, RunError, ThinkingLevel, ToolResult,
};

use super::{Dialog, DialogId};
use crate::undo::{Direction, Proposal};
use crate::{Conversation, Input, Session, Source, State};

/// What the driver needs to know of a front end.
pub struct FrontEnd {
    pub kind: Kind,
    /// Whether somebody can answer a [`Dialog`]. If not, whatever is not granted is denied, and a
    /// command shows the list that it would have offered.
    pub can_answer: bool,
    /// What `/help` shows after the commands, such as the keys.
    pub help: Vec<Table>,
    pub listener: Listener,
}

/// Called in order, on whichever thread the update happens, so it must not block for long. To hold
/// the agent back for a slow reader, use [`Handle::set_pace`](crate::Handle::set_pace).
pub type Listener = Arc<dyn Fn(Update<'_>) + Send + Sync>;

/// Each kind has the slash commands of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Submits one thing and ends, so it has no commands that move to another session.
    OneShot,
    /// Holds a conversation, and keeps its own record of the session, so no command moves to another.
    Editor,
    /// A program that holds a conversation. It may pass on anybody's text, so a line that starts
    /// with `!`, or with a slash and no command's name, is a prompt like any other.
    Program,
    /// The user, at a keyboard. `!COMMAND` runs **with their own rights, outside the jail**, an
    /// unknown `/name` is refused, and what is refused or left over returns as an [`Update::Draft`].
    Keyboard,
}

/// Chosen by the front end, and repeated in what answers the action.
pub type ActionId = u64;

/// Actions are taken up in order, and each gets one [`Update::Replied`] unless the driver is stopped
/// first. Those from `Compact` on fail with [`Busy`] unless the agent is idle.
#[derive(Debug)]
pub enum Action {
    /// A prompt or a slash command. If the agent is running, a prompt joins the `when_busy` queue.
    /// Anything else that finds it busy waits until it is idle. With no queue named, either fails
    /// with [`Busy`].
    Submit {
        input: Input,
        when_busy: Option<Queue>,
    },
    /// Queues a message, for the next run if there is none now. The queues hold 256 between them.
    Enqueue {
        input: Input,
        queue: Queue,
    },
    /// Stops the work in progress. The reply comes once that has ended.
    Abort,
    /// The same, if that work is [`Action::Bash`].
    AbortBash,
    /// If a request is waiting to be sent again, it fails now instead.
    AbortRetry,
    Switch(Switch),
    /// Empties the agent's two queues, for a [`Reply::Cleared`].
    ClearQueues,
    /// Returns all that was submitted and has not begun, as drafts. It does not wait its turn.
    TakeBack,
    /// For a [`Reply::State`].
    GetState,
    /// For a [`Reply::Commands`].
    GetCommands,
    /// For a [`Reply::Models`].
    GetModels,
    /// For a [`Reply::Session`].
    GetSession,
    /// For a [`Reply::Compacted`].
    Compact {
        focus: String,
    },
    /// Calls the `bash` tool as the model would, under the same hooks, rules and jail, for a
    /// [`Reply::Bash`]. Unless it is private, the model gets the result with the next prompt.
    Bash {
        command: String,
        is_private: bool,
    },
    /// Changes nothing. Like those below, it gets a [`Reply::Conversation`].
    Inspect,
    SetModel(String),
    /// `None` leaves it to the provider.
    SetThinking(Option<ThinkingLevel>),
    CycleThinking,
    /// Takes the next model that lacks no key. If there is no other, the reply is [`Reply::Done`].
    CycleModel,
    SetName(String),
    NewSession,
    /// By the session's path or id.
    Resume(PathBuf),
    /// Goes on in a copy of the current branch.
    CloneSession,
    /// The same, from just before the prompt with this entry id, for a [`Reply::Forked`].
    Fork(String),
    /// Takes back the last prompt or the last undo, with no question, for a [`Reply::Restored`].
    Restore {
        direction: Direction,
        force: bool,
        is_dry_run: bool,
    },
    /// For a [`Reply::Diff`] of the last prompt, or of the whole branch.
    Diff {
        is_whole: bool,
    },
}

/// A change to one of the [`Switches`].
#[derive(Clone, Copy, Debug)]
pub enum Switch {
    Steering(QueueMode),
    FollowUps(QueueMode),
    Compacts(bool),
    Retries(bool),
}

impl Switch {
    pub(super) fn applied_to(self, switches: Switches) -> Switches {
        match self {
            Self::Steering(steering) => Switches { steering, ..switches },
            Self::FollowUps(follow_ups) => Switches { follow_ups, ..switches },
            Self::Compacts(compacts) => Switches { compacts, ..switches },
            Self::Retries(retries) => Switches { retries, ..switches },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Enters once the current batch of calls is done.
    Steering,
    /// Enters when the agent would otherwise stop.
    FollowUp,
}

/// How an action succeeded.
pub enum Reply<'a> {
    /// A command has sent all its [`Output`], or the action has nothing to tell.
    Done,
    /// A run starts. Its events follow, and then [`Update::RunEnded`].
    Started,
    Queued,
    TakenBack,
    Cleared {
        steering: Vec<Message>,
        follow_ups: Vec<Message>,
    },
    State {
        state: State,
        is_compacting: bool,
        queued: usize,
        switches: Switches,
    },
    Commands(Vec<SlashCommand>),
    /// Those that lack no key.
    Models(Vec<ModelInfo>),
    /// As it stands, with the state that goes with it.
    Session(&'a Session, State),
    Bash(Box<BashResult>),
    Compacted(Compaction),
    /// As the action left it.
    Conversation(&'a Conversation),
    /// With the text of the prompt that was left out.
    Forked(String),
    /// With the text of the prompt that an undo took back.
    Restored(Box<Proposal>, Option<String>),
    Diff(String),
}

/// What came of an [`Action::Bash`].
#[derive(Debug)]
pub struct BashResult {
    /// As the model gets it, with the receipt.
    pub result: ToolResult,
    /// The end of what the script printed, and nothing else.
    pub output: String,
    /// The start of the output is left out.
    pub is_cut: bool,
    pub is_aborted: bool,
}

/// The error of an action that needs an idle agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Busy {
    #[error("the agent is busy. Wait until it has settled, or abort")]
    Running,
    #[error("the agent is busy compacting, or with another command. Wait for that, or abort")]
    WithCommand,
    #[error("the agent is busy with a bash command. Wait for that, or abort")]
    WithBash,
}

/// All that a front end hears. It can pass over whatever it has no way to show.
pub enum Update<'a> {
    /// A plugin that is not in the cache holds up the start.
    Compiling(&'a Source),
    /// Actions are taken up from now on.
    Opened(&'a Conversation),
    /// The conversation has moved to another session, or to another place in this one.
    Switched(&'a Session),
    /// An action that was aborted fails with [`RunError::Aborted`].
    Replied {
        id: ActionId,
        result: Result<Reply<'a>>,
    },
    Agent(Event<'a>),
    /// The user's own `!COMMAND` or an [`Action::Bash`], as the start, the output and the end of a call.
    Shell(Event<'a>),
    /// Ends what began with [`Reply::Started`].
    RunEnded {
        id: ActionId,
        result: Result<Outcome, RunError>,
    },
    /// What a slash command shows.
    Output(Output),
    /// Only one dialog is open at a time. Answer with [`Controller::respond`](super::Controller::respond).
    DialogOpened(&'a Dialog),
    /// It was answered, or whoever asked has been stopped.
    DialogClosed(DialogId),
    /// Text to put at the start of the user's editor.
    Draft(&'a str),
    /// The first words of each submission that waits for the driver.
    Waiting(&'a [String]),
    /// A run or a command begins.
    Working,
    /// The opening, a run or a command is over.
    Idle,
}

/// Its text may come from a plugin or a file, so a terminal must escape it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// A sentence about what was done.
    Note(String),
    Markdown(String),
    /// A unified diff.
    Diff(String),
    Table(Table),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub title: String,
    pub items: Vec<Item>,
}

/// A row of a table, an option in a dialog, or a completion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub label: String,
    /// Empty if there is nothing to add.
    pub detail: String,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into() }
    }
}

/// Something that a submission can start with, after a slash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlashCommand {
    pub name: String,
    /// Such as `[FOCUS]`, or empty.
    pub argument_hint: String,
    pub description: String,
    pub source: CommandSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandSource {
    BuiltIn,
    Plugin,
    Template,
    Skill,
}

impl CommandSource {
    /// As RPC gives it.
    pub fn name(self) -> &'static str {
        match self {
            Self::BuiltIn => "builtin",
            Self::Plugin => "extension",
            Self::Template => "prompt",
            Self::Skill => "skill",
        }
    }
}
