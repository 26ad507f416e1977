//! One of the editor's sessions: takes up its requests in turn, and says how each ended.

mod mailbox;

use std::collections::VecDeque;
use std::sync::Arc;

use agent_client_protocol_schema::v1::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, CloseSessionResponse,
    ConfigOptionUpdate, Cost, CurrentModeUpdate, ErrorCode, LoadSessionResponse,
    NewSessionResponse, PromptResponse, SessionConfigOption, SessionId, SessionUpdate,
    SetSessionConfigOptionResponse, SetSessionModeResponse, StopReason, UnstructuredCommandInput,
    UsageUpdate,
};
use anyhow::Result;
use mortise::driver::{Action, Controller, Dialog, Driver, FrontEnd, Kind, Response, SlashCommand};
use mortise::{Config, Handle, Home, Setup};
use mortise_tui::outlet::stdout;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use self::mailbox::{ASIDE, CURRENT, Mail};
pub use self::mailbox::{Mailbox, Request, Start};
use crate::feed::Feed;
use crate::questions::Question;
use crate::server::Abilities;
use crate::settings::{Mode, Setting, Settings};
use crate::wire::{Responder, error};

const MAX_WAITING: usize = 16;

/// Opens a conversation, answers the request that asked for it, and serves it until the editor
/// closes it or `closing` returns.
pub async fn run(
    home: &Home,
    setup: Setup,
    abilities: Abilities,
    (start, responder): (Start, Responder),
    on_open: impl FnOnce(SessionId, Mailbox),
    closing: impl Future<Output = ()>,
) {
    let workspace = setup.tools.workspace.clone().unwrap_or_default();
    let feed = Arc::new(Mutex::new(Feed::new(workspace, abilities.has_notices)));
    let (mailbox, mut mail) = Mailbox::new();
    let (driver, controller) = Driver::new(FrontEnd {
        kind: Kind::Editor,
        can_answer: true,
        help: Vec::new(),
        listener: mailbox.listener(Arc::clone(&feed)),
    });
    let mut opener = Some(responder);
    let serve = async {
        let handle = opened(&mut mail, &controller).await?;
        let mut thread = Thread::new(handle, controller, feed, abilities);
        on_open(thread.id.clone(), mailbox);
        thread.take_up(Request::Start(start), opener.take()?);
        thread.serve(&mut mail).await
    };
    let front_end = async {
        tokio::select! {
            biased;
            closer = serve => closer,
            () = closing => None,
        }
    };
    let ended = async { driver.run(home, &Config::load(home)?, setup, front_end).await }.await;
    // The conversation is dropped here, so the file is free by the time that the editor hears.
    match (ended.map(|ended| ended.stopped_by.flatten()), opener) {
        (Ok(Some(closer)), _) => closer.succeed(CloseSessionResponse::new()),
        (Err(cause), Some(opener)) => opener.fail(error(ErrorCode::InternalError, cause)),
        _ => {}
    }
}

/// A question needs a session that the editor knows, so until there is one the answer is no.
async fn opened(mail: &mut UnboundedReceiver<Mail>, controller: &Controller) -> Option<Handle> {
    loop {
        match mail.recv().await? {
            Mail::Opened(handle) => return Some(handle),
            Mail::DialogOpened(dialog) => _ = controller.respond(dialog.id, Response::Cancel),
            _ => {}
        }
    }
}

struct Thread {
    id: SessionId,
    handle: Handle,
    controller: Controller,
    feed: Arc<Mutex<Feed>>,
    abilities: Abilities,
    /// The request that the driver is at.
    current: Option<(Job, Responder)>,
    waiting: VecDeque<(Request, Responder)>,
    question: Option<Question>,
    /// The models on offer. This and the next two are as the editor was last told.
    models: Vec<String>,
    settings: Settings,
    commands: Vec<SlashCommand>,
}

#[derive(Clone, Copy)]
enum Job {
    Replay,
    Prompt { is_cancelled: bool },
    Setting,
}

impl Thread {
    fn new(
        handle: Handle,
        controller: Controller,
        feed: Arc<Mutex<Feed>>,
        abilities: Abilities,
    ) -> Self {
        handle.set_pace(|| stdout().caught_up());
        Self {
            id: handle.state().session_id.into(),
            models: handle.models().usable().iter().map(ToString::to_string).collect(),
            settings: Settings::of(&handle),
            handle,
            controller,
            feed,
            abilities,
            current: None,
            waiting: VecDeque::new(),
            question: None,
            commands: Vec::new(),
        }
    }

    /// Gives the request that closed the session.
    async fn serve(&mut self, mail: &mut UnboundedReceiver<Mail>) -> Option<Responder> {
        loop {
            match mail.recv().await? {
                Mail::Request(Request::Close, responder) => {
                    mail.close();
                    self.cancel();
                    self.close_question();
                    self.finish(Ok(StopReason::Cancelled));
                    return Some(responder);
                }
                Mail::Request(request, responder) => self.take_up(request, responder),
                Mail::Cancel => self.cancel(),
                Mail::Answer(id, result) => self.answer(id, result),
                Mail::DialogOpened(dialog) => self.ask(*dialog),
                Mail::DialogClosed => {
                    self.close_question();
                    self.report_settings();
                }
                Mail::Measured => self.report_usage(),
                Mail::Commands(commands) => self.report_commands(commands),
                Mail::Ended(result) => self.finish(result),
                Mail::Opened(_) => {}
            }
            while self.current.is_none()
                && let Some((request, responder)) = self.waiting.pop_front()
            {
                self.take_up(request, responder);
            }
        }
    }

    /// A change of mode holds at once. Anything else waits for the request before it.
    fn take_up(&mut self, request: Request, responder: Responder) {
        let (job, action) = match request {
            Request::SetMode(mode) => {
                self.set_mode(mode);
                return responder.succeed(SetSessionModeResponse::new());
            }
            Request::Set(Setting::Mode(mode)) => {
                self.set_mode(mode);
                return responder.succeed(SetSessionConfigOptionResponse::new(self.options()));
            }
            _ if self.current.is_some() && self.waiting.len() == MAX_WAITING => {
                let cause = format!("{MAX_WAITING} requests are waiting for this session already");
                return responder.fail(error(ErrorCode::InvalidRequest, cause));
            }
            _ if self.current.is_some() => return self.waiting.push_back((request, responder)),
            Request::Start(Start::Load) => {
                self.feed().release(&self.id);
                (Job::Replay, Action::GetSession)
            }
            Request::Start(start) => return self.introduce(start, responder),
            Request::Prompt(input) => {
                (Job::Prompt { is_cancelled: false }, Action::Submit { input, when_busy: None })
            }
            Request::Set(Setting::Model(name)) if name == self.settings.model => {
                (Job::Setting, Action::Inspect)
            }
            Request::Set(Setting::Model(name)) if self.models.contains(&name) => {
                (Job::Setting, Action::SetModel(name))
            }
            Request::Set(Setting::Model(_)) => {
                let cause = "that model is not on offer; type /model NAME for any other";
                return responder.fail(error(ErrorCode::InvalidParams, cause));
            }
            Request::Set(Setting::Thinking(level)) => (Job::Setting, Action::SetThinking(level)),
            Request::Close => return,
        };
        self.current = Some((job, responder));
        self.controller.send(CURRENT, action);
    }

    fn finish(&mut self, result: Result<StopReason>) {
        let Some((job, responder)) = self.current.take() else { return };
        self.report_settings();
        match (job, result) {
            // The protocol wants this whatever came of it.
            (Job::Prompt { is_cancelled: true }, _) => {
                responder.succeed(PromptResponse::new(StopReason::Cancelled))
            }
            (_, Err(cause)) => responder.fail(error(ErrorCode::InternalError, cause)),
            (Job::Prompt { .. }, Ok(reason)) => {
                responder.succeed(PromptResponse::new(reason));
                // The user may have written a template since.
                self.controller.send(ASIDE, Action::GetCommands);
            }
            (Job::Replay, Ok(_)) => self.introduce(Start::Load, responder),
            (Job::Setting, Ok(_)) => {
                responder.succeed(SetSessionConfigOptionResponse::new(self.options()))
            }
        }
    }

    /// Answers a request to start or load the session.
    fn introduce(&mut self, start: Start, responder: Responder) {
        let modes = self.settings.modes();
        let options = self.options();
        match start {
            Start::New => responder.succeed(
                NewSessionResponse::new(self.id.clone()).modes(modes).config_options(options),
            ),
            Start::Load | Start::Resume => {
                responder.succeed(LoadSessionResponse::new().modes(modes).config_options(options))
            }
        }
        self.feed().release(&self.id);
        self.report_usage();
        self.commands.clear();
        self.controller.send(ASIDE, Action::GetCommands);
    }

    fn cancel(&mut self) {
        for (request, responder) in std::mem::take(&mut self.waiting) {
            match request {
                Request::Prompt(_) => responder.succeed(PromptResponse::new(StopReason::Cancelled)),
                _ => self.waiting.push_back((request, responder)),
            }
        }
        if let Some((Job::Prompt { is_cancelled: is_cancelled @ false }, _)) = &mut self.current {
            *is_cancelled = true;
            self.controller.send(ASIDE, Action::Abort);
        }
    }

    fn ask(&mut self, dialog: Dialog) {
        let id = dialog.id;
        let question = Question::ask(dialog, &self.id, self.abilities.has_forms, &mut self.feed());
        self.question = question;
        if self.question.is_none() {
            self.respond(id, Response::Cancel);
        }
    }

    fn answer(&mut self, request: u64, result: Value) {
        let Some(question) = self.question.as_mut().filter(|it| it.request == Some(request)) else {
            return;
        };
        question.request = None;
        let dialog = question.dialog;
        let response = question.read(result);
        if response.is_none() {
            self.cancel();
            // At once, or the no would reach the model first.
            self.handle.abort();
        }
        self.respond(dialog, response.unwrap_or(Response::Cancel));
    }

    fn respond(&self, dialog: u64, response: Response) {
        // This fails only if whoever asked has just been stopped.
        _ = self.controller.respond(dialog, response);
    }

    fn close_question(&mut self) {
        if let Some(question) = self.question.take() {
            question.close(&mut self.feed());
        }
    }

    fn set_mode(&mut self, mode: Mode) {
        self.handle.set_planning(mode == Mode::Plan);
        self.report_settings();
    }

    fn options(&mut self) -> Vec<SessionConfigOption> {
        if !self.models.contains(&self.settings.model) {
            self.models.insert(0, self.settings.model.clone());
        }
        self.settings.options(&self.models)
    }

    /// A slash command or an agreed plan changes them too.
    fn report_settings(&mut self) {
        let before = std::mem::replace(&mut self.settings, Settings::of(&self.handle));
        if before.mode != self.settings.mode {
            let update = CurrentModeUpdate::new(self.settings.mode.id());
            self.feed().send(SessionUpdate::CurrentModeUpdate(update));
        }
        if before != self.settings {
            let update = ConfigOptionUpdate::new(self.options());
            self.feed().send(SessionUpdate::ConfigOptionUpdate(update));
        }
    }

    fn report_usage(&self) {
        let state = self.handle.state();
        if let Some(window) = state.model.context_window {
            let cost = state.usage.cost.map(|cost| Cost::new(cost.total, "USD"));
            let update = UsageUpdate::new(state.context_tokens, window).cost(cost);
            self.feed().send(SessionUpdate::UsageUpdate(update));
        }
    }

    fn report_commands(&mut self, commands: Vec<SlashCommand>) {
        if commands == self.commands {
            return;
        }
        let shown =
            commands.iter().map(|SlashCommand { name, argument_hint, description, .. }| {
                let hint = Some(argument_hint).filter(|hint| !hint.is_empty());
                let input = hint
                    .map(UnstructuredCommandInput::new)
                    .map(AvailableCommandInput::Unstructured);
                AvailableCommand::new(name, description).input(input)
            });
        let update = AvailableCommandsUpdate::new(shown.collect());
        self.feed().send(SessionUpdate::AvailableCommandsUpdate(update));
        self.commands = commands;
    }

    fn feed(&self) -> MutexGuard<'_, Feed> {
        self.feed.lock()
    }
}
