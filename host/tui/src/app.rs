//! Does what the user asks of the conversation, one thing at a time.

use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use mortise::{
    Config, Content, Conversation, Event, Handle, Home, Input, Message, Observer, Outcome, Setup,
    Source,
};

use crate::commands::{self, Typed};
use crate::composing::{Composing, Queue};
use crate::line::Line;
use crate::outlet;
use crate::signals::INTERRUPTED;
use crate::theme::{BOLD, DIM};
use crate::transcript::{Transcript, typed};
use crate::ui::{Intent, Ui};

pub struct App {
    pub ui: Ui,
    pub conversation: Conversation,
    pub handle: Handle,
    /// The output of the user's own commands, which goes with their next prompt.
    pub attachments: Vec<Content>,
}

/// Holds a conversation at the terminal until the user quits, starting with `first` if that has
/// anything in it. Standard input and output must both be the terminal. The last of the output
/// may still be in the [`outlet`], for the caller to flush.
pub async fn run(home: &Home, config: &Config, mut setup: Setup, first: Input) -> Result<ExitCode> {
    let (mut ui, approver) = Ui::open()?;
    setup.tools.approver = Some(approver);
    let Some(conversation) = open(&mut ui, home, config, setup).await? else {
        return Ok(ui.exit.unwrap_or(INTERRUPTED).into());
    };
    let handle = conversation.handle();
    handle.set_pace(|| outlet::stdout().caught_up());
    ui.handle = Some(handle.clone());
    let mut app = App { ui, conversation, handle, attachments: Vec::new() };
    app.greet();

    if !first.files.is_empty() {
        let composing = app.handle.compose_patiently(first);
        let Some(message) = until_stopped(&mut app.ui, composing).await else {
            return Ok(app.ui.exit.unwrap_or(INTERRUPTED).into());
        };
        app.prompt(message?).await;
    } else if !first.text.trim().is_empty() {
        app.ui.editor.remember(&first.text);
        app.ui.waiting.push_front(first.text);
    }
    loop {
        if let Some(code) = app.ui.exit {
            app.say_goodbye();
            return Ok(code.into());
        }
        let intent = match app.ui.waiting.pop_front() {
            Some(text) => Intent::Send(text),
            None => app.ui.next().await,
        };
        match intent {
            Intent::Send(text) | Intent::FollowUp(text) => {
                if let Err(error) = app.send(&text).await {
                    refuse(&mut app.ui, &text, &error);
                }
            }
            Intent::CycleThinking => app.cycle_thinking(),
            Intent::Stop | Intent::TakeBack | Intent::Pick(_) | Intent::Quit => {}
        }
    }
}

/// The screen is live meanwhile, since plugins may compile and a guard may ask for its grant.
async fn open(
    ui: &mut Ui,
    home: &Home,
    config: &Config,
    setup: Setup,
) -> Result<Option<Conversation>> {
    let (events, compiling) = (ui.transcript.clone(), ui.transcript.clone());
    let observer: Observer =
        Arc::new(move |event: Event<'_>| events.change(|it| it.observe(event)));
    let on_compile = |source: &Source| {
        compiling.change(|it| it.set_activity(&format!("Compiling {}, this once", source.label())));
    };
    let opening = Conversation::open(home, config, setup, observer, &on_compile);
    until_stopped(ui, opening).await.transpose()
}

/// Runs `work`, and drops it if the user says stop. What they send meanwhile waits its turn.
pub async fn until_stopped<T>(ui: &mut Ui, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let done = loop {
        tokio::select! {
            biased;
            intent = ui.next() => match intent {
                Intent::Send(text) | Intent::FollowUp(text) => ui.waiting.push_back(text),
                Intent::TakeBack => take_back(ui),
                Intent::Stop | Intent::Quit => {
                    take_back(ui);
                    break None;
                }
                Intent::CycleThinking | Intent::Pick(_) => {}
            },
            done = &mut work => break Some(done),
        }
    };
    ui.transcript.change(Transcript::rest);
    done
}

impl App {
    /// Shows the conversation as it stands, and lets the editor recall its prompts.
    pub fn replay(&mut self) {
        let messages: Vec<_> = self.conversation.session().conversation().collect();
        self.ui.transcript.change(|transcript| transcript.replay(&messages));
        messages.iter().for_each(|message| self.ui.editor.remember(typed(message)));
    }

    async fn send(&mut self, text: &str) -> Result<()> {
        match commands::parse(text, &self.handle)? {
            Typed::Command(command, argument) => self.command(command, argument).await?,
            Typed::Shell(command) => self.shell(command).await?,
            Typed::Prompt if !Input::from(text).may_block() => {
                self.prompt(self.handle.compose(text)?).await;
            }
            Typed::Prompt => {
                let composing = self.handle.compose_patiently(text.into());
                match until_stopped(&mut self.ui, composing).await {
                    Some(message) => self.prompt(message?).await,
                    None => self.ui.editor.give_back(text),
                }
            }
        }
        Ok(())
    }

    async fn prompt(&mut self, mut message: Message) {
        let Self { ui, conversation, handle, attachments } = self;
        if let Message::User(user) = &mut message {
            user.content.append(attachments);
        }
        ui.transcript.change(|transcript| transcript.set_activity("Working"));
        let mut run = pin!(conversation.prompt(message));
        let mut composing = Composing::default();
        let outcome = loop {
            tokio::select! {
                biased;
                (text, error) = composing.failure() => refuse(ui, &text, &error),
                intent = ui.next(), if ui.exit.is_none() => interject(ui, handle, &mut composing, intent),
                outcome = &mut run => break outcome,
            }
        };
        ui.waiting.extend(composing.abandon());
        ui.transcript.change(|transcript| transcript.end_run(outcome.as_ref()));
        if !matches!(outcome, Ok(Outcome::Answered(_) | Outcome::Terminated(_))) {
            take_back(ui);
        }
    }

    fn greet(&mut self) {
        let tools = self.conversation.mortise().tools().specs().len();
        let about = format!(" {} · {tools} tools · /help", env!("CARGO_PKG_VERSION"));
        let banner = Line::new("mortise", BOLD).with(&about, DIM).indented();
        self.ui.transcript.change(|transcript| transcript.add([banner]));
        self.replay();
    }

    fn say_goodbye(&self) {
        let state = self.handle.state();
        let Some(path) = state.session_file.filter(|_| state.message_count > 0) else { return };
        let is_listed = self.conversation.sessions().list().iter().any(|it| it.path == path);
        let name = if is_listed { state.session_id } else { path.display().to_string() };
        self.ui.note(&format!("To go on: mortise --session {name}"));
    }
}

/// What the user does while the agent works.
fn interject(ui: &mut Ui, handle: &Handle, composing: &mut Composing, intent: Intent) {
    let (text, queue): (_, Queue) = match intent {
        Intent::Send(text) => (text, Handle::steer),
        Intent::FollowUp(text) => (text, Handle::follow_up),
        Intent::Stop | Intent::Quit => return handle.abort(),
        Intent::TakeBack => {
            ui.waiting.extend(composing.abandon());
            return take_back(ui);
        }
        Intent::CycleThinking | Intent::Pick(_) => return,
    };
    let sent = commands::parse(&text, handle).map(|typed| match typed {
        Typed::Prompt => composing.add(&text, handle, queue),
        Typed::Command(commands::Command::Quit, _) => {
            ui.quit(0);
            handle.abort();
        }
        Typed::Command(..) | Typed::Shell(_) => ui.waiting.push_back(text.clone()),
    });
    if let Err(error) = sent {
        refuse(ui, &text, &error);
    }
}

/// Returns all that has not been acted on to the editor.
fn take_back(ui: &mut Ui) {
    let queued = ui.handle.as_ref().map(Handle::take_queued).unwrap_or_default();
    let queued = queued.iter().map(|message| typed(message).to_owned());
    let texts: Vec<_> = queued.chain(ui.waiting.drain(..)).collect();
    texts.iter().rev().for_each(|text| ui.editor.give_back(text));
}

fn refuse(ui: &mut Ui, text: &str, error: &anyhow::Error) {
    ui.transcript.change(|transcript| transcript.fail(&format!("{error:#}")));
    ui.editor.give_back(text);
}
