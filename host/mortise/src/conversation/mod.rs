//! An agent with its model, tools and session.

mod events;
mod handle;
mod history;
mod link;
mod open;
mod sub_agent;
mod undo;
mod view;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mortise_agent::{Agent, Settings};
use mortise_core::{
    Compaction, CompactionReason, Event, Message, Model, ModelInfo, Observer, Outcome, RunError,
    ThinkingLevel,
};
use mortise_session::{Briefing, Choices, Session, TreeMessage};

pub(crate) use self::events::Arrival;
use self::events::Unheard;
pub use self::handle::{Handle, State};
use self::history::LiveHistory;
pub(crate) use self::link::Request;
use self::link::{Current, Link};
pub use self::open::Setup;
use crate::{Models, Mortise, Options, SessionChoice, Sessions, servers};

/// An agent with its model, tools and session, which reports all that happens to one observer.
/// For slash commands, dialogs and input that comes during a run, use the [`driver`](crate::driver).
///
/// ```no_run
/// use std::sync::Arc;
///
/// use mortise::{Config, Conversation, Event, Home, Message, Outcome, SessionChoice, Setup};
///
/// # async fn example() -> anyhow::Result<()> {
/// let home = Home::locate()?;
/// let config = Config::load(&home)?;
/// let setup = Setup { session: SessionChoice::Unsaved, ..Setup::default() };
/// let observer = Arc::new(|event: Event<'_>| eprintln!("{event:?}"));
///
/// let mut conversation = Conversation::open(&home, &config, setup, observer, &|_| {}).await?;
/// if let Outcome::Answered(text) = conversation.prompt(Message::user("What is here?")).await? {
///     println!("{text}");
/// }
/// # Ok(())
/// # }
/// ```
pub struct Conversation {
    mortise: Mortise,
    sessions: Sessions,
    model: Arc<dyn Model>,
    session: Session,
    /// Names the scratch space that the tools are using.
    scratch: String,
    settings: Settings,
    handle: Handle,
    pub(crate) link: Arc<Link>,
    unheard: Unheard,
    observer: Observer,
    /// The tools' options, while the start of new MCP servers waits for a prompt.
    unstarted: Option<Options>,
}

impl Conversation {
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn mortise(&self) -> &Mortise {
        &self.mortise
    }

    pub fn models(&self) -> &Models {
        self.handle.models()
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The user's messages on the current branch, oldest first.
    pub fn prompts(&self) -> impl Iterator<Item = TreeMessage> {
        self.session.prompts()
    }

    /// Runs until the agent stops and nothing is queued, and always ends with `Event::AgentEnd`. To
    /// end it sooner use [`Handle::abort`], which gives `Outcome::Aborted`. Dropping the future is
    /// safe too, but sends no closing events.
    ///
    /// # Errors
    ///
    /// If the model fails past its retries, the session cannot be saved, the cost cap is reached, or
    /// the answer does not fit the output schema. The conversation can go on after each.
    pub async fn prompt(&mut self, message: Message) -> Result<Outcome, RunError> {
        let abort = self.handle.control.begin();
        if let Some(options) = &self.unstarted
            && let Some(warnings) =
                abort.run_until_cancelled(servers::list_new(&self.mortise.toolbox, options)).await
        {
            warnings.iter().for_each(|warning| (self.observer)(Event::Warning(warning)));
            self.unstarted = None;
        }
        abort.run_until_cancelled(self.catch_up()).await;
        let briefing = self.brief().inspect_err(|it| (self.observer)(Event::AgentEnd(Err(it))))?;

        let Self { mortise, model, session, settings, handle, link, observer, .. } = self;
        let history = &mut LiveHistory::new(session, link, &**model);
        let system =
            handle.prompt.system(&briefing, &mortise.toolbox, settings.output_schema.as_ref());
        // If this is aborted, so is the run, before its first request.
        let system = abort.run_until_cancelled(system).await;
        let (model, tools, control) = (&**model, mortise.tools(), &handle.control);
        let system = &system.unwrap_or_default();
        link.system_prompt.lock().clone_from(system);
        Agent { model, tools, history, system, settings, control, observer, abort }
            .run(message)
            .await
    }

    /// Replaces the older part of the context with a summary that takes special care of `focus`.
    ///
    /// # Errors
    ///
    /// If there is too little to compact, the model fails, or it is aborted. Nothing changes then.
    pub async fn compact(&mut self, focus: &str) -> Result<Compaction, RunError> {
        let Self { mortise, model, session, settings, handle, link, observer, .. } = self;
        let (model, tools, control) = (&**model, mortise.tools(), &handle.control);
        let (history, abort) = (&mut LiveHistory::new(session, link, model), control.begin());
        let mut agent =
            Agent { model, tools, history, system: "", settings, control, observer, abort };
        let compaction = agent.compact(CompactionReason::Manual, focus).await;
        agent.sync().await;
        compaction
    }

    /// `name` is as for [`Models::connect`].
    ///
    /// # Errors
    ///
    /// If the model is unknown or lacks its key, or if there is a cost cap and it has no known price.
    pub fn set_model(&mut self, name: &str) -> Result<()> {
        let model = self.models().connect(name)?;
        open::check_price(&self.settings.spending, &*model)?;
        self.model = model;
        self.unheard.model_change = true;
        self.publish();
        Ok(())
    }

    /// `None` leaves it to the provider.
    pub fn set_thinking(&mut self, level: Option<ThinkingLevel>) {
        self.settings.thinking = level;
        self.unheard.model_change = true;
        self.publish();
    }

    /// # Errors
    ///
    /// If the name is empty or long, or the session cannot be saved.
    pub fn set_name(&mut self, name: &str) -> Result<()> {
        self.session.set_name(name)?;
        self.publish();
        Ok(())
    }

    /// Goes on in an empty session, with the same model, tools and scratch space.
    pub fn start_anew(&mut self) {
        let mut header = self.sessions.header();
        header.scratch.clone_from(&self.scratch);
        self.switch(self.sessions.create(header, self.session.path().is_some()), Arrival::New);
    }

    /// Goes on with another session, by its path or id, and with its model. If that is out of reach,
    /// the current model stays, with a warning.
    ///
    /// # Errors
    ///
    /// If there is no such session, or it cannot be opened. The current one then goes on.
    pub fn resume(&mut self, name: &Path) -> Result<()> {
        let path = self.sessions.locate(name)?;
        if self.session.path() == Some(&std::path::absolute(&path)?) {
            return Ok(());
        }
        ensure!(path.exists(), "there is no session at {}", path.display());
        let mut session = self.sessions.open(&SessionChoice::File(path), None)?;
        let model = session.model();
        let thinking = session.choices().thinking;
        let before = (self.model.info().clone(), self.settings.thinking);
        let restore = |model| {
            let model = self.models().restore(&model)?;
            open::check_price(&self.settings.spending, &*model)?;
            anyhow::Ok(model)
        };
        match model.map(restore) {
            Some(Ok(model)) => (self.model, self.settings.thinking) = (model, thinking),
            Some(Err(_)) => session.warnings.push(format!(
                "this session's model is out of reach, so it will go on with {}",
                self.model.info()
            )),
            None => {}
        }
        self.unheard.model_change |= before != (self.model.info().clone(), self.settings.thinking);
        if session.header().scratch != self.scratch {
            self.scratch.clone_from(&session.header().scratch);
            self.mortise.toolbox.move_scratch(&self.sessions.scratch(&self.scratch));
        }
        self.switch(session, Arrival::Resume);
        Ok(())
    }

    /// Goes on, in the same session, from just after the entry `id` or with `None` from the start.
    /// To put a prompt differently, branch from its parent.
    ///
    /// # Errors
    ///
    /// If the session has no such entry.
    pub fn branch(&mut self, id: Option<&str>) -> Result<()> {
        self.session.branch(id)?;
        self.arrive(Arrival::Move);
        Ok(())
    }

    /// Goes on in a new session that holds a copy of the current branch.
    ///
    /// # Errors
    ///
    /// If the copy cannot be written.
    pub fn fork(&mut self) -> Result<()> {
        self.switch(
            self.sessions.fork(&self.session, self.session.path().is_some())?,
            Arrival::Fork,
        );
        Ok(())
    }

    /// Like [`Self::fork`], with the copy ending where [`Self::branch`] would go on from. After an
    /// error the conversation is where it was.
    pub fn fork_after(&mut self, id: Option<&str>) -> Result<()> {
        let leaf = self.session.leaf_id().map(String::from);
        self.branch(id)?;
        self.fork().or_else(|error| self.branch(leaf.as_deref()).and(Err(error)))
    }

    /// Has the session remember the model and the thinking level.
    pub(crate) fn record_choices(&mut self) -> Result<(), RunError> {
        let ModelInfo { provider, id, .. } = self.model.info().clone();
        let choices = Choices { model: Some((provider, id)), thinking: self.settings.thinking };
        self.session.choose(choices).map_err(RunError::Session)
    }

    /// Records how things stand at the start of a run.
    fn brief(&mut self) -> Result<Briefing, RunError> {
        self.record_choices()?;
        let briefing = self.handle.prompt.briefing(self.handle.is_planning());
        self.session.brief(briefing).map_err(RunError::Session)
    }

    fn switch(&mut self, mut session: Session, arrival: Arrival) {
        self.sessions.record(&self.session);
        session.compaction = self.session.compaction;
        self.session = session;
        self.arrive(arrival);
    }

    fn publish(&mut self) {
        *self.link.current.lock() = Current::of(&self.model, &self.settings, &self.session);
        *self.handle.window() = self.session.window();
        *self.handle.lock() = State::of(&self.session, &*self.model, self.settings.thinking);
        self.session
            .warnings
            .drain(..)
            .for_each(|warning| (self.observer)(Event::Warning(&warning)));
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.sessions.record(&self.session);
    }
}
