//! All that a front end does with an agent. It hears of everything through the one observer.

mod handle;
mod open;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use mortise_agent::{Agent, Settings};
use mortise_core::{
    Compaction, CompactionReason, Event, Message, Model, ModelInfo, Observer, Outcome, RunError,
    ThinkingLevel,
};
use mortise_session::{Choices, Session};

use self::handle::Busy;
pub use self::handle::{Handle, State};
pub use self::open::Setup;
use crate::{Models, Mortise, SessionChoice, Sessions};

pub struct Conversation {
    mortise: Mortise,
    models: Models,
    sessions: Sessions,
    model: Arc<dyn Model>,
    session: Session,
    /// Names the scratch space that the tools are using.
    scratch: String,
    settings: Settings,
    handle: Handle,
    observer: Observer,
}

impl Conversation {
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn mortise(&self) -> &Mortise {
        &self.mortise
    }

    pub fn models(&self) -> &Models {
        &self.models
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Runs until the agent stops and nothing is queued. To end it sooner use [`Handle::abort`];
    /// dropping the future is safe too, but sends no closing events.
    pub async fn prompt(&mut self, message: Message) -> Result<Outcome, RunError> {
        let abort = self.handle.control.begin();
        let ModelInfo { provider, id, .. } = self.model.info().clone();
        let choices = Choices { model: Some((provider, id)), thinking: self.settings.thinking };
        self.session.choose(choices).map_err(RunError::Session)?;

        let Self { mortise, model, session, settings, handle, observer, .. } = self;
        let briefing = session.brief(handle.prompt.briefing()).map_err(RunError::Session)?;
        let history = &mut Busy::new(session, handle, &**model);
        let system =
            handle.prompt.system(&briefing, &mortise.toolbox, settings.output_schema.as_ref());
        // If this is aborted, so is the run, before its first request.
        let system = abort.run_until_cancelled(system).await;
        let (model, tools, control) = (&**model, mortise.tools(), &handle.control);
        let system = &system.unwrap_or_default();
        Agent { model, tools, history, system, settings, control, observer, abort }
            .run(message)
            .await
    }

    /// Replaces the older part of the context with a summary that takes special care of `focus`.
    pub async fn compact(&mut self, focus: &str) -> Result<Compaction, RunError> {
        let Self { mortise, model, session, settings, handle, observer, .. } = self;
        let (model, tools, control) = (&**model, mortise.tools(), &handle.control);
        let (history, abort) = (&mut Busy::new(session, handle, model), control.begin());
        let mut agent =
            Agent { model, tools, history, system: "", settings, control, observer, abort };
        let compaction = agent.compact(CompactionReason::Manual, focus).await;
        agent.sync().await;
        compaction
    }

    /// `name` is as for [`Models::connect`].
    pub fn set_model(&mut self, name: &str) -> Result<()> {
        let model = self.models.connect(name)?;
        open::check_price(&self.settings.spending, &*model)?;
        self.model = model;
        self.publish();
        Ok(())
    }

    /// `None` leaves it to the provider.
    pub fn set_thinking(&mut self, level: Option<ThinkingLevel>) {
        self.settings.thinking = level;
        self.publish();
    }

    pub fn start_anew(&mut self) {
        let mut header = self.sessions.header();
        header.scratch.clone_from(&self.scratch);
        self.switch(self.sessions.create(header, self.session.path().is_some()));
    }

    /// Goes on with another session, by its path or id, and with its model. If that is out of reach,
    /// the current model stays, with a warning.
    pub fn resume(&mut self, name: &Path) -> Result<()> {
        let path = self.sessions.locate(name)?;
        if self.session.path() == Some(&std::path::absolute(&path)?) {
            return Ok(());
        }
        ensure!(path.exists(), "there is no session at {}", path.display());
        let mut session = self.sessions.open(&SessionChoice::File(path), None)?;
        let Choices { model, thinking } = session.choices().clone();
        let restore = |model| {
            let model = self.models.restore(&model)?;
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
        if session.header().scratch != self.scratch {
            self.scratch.clone_from(&session.header().scratch);
            self.mortise.toolbox.move_scratch(&self.sessions.scratch(&self.scratch));
        }
        self.switch(session);
        Ok(())
    }

    /// Goes on, in the same session, from just after the entry `id` or with `None` from the start.
    /// To put a prompt differently, branch from its parent.
    pub fn branch(&mut self, id: Option<&str>) -> Result<()> {
        self.session.branch(id)?;
        self.publish();
        Ok(())
    }

    /// Goes on in a new session that holds a copy of the current branch. To fork at an earlier
    /// message, branch first.
    pub fn fork(&mut self) -> Result<()> {
        self.switch(self.sessions.fork(&self.session, self.session.path().is_some())?);
        Ok(())
    }

    fn switch(&mut self, mut session: Session) {
        self.sessions.record_scratch(&self.session);
        session.compaction = self.session.compaction;
        self.session = session;
        self.publish();
    }

    fn publish(&mut self) {
        *self.handle.lock() = State::of(&self.session, &*self.model, self.settings.thinking);
        self.session
            .warnings
            .drain(..)
            .for_each(|warning| (self.observer)(Event::Warning(&warning)));
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.sessions.record_scratch(&self.session);
    }
}
