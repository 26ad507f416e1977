//! The loop's view of a session.

use std::io;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    AssistantMessage, Content, Dollars, Limit, Message, Model, ModelError, ToolCall, ToolResult,
    Usage,
};

#[async_trait]
pub trait History: Send + Sync {
    /// What the model is to see now, in the form that [`Request`](crate::Request) promises.
    fn context(&self) -> &[Message];

    /// About how many tokens the context takes.
    fn tokens(&self) -> u64;

    /// How many of those are in prompts that no reply follows.
    fn unanswered(&self) -> Unanswered;

    fn id(&self) -> &str;

    /// Where the latest entry is, if a prompt comes before it.
    fn position(&self) -> Option<Position> {
        None
    }

    /// Changes at each compaction. Within a run, the context otherwise only grows, or is mended.
    fn epoch(&self) -> &str;

    /// What the context lacks of the user's instructions, such as those for the place where `call`
    /// worked. They are added to its result.
    fn instructions_for(&self, _call: &ToolCall, _result: &ToolResult) -> Vec<Content> {
        Vec::new()
    }

    /// Lets plugins act on where the run has got to. The run waits for that.
    async fn reach(&mut self, _milestone: Milestone<'_>) {}

    /// Once this returns, the message outlives the process.
    fn append(&mut self, message: &Message) -> io::Result<()>;

    /// Once this succeeds, all that was appended outlives a power cut.
    async fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Whether compacting for this reason is due and would shorten the context.
    fn should_compact(&self, reason: CompactionReason, window: Option<u64>) -> bool;

    /// Has `model` summarise the older part of the context, with special care for `focus`.
    /// Nothing changes unless this succeeds.
    async fn compact(
        &mut self,
        model: &dyn Model,
        reason: CompactionReason,
        focus: &str,
    ) -> Result<Compaction, RunError>;

    /// The context as `mends` would leave it, or `None` if they would change nothing.
    fn mended(&self, mends: &[Mend]) -> Option<Vec<Message>>;

    /// Changes the context for good, but images stay out only while this model is in use. The
    /// history keeps every message as it was.
    fn mend(&mut self, mends: &[Mend]) -> io::Result<()>;

    /// Records that the server refuses this context, so that a manual compaction keeps none of it.
    /// Gives the shell command that asks for one, if the history is saved.
    fn note_refusal(&mut self) -> io::Result<Option<String>>;
}

/// Turns count from 1.
#[derive(Clone, Copy, Debug)]
pub enum Milestone<'a> {
    /// A message of the user's has entered.
    Prompt(&'a Message),
    TurnStart(u32),
    TurnEnd(u32, &'a AssistantMessage),
    /// The run is about to end with this, unless a message is queued first.
    Settling(&'a Outcome),
    Settled(Result<&'a Outcome, &'a RunError>),
}

/// A place in a session, by ids. It is part of the undo store's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub session: String,
    /// The latest message of the user's.
    pub prompt: String,
    pub entry: String,
}

/// The tokens of the prompts since the latest reply.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unanswered {
    /// Of the one that ends the context, if one does.
    pub last: u64,
    pub earlier: u64,
}

/// Something to leave out of a context that a server refuses. "New" is since the latest reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mend {
    /// All that only their own model can read of the replies: thinking, signatures and call ids.
    Signatures,
    NewImages,
    Images,
    /// The new prompts but the last.
    UnansweredPrompts,
    NewResults,
}

impl Mend {
    pub fn is_of_images(self) -> bool {
        matches!(self, Self::NewImages | Self::Images)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CompactionReason {
    Manual,
    Threshold,
    Overflow,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    pub summary: String,
    pub first_kept_entry_id: String,
    pub tokens_before: u64,
    pub estimated_tokens_after: u64,
    pub usage: Usage,
}

/// How a run ended, with the text to show for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The model asked for no more tools.
    Answered(String),
    /// The model's answer was cut at its output limit.
    CutShort(String),
    /// The tools ended the run.
    Terminated(String),
    /// The model had this many turns, and was not done.
    OutOfTurns(u32),
    Aborted,
}

impl Outcome {
    /// Empty if there is none.
    pub fn text(&self) -> &str {
        match self {
            Self::Answered(text) | Self::CutShort(text) | Self::Terminated(text) => text,
            Self::OutOfTurns(_) | Self::Aborted => "",
        }
    }

    /// How a run ended, in the word that programs and plugins are told.
    pub fn name(result: Result<&Self, &RunError>) -> &'static str {
        match result {
            Ok(Self::Answered(_)) => "answered",
            Ok(Self::CutShort(_)) => "length",
            Ok(Self::Terminated(_)) => "terminated",
            Ok(Self::OutOfTurns(_)) => "max_turns",
            Ok(Self::Aborted) => "aborted",
            Err(RunError::CostCap { .. }) => "max_cost",
            Err(_) => "error",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("cannot save the session: {0}")]
    Session(io::Error),
    #[error(
        "stopped at the cost cap of {}, with ${spent:.4} spent; raise {}, or go on with -c and the \
         same flags, since a session does not keep {}",
        cap.value,
        cap.name("max_cost"),
        if cap.agent_file.is_some() { "--agent" } else { "the cap" }
    )]
    CostCap { cap: Limit<Dollars>, spent: f64 },
    #[error("there is too little history to compact")]
    NothingToCompact,
    #[error("the answer does not fit the output schema:{0}")]
    InvalidAnswer(String),
    #[error("it was aborted")]
    Aborted,
}
