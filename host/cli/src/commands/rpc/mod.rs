//! `--mode rpc`: commands in and events out, as JSON Lines under pi's names.

mod commands;
mod permission;
mod wire;

use std::pin::{Pin, pin};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use mortise::{Config, Conversation, Handle, Home, Message, Options, Setup};
use mortise_tui::outlet::stdout;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;

use self::commands::{Action, Agent, Work};
use self::permission::Questions;
use self::wire::{Output, Request};
use crate::{INTERRUPTED, signals};

pub async fn run(home: &Home, setup: Setup) -> Result<ExitCode> {
    let mut stop = signals::stop()?;
    let output = Arc::new(Output::default());
    // A guard can ask for its grant before there is a conversation, so reading starts first.
    let questions = Arc::new(Questions::new(output.clone()));
    let requests = wire::read(questions.clone(), output.clone());

    let setup = Setup { tools: Options { approver: Some(questions), ..setup.tools }, ..setup };
    let config = Config::load(home)?;
    let conversation = tokio::select! {
        _ = &mut stop => return Ok(INTERRUPTED.into()),
        opened = Conversation::open(home, &config, setup, output.observer(), &super::on_compile) => opened?,
    };
    conversation.handle().set_pace(|| stdout().caught_up());
    let inbox =
        Inbox { requests, handle: conversation.handle(), composing: None, stop, is_stopped: false };
    Server { inbox, output: &output }.serve(conversation).await
}

struct Inbox<Stop> {
    requests: Receiver<Request>,
    handle: Handle,
    /// The next request. It is kept here because a run's end interrupts the wait for it.
    composing: Option<Pin<Box<dyn Future<Output = Request>>>>,
    stop: Stop,
    is_stopped: bool,
}

impl<Stop: Future<Output = u8> + Unpin> Inbox<Stop> {
    /// `None` after a signal or a failed write. Also once input has ended and all output is read,
    /// unless the caller `is_busy`: the end of input lets a run finish.
    async fn next(&mut self, is_busy: bool) -> Option<Request> {
        let request = async {
            wire::room_to_respond().await;
            if self.composing.is_none() {
                match self.requests.recv().await {
                    None if is_busy => std::future::pending().await,
                    None => stdout().backlog_within(0).await,
                    Some(request) => {
                        self.composing = Some(Box::pin(composed(request, self.handle.clone())));
                    }
                }
            }
            let request = self.composing.as_mut()?.await;
            self.composing = None;
            Some(request)
        };
        if !self.is_stopped {
            tokio::select! {
                biased;
                _ = &mut self.stop => self.is_stopped = true,
                () = stdout().failed() => {}
                request = request => return request,
            }
        }
        None
    }
}

async fn composed(Request { reply, command }: Request, handle: Handle) -> Request {
    Request { reply, command: async { command?.compose(&handle).await }.await }
}

struct Server<'a, Stop> {
    inbox: Inbox<Stop>,
    output: &'a Output,
}

impl<Stop: Future<Output = u8> + Unpin> Server<'_, Stop> {
    async fn serve(mut self, mut conversation: Conversation) -> Result<ExitCode> {
        let output = self.output;
        while let Some(Request { reply, command }) = self.inbox.next(false).await {
            let handle = conversation.handle();
            let agent = Agent::Idle(&mut conversation);
            match command.and_then(|command| command.take(agent, &handle, output)) {
                Ok(Action::Respond(data)) => output.respond(reply, Ok(data)),
                Ok(Action::Abort) => output.respond(reply, Ok(Value::Null)),
                Ok(Action::Start(message)) => {
                    output.respond(reply, Ok(json!({ "disposition": "started" })));
                    self.prompt(&mut conversation, *message).await;
                }
                Ok(Action::Compact(focus)) => {
                    let compact = async {
                        let compaction = conversation.compact(&focus).await;
                        output.respond(reply, compaction.map(|it| json!(it)).map_err(Into::into));
                    };
                    self.attend(Work::Compaction, &handle, compact).await;
                }
                Err(error) => output.respond(reply, Err(error)),
            }
        }
        Ok(if self.inbox.is_stopped { INTERRUPTED.into() } else { ExitCode::SUCCESS })
    }

    async fn prompt(&mut self, conversation: &mut Conversation, message: Message) {
        let (handle, output) = (conversation.handle(), self.output);
        let run = async {
            let outcome = conversation.prompt(message).await;
            output.settle(&outcome);
        };
        self.attend(Work::Prompt, &handle, run).await;
    }

    /// Answers commands until `work` is done.
    async fn attend(&mut self, kind: Work, handle: &Handle, work: impl Future<Output = ()>) {
        let mut work = pin!(work);
        let abort = loop {
            let request = tokio::select! {
                biased;
                () = &mut work => return,
                request = self.inbox.next(true) => request,
            };
            let Some(Request { reply, command }) = request else { break None };
            let action = command.and_then(|it| it.take(Agent::Busy(kind), handle, self.output));
            let outcome = match action {
                Ok(Action::Abort) => break Some(reply),
                Ok(Action::Respond(data)) => Ok(data),
                Ok(Action::Start(_) | Action::Compact(_)) => Err(kind.refusal()),
                Err(error) => Err(error),
            };
            self.output.respond(reply, outcome);
        };
        // Nothing is read meanwhile, so a prompt that follows an abort finds the agent idle.
        handle.abort();
        work.await;
        abort.into_iter().for_each(|reply| self.output.respond(reply, Ok(Value::Null)));
    }
}
