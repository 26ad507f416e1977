//! The one queue of questions for the user, whether a tool asks or a command.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use mortise_core::{Answer, Approver, Event, Inquirer, Inquiry, InquiryReply, Question, ToolCall};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::controller::Shared;
use super::{Item, Output, Table, Update};

/// Counts from 1, and is never used again by the same driver.
pub type DialogId = u64;

/// A question that waits for the user.
#[derive(Clone, Debug)]
pub struct Dialog {
    pub id: DialogId,
    pub kind: DialogKind,
}

/// A front end must show these so that none can pass for another.
#[derive(Clone, Debug)]
pub enum DialogKind {
    Permission(PermissionRequest),
    /// One of Mortise's own commands asks.
    Choice(Choice),
    /// A plugin or an MCP server asks, at a time of its choosing. No answer grants anything.
    Inquiry(Choice),
}

/// A tool wants what it was not granted.
#[derive(Clone, Debug)]
pub struct PermissionRequest {
    pub question: Question,
    /// The calls that the asking one is beneath, the outermost first.
    pub callers: Vec<Arc<ToolCall>>,
}

/// A list to choose from. With no items, it asks for text.
#[derive(Clone, Debug)]
pub struct Choice {
    pub title: String,
    pub items: Vec<Item>,
    /// The place of the item to start on.
    pub selected: usize,
    /// The user may type something that is not in the list.
    pub takes_text: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// One of [`Question::answers`]. For an empty reason, the driver asks for one.
    Permission(Answer),
    /// A place in [`Choice::items`].
    Item(usize),
    /// Only for a choice that takes text.
    Text(String),
    /// Fits any dialog. To a permission request it means no.
    Cancel,
}

impl From<&Inquiry> for Choice {
    /// The title starts with Mortise's own words for who asks.
    fn from(Inquiry { from, text, options }: &Inquiry) -> Self {
        Self {
            title: match from {
                Inquirer::Plugin(name) => format!("The plugin `{name}` asks: {text}"),
                Inquirer::Server(name) => format!("The MCP server `{name}` asks: {text}"),
            },
            items: options.iter().map(|option| Item::new(option, "")).collect(),
            selected: 0,
            takes_text: options.is_empty(),
        }
    }
}

impl Response {
    /// What the response to an [`Inquiry`]'s choice comes to.
    pub fn into_reply(self) -> Option<InquiryReply> {
        match self {
            Self::Item(place) => Some(InquiryReply::Option(place)),
            Self::Text(text) => Some(InquiryReply::Text(text)),
            Self::Permission(_) | Self::Cancel => None,
        }
    }
}

impl DialogKind {
    fn offers(&self, response: &Response) -> bool {
        match (self, response) {
            (_, Response::Cancel) => true,
            (Self::Permission(it), Response::Permission(answer)) => it.question.offers(answer),
            (Self::Choice(choice) | Self::Inquiry(choice), Response::Item(place)) => {
                *place < choice.items.len()
            }
            (Self::Choice(choice) | Self::Inquiry(choice), Response::Text(_)) => choice.takes_text,
            _ => false,
        }
    }
}

pub(super) struct Dialogs {
    /// Held while a dialog is open, and given out in order. It holds the latest id.
    turn: tokio::sync::Mutex<DialogId>,
    slot: Mutex<Slot>,
}

struct Slot {
    open: Option<(Arc<Dialog>, oneshot::Sender<Response>)>,
    can_answer: bool,
}

impl Dialogs {
    pub fn new(can_answer: bool) -> Self {
        Self { turn: 0.into(), slot: Mutex::new(Slot { open: None, can_answer }) }
    }

    pub fn respond(&self, id: DialogId, response: Response) -> Result<()> {
        const NOT_OPEN: &str = "no question with this id is open";
        let mut slot = self.slot();
        let (dialog, _) = slot.open.as_ref().filter(|(it, _)| it.id == id).context(NOT_OPEN)?;
        ensure!(dialog.kind.offers(&response), "the question does not offer this answer");
        slot.open.take().and_then(|(_, sender)| sender.send(response).ok()).context(NOT_OPEN)
    }

    pub fn cancel_all(&self) {
        *self.slot() = Slot { open: None, can_answer: false };
    }

    fn slot(&self) -> MutexGuard<'_, Slot> {
        self.slot.lock()
    }
}

/// Closes a dialog, also when the future that asked is dropped.
struct Closer<'a> {
    shared: &'a Shared,
    id: DialogId,
}

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.shared.dialogs.slot().open = None;
        self.shared.emit(Update::DialogClosed(self.id));
    }
}

impl Shared {
    /// Shows the list instead, if nobody can answer.
    pub async fn choose(&self, choice: Choice) -> Response {
        if self.front_end.can_answer {
            return self.open_dialog(DialogKind::Choice(choice)).await;
        }
        let Choice { title, items, .. } = choice;
        self.emit(Update::Output(Output::Table(Table { title, items })));
        Response::Cancel
    }

    async fn open_dialog(&self, kind: DialogKind) -> Response {
        let mut latest_id = self.dialogs.turn.lock().await;
        *latest_id += 1;
        let dialog = Arc::new(Dialog { id: *latest_id, kind });
        let (sender, response) = oneshot::channel();
        {
            let mut slot = self.dialogs.slot();
            if !slot.can_answer {
                return Response::Cancel;
            }
            slot.open = Some((Arc::clone(&dialog), sender));
        }
        let _closer = Closer { shared: self, id: dialog.id };
        self.emit(Update::DialogOpened(&dialog));
        response.await.unwrap_or(Response::Cancel)
    }

    fn callers(&self, call: Option<&ToolCall>) -> Vec<Arc<ToolCall>> {
        let mut parent = call.and_then(|call| call.parent.as_ref());
        let observed = self.observed();
        let mut callers = Vec::new();
        // A call starts after its parent, so one pass from the latest meets them all.
        for running in observed.calls.iter().rev() {
            if parent == Some(&running.id) {
                parent = running.parent.as_ref();
                callers.insert(0, Arc::clone(running));
            }
        }
        callers
    }
}

#[async_trait]
impl Approver for Shared {
    async fn ask(&self, question: &Question) -> Answer {
        let callers = self.callers(question.call.as_deref());
        let request = PermissionRequest { question: question.clone(), callers };
        match self.open_dialog(DialogKind::Permission(request)).await {
            Response::Permission(Answer::NoBecause(reason)) if reason.is_empty() => {
                let title = "What should the model do instead?".into();
                let choice = Choice { title, items: Vec::new(), selected: 0, takes_text: true };
                match self.choose(choice).await {
                    Response::Text(reason) => Answer::NoBecause(reason),
                    _ => Answer::No,
                }
            }
            Response::Permission(answer) => answer,
            _ => Answer::No,
        }
    }

    async fn inquire(&self, inquiry: &Inquiry) -> Option<InquiryReply> {
        self.open_dialog(DialogKind::Inquiry(inquiry.into())).await.into_reply()
    }

    fn warn(&self, message: &str) {
        self.emit(Update::Agent(Event::Warning(message)));
    }
}
