//! A front end's hold on the driver, and the state that the two share.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use mortise_core::{Event, ToolCall};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::dialogs::Dialogs;
use super::{Action, ActionId, DialogId, FrontEnd, Item, Output, Response, Update, commands};
use crate::{Handle, State};

/// Sends a [`Driver`](super::Driver) actions and answers. Clones share that driver, from any thread.
#[derive(Clone)]
pub struct Controller(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub front_end: FrontEnd,
    pub mailbox: watch::Sender<Mailbox>,
    pub dialogs: Dialogs,
    /// Only while the conversation is served. It keeps the tools alive, and they keep this.
    handle: Mutex<Option<Handle>>,
    observed: Mutex<Observed>,
}

#[derive(Default)]
pub(super) struct Mailbox {
    pub actions: VecDeque<(ActionId, Action)>,
    /// No more actions will come.
    pub is_finished: bool,
    pub is_quitting: bool,
}

/// What only the agent's events tell.
#[derive(Default)]
pub(super) struct Observed {
    pub steering: usize,
    pub follow_ups: usize,
    pub is_compacting: bool,
    /// The calls under way, for a question to name those that it is beneath.
    pub calls: Vec<Arc<ToolCall>>,
}

impl Controller {
    pub(super) fn new(front_end: FrontEnd) -> Self {
        Self(Arc::new(Shared {
            dialogs: Dialogs::new(front_end.can_answer),
            front_end,
            mailbox: watch::Sender::default(),
            handle: Mutex::default(),
            observed: Mutex::default(),
        }))
    }

    /// Never waits, and works before the conversation is open. A front end whose input has no bound
    /// awaits [`Self::ready`] first.
    pub fn send(&self, id: ActionId, action: Action) {
        self.0.mailbox.send_modify(|mailbox| mailbox.actions.push_back((id, action)));
    }

    /// Returns once the driver has taken up every action that was sent.
    pub async fn ready(&self) {
        // The wait could fail only without a sender, and `self` holds one.
        drop(self.0.mailbox.subscribe().wait_for(|mailbox| mailbox.actions.is_empty()).await);
    }

    /// Has the driver return once it has done all that was sent.
    pub fn finish(&self) {
        self.0.mailbox.send_modify(|mailbox| mailbox.is_finished = true);
    }

    /// Has the driver abort its work and return.
    pub fn quit(&self) {
        self.0.mailbox.send_modify(|mailbox| mailbox.is_quitting = true);
    }

    /// Answers the open dialog.
    ///
    /// # Errors
    ///
    /// If `id` is not open, or does not offer that response. Any open dialog then stays open.
    pub fn respond(&self, id: DialogId, response: Response) -> Result<()> {
        self.0.dialogs.respond(id, response)
    }

    /// Says that nobody is left to answer: the open dialog and all later ones are cancelled.
    pub fn cancel_dialogs(&self) {
        self.0.dialogs.cancel_all();
    }

    /// `None` until the conversation is open, and once the driver has returned.
    pub fn state(&self) -> Option<State> {
        self.0.handle().map(|handle| handle.state())
    }

    /// All that the next word of `line` can be: a command's name after `/`, or a built-in command's
    /// argument after `/NAME `. The front end narrows them to what has been typed of that word.
    pub fn completions(&self, line: &str) -> Vec<Item> {
        commands::completions(&self.0, line)
    }

    /// What a plugin's command suggests for the next word of `line`. It may take other words too.
    pub async fn suggestions(&self, line: &str) -> Vec<Item> {
        commands::suggestions(&self.0, line).await.unwrap_or_default()
    }
}

impl Shared {
    pub fn emit(&self, update: Update<'_>) {
        (self.front_end.listener)(update);
    }

    pub fn note(&self, text: impl Into<String>) {
        self.emit(Update::Output(Output::Note(text.into())));
    }

    /// Passes on one of the agent's events.
    pub fn observe(&self, event: Event<'_>) {
        self.follow(event);
        self.emit(Update::Agent(event));
    }

    /// Keeps [`Observed`] in step.
    pub fn follow(&self, event: Event<'_>) {
        match event {
            Event::QueueUpdate { steering, follow_ups } => {
                let mut observed = self.observed();
                observed.steering = steering.len();
                observed.follow_ups = follow_ups.len();
            }
            Event::CompactionStart(_) => self.observed().is_compacting = true,
            Event::CompactionEnd { .. } => self.observed().is_compacting = false,
            Event::ToolExecutionStart(call) if self.front_end.can_answer => {
                self.observed().calls.push(Arc::new(call.clone()));
            }
            Event::ToolExecutionEnd { call, .. } => {
                self.observed().calls.retain(|running| running.id != call.id);
            }
            Event::AgentEnd(_) => self.observed().calls.clear(),
            _ => {}
        }
    }

    pub fn handle(&self) -> Option<Handle> {
        self.handle.lock().clone()
    }

    pub fn set_handle(&self, handle: Option<Handle>) {
        *self.handle.lock() = handle;
    }

    pub fn observed(&self) -> MutexGuard<'_, Observed> {
        self.observed.lock()
    }
}

impl Observed {
    pub fn queued(&self) -> usize {
        self.steering + self.follow_ups
    }
}
