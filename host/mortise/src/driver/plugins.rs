//! Runs plugins' slash commands, and does what plugins ask for once the agent is idle.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use mortise_core::{Content, Event, Message, RunError, Toolbox};
use mortise_plugins::CommandReply;
use tokio_util::sync::CancellationToken;

use super::commands::{self, Context, Line, Run};
use super::controller::{Mailbox, Shared};
use super::{Action, Busy, Driver, Kind, Output, Update};
use crate::conversation::Request;
use crate::{Conversation, Handle};

/// A request can bring on an event, whose hook makes another.
const MAX_ROUNDS: usize = 8;

impl Driver {
    /// Runs the command `typed`, if an `input` hook has not already done the work. Gives the prompt
    /// that is to follow, if any.
    pub(super) async fn run_for_plugin(
        &mut self,
        Context { conversation, attachments, .. }: &mut Context<'_>,
        typed: Option<(String, String)>,
    ) -> Result<Option<Message>> {
        let handle = conversation.handle();
        let reply = match typed {
            Some((name, argument)) => {
                // What an earlier hook queued waits for the user's next prompt.
                conversation.link.take_has_sent();
                self.plugin_command(&handle, &name, &argument).await
            }
            None => Ok(CommandReply::default()),
        };
        conversation.save_for_plugins();
        // Half of what a command meant to do is worse than none.
        let CommandReply { text, prompt } =
            reply.inspect_err(|_| _ = conversation.link.take_requests())?;
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            self.shared.emit(Update::Output(Output::Markdown(text)));
        }
        self.serve_plugins(conversation, attachments).await;
        let has_sent = conversation.link.take_has_sent();
        let prompt = prompt.filter(|text| !text.trim().is_empty()).map(Message::user);
        Ok(prompt.or_else(|| has_sent.then(|| first_queued(&handle))?))
    }

    async fn plugin_command(
        &mut self,
        handle: &Handle,
        name: &str,
        argument: &str,
    ) -> Result<CommandReply> {
        let shared = Arc::clone(&self.shared);
        let cancel = CancellationToken::new();
        let mut run = pin!(async {
            // Its author may have just rebuilt it.
            let news = cancel
                .run_until_cancelled(handle.tools.refresh())
                .await
                .ok_or(RunError::Aborted)?;
            news.iter().for_each(|news| shared.observe(Event::Warning(news)));
            let command = handle.tools.catalog().slash_command(name);
            let command = command.ok_or_else(|| anyhow::anyhow!("the command /{name} is gone"))?;
            let listener = Arc::clone(&shared);
            let observer = Arc::new(move |event: Event<'_>| listener.observe(event));
            handle.tools.run_command(&command, argument, observer, &cancel).await
        });
        match self.while_busy(Busy::WithCommand, &mut run).await {
            Some(reply) => reply,
            None => {
                cancel.cancel();
                run.await.and(Err(RunError::Aborted.into()))
            }
        }
    }

    /// Tells plugins what has happened, and carries out their requests. A front end that has had its
    /// reply takes the agent for idle, so its next action waits for this and is not refused.
    pub(super) async fn serve_plugins(
        &mut self,
        conversation: &mut Conversation,
        attachments: &mut Vec<Content>,
    ) {
        if self.abort.is_some() {
            conversation.link.take_requests();
        }
        let shared = &self.shared;
        let handle = conversation.handle();
        let mut work = pin!(serve(shared, conversation, attachments));
        tokio::select! {
            biased;
            () = &mut work => {}
            () = stopped(shared) => if handle.state().is_streaming {
                handle.abort();
                work.await;
            }
        }
    }
}

/// The message to start a run with. Those queued after it follow.
pub(super) fn first_queued(handle: &Handle) -> Option<Message> {
    let mut queued = handle.take_queued().into_iter();
    let mut first = queued.next();
    if let Some(Message::User(prompt)) = &mut first {
        prompt.plugin = None;
    }
    queued.for_each(|message| handle.follow_up(message));
    first
}

async fn serve(
    shared: &Arc<Shared>,
    conversation: &mut Conversation,
    attachments: &mut Vec<Content>,
) {
    for round in 0.. {
        conversation.catch_up().await;
        let requests = conversation.link.take_requests();
        if requests.is_empty() {
            return;
        }
        if round == MAX_ROUNDS {
            let warning = "plugins keep asking for commands to be run, so the last were not";
            return shared.observe(Event::Warning(warning));
        }
        for request in requests {
            match request {
                Request::Draft(text) if shared.front_end.kind >= Kind::Program => {
                    shared.emit(Update::Draft(&text));
                }
                Request::Draft(text) => shared.note(text),
                Request::Command { plugin, line } => {
                    let context = Context { conversation, shared, attachments };
                    if let Err(error) = run_built_in(shared, context, &line).await {
                        let line = line.trim_end();
                        let warning =
                            format!("the plugin `{plugin}` asked for {line:.100}, but {error:#}");
                        shared.observe(Event::Warning(&warning));
                    }
                }
            }
        }
    }
}

async fn run_built_in(shared: &Arc<Shared>, context: Context<'_>, line: &str) -> Result<()> {
    let input = line.into();
    match commands::parse(shared, &input)? {
        Line::Command(Run::WhenIdle(call), argument) => {
            call(context, argument.into()).await.map(drop)
        }
        Line::Command(Run::AtOnce(run), argument) => run(shared, argument),
        Line::Command(Run::BeforePrompt(run), argument) => run(shared, argument).map(drop),
        _ => anyhow::bail!("that is not one of Mortise's commands"),
    }
}

/// Returns once the front end has quit or sent an abort, which it leaves for the inbox.
async fn stopped(shared: &Shared) {
    let is_stopped = |mailbox: &Mailbox| {
        mailbox.is_quitting || mailbox.actions.iter().any(|(_, it)| matches!(it, Action::Abort))
    };
    // The wait could fail only without a sender, and `shared` holds one.
    drop(shared.mailbox.subscribe().wait_for(is_stopped).await);
}
