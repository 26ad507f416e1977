//! Gives each of the driver's updates to the transcript, or to the part that waits for the user.

use std::sync::Arc;

use mortise::driver::{ActionId, Busy, Dialog, Listener, Update};
use mortise::wording::typed;
use mortise::{Event, RunError, Session};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::line::Line;
use crate::outlet;
use crate::theme::{BOLD, DIM};
use crate::transcript::{Extent, Shared, Transcript};

/// Every reply is shown alike, so what the user does here needs no id of its own.
pub const TYPED: ActionId = 0;
/// A prompt with files from the command line, which the editor could not take back.
pub const NAMED_FILES: ActionId = 1;

/// What changes the editor, or stands in its place.
pub enum Notice {
    DialogOpened(Dialog),
    DialogClosed,
    Draft(String),
    /// Prompts for the editor to recall.
    History(Vec<String>),
    /// Nothing is under way any more.
    Idle,
    Fatal(anyhow::Error),
}

pub fn listen(transcript: Shared) -> (Listener, UnboundedReceiver<Notice>) {
    let (sender, notices) = unbounded_channel();
    let listener = move |update: Update<'_>| {
        if let Some(notice) = transcript.change(|transcript| show(transcript, update)) {
            // Nobody receives once the user has quit.
            _ = sender.send(notice);
        }
    };
    (Arc::new(listener), notices)
}

fn show(transcript: &mut Transcript, update: Update<'_>) -> Option<Notice> {
    match update {
        Update::Compiling(source) => {
            transcript.set_activity(&format!("Compiling {}, this once", source.label()));
        }
        Update::Opened(conversation) => {
            conversation.handle().set_pace(|| outlet::stdout().caught_up());
            let tools = conversation.mortise().tools().specs().len();
            let about = format!(" {} · {tools} tools · /help", env!("CARGO_PKG_VERSION"));
            transcript.add([Line::new("mortise", BOLD).with(&about, DIM).indented()]);
            return Some(replay(transcript, conversation.session()));
        }
        Update::Switched(session) => return Some(replay(transcript, session)),
        Update::Replied { id: NAMED_FILES, result: Err(error) } => {
            return Some(Notice::Fatal(error));
        }
        Update::Replied { result: Err(error), .. } => match error.downcast_ref() {
            Some(RunError::Aborted) => transcript.warn("Aborted."),
            // Only a key can get this, since whatever is typed waits its turn.
            _ if error.is::<Busy>() => {}
            _ => transcript.fail(&format!("{error:#}")),
        },
        Update::Shell(Event::ToolExecutionEnd { call, result, duration }) => {
            transcript.end_call(call, result, Some(duration), Extent::Output);
        }
        Update::Agent(event) | Update::Shell(event) => transcript.observe(event),
        Update::Output(output) => transcript.add_output(output),
        Update::DialogOpened(dialog) => return Some(Notice::DialogOpened(dialog.clone())),
        Update::DialogClosed(_) => return Some(Notice::DialogClosed),
        Update::Draft(text) => return (!text.is_empty()).then(|| Notice::Draft(text.into())),
        Update::Waiting(texts) => transcript.waiting = texts.into(),
        Update::Working => transcript.set_activity("Working"),
        Update::Idle => {
            transcript.rest();
            return Some(Notice::Idle);
        }
        Update::Replied { .. } | Update::RunEnded { .. } => {}
    }
    None
}

fn replay(transcript: &mut Transcript, session: &Session) -> Notice {
    transcript.replay(session);
    Notice::History(session.sent_by_user().map(|message| typed(message).into()).collect())
}
