//! All that reaches a thread, from the editor and from its driver, in one order.

use std::sync::Arc;

use agent_client_protocol_schema::v1::StopReason;
use anyhow::Result;
use mortise::driver::{ActionId, Dialog, Listener, Reply, SlashCommand, Update};
use mortise::{Event, Handle, Input, Message, Outcome, RunError};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::feed::Feed;
use crate::settings::{Mode, Setting};
use crate::wire::Responder;

/// The id of the action that stands for the editor's current request.
pub const CURRENT: ActionId = 1;
/// The id of every other action.
pub const ASIDE: ActionId = 0;

pub enum Request {
    Start(Start),
    Prompt(Input),
    SetMode(Mode),
    Set(Setting),
    Close,
}

#[derive(Clone, Copy)]
pub enum Start {
    New,
    /// The editor is told all that has happened so far.
    Load,
    Resume,
}

pub enum Mail {
    Request(Request, Responder),
    Cancel,
    /// To the request with this id, which may be another thread's.
    Answer(u64, Value),
    Opened(Handle),
    DialogOpened(Box<Dialog>),
    DialogClosed,
    /// The size of the context has changed.
    Measured,
    Commands(Vec<SlashCommand>),
    /// The driver is done with the current request.
    Ended(Result<StopReason>),
}

#[derive(Clone)]
pub struct Mailbox(UnboundedSender<Mail>);

impl Mailbox {
    pub fn new() -> (Self, UnboundedReceiver<Mail>) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    pub fn request(&self, request: Request, responder: Responder) {
        self.post(Mail::Request(request, responder));
    }

    pub fn cancel(&self) {
        self.post(Mail::Cancel);
    }

    pub fn answer(&self, id: u64, result: Value) {
        self.post(Mail::Answer(id, result));
    }

    /// Shows what only needs showing at once, and posts the rest.
    pub fn listener(&self, feed: Arc<Mutex<Feed>>) -> Listener {
        let mailbox = self.clone();
        Arc::new(move |update| {
            let mail = sort(update, &mut feed.lock());
            mail.into_iter().for_each(|mail| mailbox.post(mail));
        })
    }

    /// If the thread has ended, a request is dropped, and so answered as cancelled.
    fn post(&self, mail: Mail) {
        _ = self.0.send(mail);
    }
}

fn sort(update: Update<'_>, feed: &mut Feed) -> Option<Mail> {
    match update {
        Update::Opened(conversation) => Some(Mail::Opened(conversation.handle())),
        Update::Agent(event) => {
            feed.observe(event);
            matches!(event, Event::MessageEnd(Message::Assistant(_)) | Event::CompactionEnd { .. })
                .then_some(Mail::Measured)
        }
        Update::Output(output) => {
            feed.show(&output);
            None
        }
        Update::DialogOpened(dialog) => Some(Mail::DialogOpened(dialog.clone().into())),
        Update::DialogClosed(_) => Some(Mail::DialogClosed),
        Update::Replied { result: Ok(Reply::Commands(commands)), .. } => {
            Some(Mail::Commands(commands))
        }
        Update::Replied { result: Ok(Reply::Started), .. } => None,
        Update::Replied { id: CURRENT, result } => {
            if let Ok(Reply::Session(session, _)) = &result {
                feed.replay(session);
            }
            Some(Mail::Ended(result.map(|_| StopReason::EndTurn)))
        }
        Update::RunEnded { result, .. } => Some(Mail::Ended(stop_reason(result))),
        _ => None,
    }
}

fn stop_reason(result: Result<Outcome, RunError>) -> Result<StopReason> {
    Ok(match result? {
        Outcome::Answered(_) | Outcome::Terminated(_) => StopReason::EndTurn,
        Outcome::CutShort(_) => StopReason::MaxTokens,
        Outcome::OutOfTurns(_) => StopReason::MaxTurnRequests,
        Outcome::Aborted => StopReason::Cancelled,
    })
}
