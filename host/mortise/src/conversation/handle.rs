//! The part of a conversation that can be used while it is busy.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use mortise_agent::{Control, Switches};
use mortise_core::{Content, History, Message, Model, ModelInfo, ThinkingLevel, Usage};
use mortise_plugins::Dispatcher;
use mortise_session::prompt::split_words;
use mortise_session::prompt::{Input, PromptCommand};
use mortise_session::{Session, SessionWindow};
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;

use crate::Models;
use crate::prompt::Prompt;

/// Steers, aborts and watches a [`Conversation`](super::Conversation) while it is busy. Clones share
/// one conversation, from any thread.
///
/// ```no_run
/// # async fn example(mut conversation: mortise::Conversation) -> anyhow::Result<()> {
/// let handle = conversation.handle();
/// let message = handle.compose("Fix what @todo.md lists")?;
/// std::thread::spawn(move || {
///     std::thread::sleep(std::time::Duration::from_secs(600));
///     handle.abort();
/// });
/// let outcome = conversation.prompt(message).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Handle {
    pub(super) control: Control,
    pub(super) prompt: Arc<Prompt>,
    pub(crate) tools: Arc<Dispatcher>,
    pub(super) models: Arc<Models>,
    pub(super) state: Arc<Mutex<State>>,
    pub(super) window: Arc<Mutex<SessionWindow>>,
}

/// How a conversation stands.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub model: ModelInfo,
    /// `None` leaves it to the provider.
    pub thinking_level: Option<ThinkingLevel>,
    /// A prompt or a compaction is in progress.
    pub is_streaming: bool,
    pub session_id: String,
    /// `None` if the session is not saved.
    pub session_file: Option<PathBuf>,
    pub session_name: Option<String>,
    /// Of the context, as the model sees it.
    pub message_count: usize,
    /// To set against the model's `context_window`.
    pub context_tokens: u64,
    /// Of the whole session.
    pub usage: Usage,
}

impl Handle {
    /// The message for what the user gave, with its template expanded and its files attached.
    ///
    /// # Errors
    ///
    /// If it is empty or too large, or if a skill, template, named file or image cannot be used.
    pub fn compose(&self, input: impl Into<Input>) -> Result<Message> {
        self.prompt.library.compose(input.into(), &self.prompt.skills)
    }

    /// Like `compose`, but leaves this thread free while it scales an image or waits for a pipe.
    /// It also expands an MCP server's prompt.
    pub async fn compose_async(&self, input: Input) -> Result<Message> {
        let Some(content) = self.server_prompt(&input.text).await? else {
            return self.compose_own(input).await;
        };
        // The server's text is not the user's, so nothing that it mentions is attached.
        let mut message = self.compose_own(Input { text: "-".into(), ..input }).await?;
        if let Message::User(user) = &mut message {
            user.content.splice(..1, content);
        }
        Ok(message)
    }

    /// Like `compose_async`, after the `input` hooks. `None` if one of those has dealt with it.
    pub(crate) async fn compose_reviewed(&self, input: Input) -> Result<Option<Message>> {
        let is_running = self.lock().is_streaming;
        match self.tools.review_input(input.text, is_running).await? {
            Some(text) => self.compose_async(Input { text, ..input }).await.map(Some),
            None => Ok(None),
        }
    }

    async fn server_prompt(&self, text: &str) -> Result<Option<Vec<Content>>> {
        let Some(line) = text.strip_prefix('/') else { return Ok(None) };
        let (name, words) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let toolbox = &self.tools;
        let prompt =
            toolbox.catalog().server_prompts().find(|it| it.name.eq_ignore_ascii_case(name));
        let Some(prompt) = prompt else { return Ok(None) };
        let content = toolbox.expand(&prompt, split_words(words)).await?;
        anyhow::ensure!(!content.is_empty(), "/{name} came to nothing");
        Ok(Some(content))
    }

    async fn compose_own(&self, input: Input) -> Result<Message> {
        if !input.may_block() {
            return self.compose(input);
        }
        let handle = self.clone();
        tokio::task::spawn_blocking(move || handle.compose(input)).await?
    }

    /// The templates, skills and MCP servers' prompts that a prompt can start with.
    pub fn commands(&self) -> Vec<PromptCommand> {
        let mut commands = self.prompt.library.commands(&self.prompt.skills);
        commands.extend(self.tools.catalog().server_prompts().map(|it| PromptCommand {
            description: it.description().into(),
            argument_hint: it.usage(),
            name: it.name,
            is_skill: false,
        }));
        commands
    }

    /// The message enters once the current batch of calls is done.
    pub fn steer(&self, message: Message) {
        self.control.steer(message);
    }

    /// The message enters when the agent would otherwise stop.
    pub fn follow_up(&self, message: Message) {
        self.control.follow_up(message);
    }

    /// Takes back what has not entered: after an abort or a failure, or if it came just too late.
    /// Whatever is left queued enters the next run.
    pub fn take_queued(&self) -> Vec<Message> {
        self.control.take_queued()
    }

    /// Ends the prompt or compaction in progress, if any, as soon as it is next polled.
    pub fn abort(&self) {
        self.control.abort();
    }

    /// If a request is waiting to be sent again, it fails now instead.
    pub fn abort_retry(&self) {
        self.control.abort_retry();
    }

    pub fn switches(&self) -> Switches {
        self.control.switches()
    }

    /// They hold from the agent's next step, until Mortise exits.
    pub fn set_switches(&self, switches: Switches) {
        self.control.set_switches(switches);
    }

    /// Before each request to the model, the agent waits for what `ready` gives. An observer must
    /// not block, so this is how a front end keeps the agent from running ahead of a slow reader.
    pub fn set_pace<F>(&self, ready: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.control.set_pace(ready);
    }

    /// Whether tools are read-only, until the user agrees to a plan.
    pub fn is_planning(&self) -> bool {
        self.tools.resources().permissions.is_planning()
    }

    pub fn set_planning(&self, is_planning: bool) {
        self.tools.resources().permissions.set_planning(is_planning);
    }

    /// What the user decided between calls. It goes to the model with the next result or prompt.
    pub(crate) fn take_news(&self) -> impl Iterator<Item = Content> {
        self.tools.resources().permissions.take_news().into_iter().map(Content::text)
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    /// A copy of the session as it stands, for which all of its file is read.
    ///
    /// # Errors
    ///
    /// If that file has been removed or spoilt.
    pub fn read_session(&self) -> Result<Session> {
        let window = self.window().clone();
        window.read()
    }

    pub(super) fn window(&self) -> MutexGuard<'_, SessionWindow> {
        self.window.lock()
    }

    /// Up to date by the time that each message's or compaction's end is observed.
    pub fn state(&self) -> State {
        self.lock().clone()
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    pub(super) fn of(
        session: &Session,
        model: &dyn Model,
        thinking: Option<ThinkingLevel>,
    ) -> Self {
        Self {
            model: model.info().clone(),
            thinking_level: thinking,
            is_streaming: false,
            session_id: session.header().id.clone(),
            session_file: session.path().map(PathBuf::from),
            session_name: session.name(),
            message_count: session.context().len(),
            context_tokens: session.context_tokens(),
            usage: session.usage(),
        }
    }
}
