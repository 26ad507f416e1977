//! The one run loop, with the slash commands and the queue of questions, for every front end.
//!
//! A front end sends [`Action`]s and answers [`Dialog`]s through a [`Controller`], and renders the
//! [`Update`]s that its listener hears. This one runs two lines as if the user had typed them:
//!
//! ```no_run
//! use std::future::pending;
//! use std::sync::Arc;
//!
//! use mortise::driver::{Action, Driver, FrontEnd, Kind, Queue, Update};
//! use mortise::{Config, Home, Setup};
//!
//! fn show(update: Update<'_>) {
//!     match update {
//!         Update::Output(output) => println!("{output:?}"),
//!         Update::RunEnded { id, result } => println!("{id}: {result:?}"),
//!         Update::Replied { id, result: Err(error) } => eprintln!("{id}: {error:#}"),
//!         _ => {}
//!     }
//! }
//!
//! # async fn example() -> anyhow::Result<()> {
//! let listener = Arc::new(show);
//! let (driver, controller) =
//!     Driver::new(FrontEnd { kind: Kind::Program, can_answer: false, help: Vec::new(), listener });
//! for (id, line) in (1..).zip(["/thinking high", "What is in this directory?"]) {
//!     controller.send(id, Action::Submit { input: line.into(), when_busy: Some(Queue::FollowUp) });
//! }
//! controller.finish();
//!
//! let home = Home::locate()?;
//! driver.run(&home, &Config::load(&home)?, Setup::default(), pending::<()>()).await?;
//! # Ok(())
//! # }
//! ```

mod bash;
mod commands;
mod controller;
mod dialogs;
mod inbox;
mod plugins;
mod protocol;
mod shell;

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use mortise_core::{Content, Event, Message, Observer, Outcome, RunError};
use tokio::task::coop::unconstrained;

use self::commands::{Context, rights};
pub use self::controller::Controller;
use self::controller::Shared;
pub use self::dialogs::{Choice, Dialog, DialogId, DialogKind, PermissionRequest, Response};
use self::inbox::{Inbox, Job, Step, Ticket};
pub use self::protocol::*;
use self::shell::Shell;
use crate::{Config, Conversation, Handle, Home, Setup, Source};

/// Opens a conversation and does what its [`Controller`] asks, one job at a time.
pub struct Driver {
    shared: Arc<Shared>,
    inbox: Inbox,
    /// The output of the user's own commands, which goes with their next prompt.
    attachments: Vec<Content>,
    /// An abort that gets its reply once the job has ended.
    abort: Option<ActionId>,
}

/// What [`Driver::run`] leaves.
pub struct Ended<T> {
    /// `None` if the driver was stopped while opening it.
    pub conversation: Option<Conversation>,
    /// What the front end's future gave, if that is what stopped the driver.
    pub stopped_by: Option<T>,
}

impl Driver {
    pub fn new(front_end: FrontEnd) -> (Self, Controller) {
        let controller = Controller::new(front_end);
        let shared = Arc::clone(&controller.0);
        let inbox = Inbox::new(Arc::clone(&shared));
        (Self { shared, inbox, attachments: Vec::new(), abort: None }, controller)
    }

    /// Serves until [`Controller::finish`] or `/quit`, or until `front_end` returns, which aborts any
    /// work with its closing events. `front_end` runs beside the driver from the start, since a
    /// guard may ask for its grant before there is a conversation. The driver takes the place of
    /// `setup.tools.approver`.
    ///
    /// # Errors
    ///
    /// Those of [`Conversation::open`]. Every later failure is an [`Update`].
    pub async fn run<T>(
        self,
        home: &Home,
        config: &Config,
        setup: Setup,
        front_end: impl Future<Output = T>,
    ) -> Result<Ended<T>> {
        let controller = Controller(Arc::clone(&self.shared));
        let mut serve = pin!(self.serve(home, config, setup));
        let stopped_by = tokio::select! {
            biased;
            value = front_end => Some(value),
            conversation = &mut serve => {
                return Ok(Ended { conversation: conversation?, stopped_by: None });
            }
        };
        controller.quit();
        controller.cancel_dialogs();
        Ok(Ended { conversation: serve.await?, stopped_by })
    }

    async fn serve(
        mut self,
        home: &Home,
        config: &Config,
        setup: Setup,
    ) -> Result<Option<Conversation>> {
        let Some(mut conversation) = self.open(home, config, setup).await? else { return Ok(None) };
        loop {
            match self.inbox.next(None).await {
                Step::Start(ticket, job) => self.perform(&mut conversation, ticket, job).await,
                Step::Abort(id) => self.inbox.reply(id, Reply::Done),
                Step::End => break,
            }
        }
        conversation.close().await;
        Ok(Some(conversation))
    }

    async fn open(
        &mut self,
        home: &Home,
        config: &Config,
        mut setup: Setup,
    ) -> Result<Option<Conversation>> {
        let shared = Arc::clone(&self.shared);
        setup.tools.approver = shared.front_end.can_answer.then(|| Arc::clone(&shared) as _);
        let observer: Observer = {
            let shared = Arc::clone(&shared);
            Arc::new(move |event: Event<'_>| shared.observe(event))
        };
        let on_compile = |source: &Source| shared.emit(Update::Compiling(source));
        let opening = Conversation::open(home, config, setup, observer, &on_compile);
        let Some(mut conversation) =
            self.while_busy(Busy::WithCommand, opening).await.transpose()?
        else {
            return Ok(None);
        };
        shared.set_handle(Some(conversation.handle()));
        shared.emit(Update::Opened(&conversation));
        conversation.link.take_requests();
        self.serve_plugins(&mut conversation, &mut Vec::new()).await;
        shared.emit(Update::Idle);
        Ok(Some(conversation))
    }

    async fn perform(&mut self, conversation: &mut Conversation, ticket: Ticket, job: Job) {
        let shared = Arc::clone(&self.shared);
        shared.emit(Update::Working);
        let mut attachments = std::mem::take(&mut self.attachments);
        let mut context = Context { conversation, shared: &shared, attachments: &mut attachments };
        let result = match job {
            Job::Prompt(message) => {
                self.prompt(context, ticket.id, *message).await;
                None
            }
            Job::Plugin(typed) => match self.run_for_plugin(&mut context, typed).await {
                Ok(Some(message)) => {
                    self.prompt(context, ticket.id, message).await;
                    None
                }
                done => Some(done.map(|_| Reply::Done)),
            },
            Job::Command(call, argument) => Some(self.command(call(context, argument)).await),
            Job::Action(Action::Bash { command, is_private }) => {
                Some(self.bash(context, &command, is_private).await)
            }
            Job::Action(action) => Some(self.command(context.perform(action)).await),
            Job::Shell(typed) => Some(self.shell(context, &typed).await),
        };
        match result {
            Some(Ok(reply)) => self.inbox.reply(ticket.id, reply),
            Some(Err(error)) => self.inbox.refuse(ticket, error),
            None => {}
        }
        self.serve_plugins(conversation, &mut attachments).await;
        self.attachments = attachments;
        shared.emit(Update::Idle);
        if let Some(id) = self.abort.take() {
            self.inbox.reply(id, Reply::Done);
        }
    }

    async fn prompt(&mut self, context: Context<'_>, id: ActionId, mut message: Message) {
        self.inbox.reply(id, Reply::Started);
        if let Message::User(user) = &mut message {
            user.content.append(context.attachments);
            user.content.extend(context.conversation.handle().take_news());
        }
        let handle = context.conversation.handle();
        let is_keyboard = self.shared.front_end.kind == Kind::Keyboard;
        let result = loop {
            let run = context.conversation.prompt(message);
            let result = self.while_busy(Busy::Running, run).await.unwrap_or(Ok(Outcome::Aborted));
            let is_answered = self.abort.is_none()
                && matches!(result, Ok(Outcome::Answered(_) | Outcome::Terminated(_)));
            if is_keyboard && !is_answered {
                self.inbox.take_back();
            }
            if !is_answered {
                break result;
            }
            match self.sequel(&handle).await {
                Some(next) => message = next,
                None => break result,
            }
        };
        self.shared.emit(Update::RunEnded { id, result });
    }

    /// What follows an answer with no new prompt, if anything.
    async fn sequel(&mut self, handle: &Handle) -> Option<Message> {
        let shared = Arc::clone(&self.shared);
        let FrontEnd { kind, can_answer, .. } = shared.front_end;
        // What was typed while the run settled would otherwise wait for another prompt.
        if kind == Kind::Keyboard
            && let Some(late) = plugins::first_queued(handle)
        {
            return Some(late);
        }
        // A run of one prompt shows its answer only at its end, and that answer is the plan.
        if kind == Kind::OneShot || !can_answer || !handle.is_planning() {
            return None;
        }
        let question = rights::agree_to_plan(&shared, handle);
        let is_agreed = self.while_busy(Busy::WithCommand, question).await?;
        is_agreed.then(|| Message::user(rights::GO_AHEAD))
    }

    async fn command<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.while_busy(Busy::WithCommand, work).await.ok_or(RunError::Aborted)?
    }

    async fn shell<'a>(&mut self, context: Context<'a>, typed: &str) -> Result<Reply<'a>> {
        let mut shell = Shell::start(context.shared, typed)?;
        let status = self.while_busy(Busy::WithCommand, shell.wait()).await.transpose()?;
        context.attachments.extend(shell.finish(status));
        Ok(Reply::Done)
    }

    /// Takes up actions until `work` is done. If it is stopped, the agent is aborted, so that its
    /// history and events say so, and any other work is dropped.
    async fn while_busy<T>(&mut self, busy: Busy, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let step = tokio::select! {
            biased;
            done = &mut work => return Some(done),
            // Work that is always ready uses up the task's budget, and must still be stoppable.
            step = unconstrained(self.inbox.next(Some(busy))) => step,
        };
        if let Step::Abort(id) = step {
            self.abort = Some(id);
        }
        // Nothing is taken up meanwhile, so a prompt that follows an abort finds the agent idle.
        self.shared.handle().filter(|handle| handle.state().is_streaming)?.abort();
        Some(work.await)
    }
}

impl Drop for Driver {
    /// A controller may outlive the driver, and must not keep the tools from tidying up.
    fn drop(&mut self) {
        self.shared.set_handle(None);
    }
}
