//! Takes up actions in order. It answers those that leave the conversation alone, so they work while
//! the agent is busy, and hands the others to the run loop as jobs.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::{Error, Result, bail, ensure};
use mortise_core::{Message, RunError};
use tokio::sync::watch;

use super::commands::{self, Call, Line, Run, Work};
use super::controller::{Mailbox, Shared};
use super::{Action, ActionId, Busy, Kind, Queue, Reply, Update};
use crate::wording::{first_words, typed};
use crate::{Handle, Input};

/// Each change to the queues reports all that they hold.
const MAX_QUEUED: usize = 256;
const WAITING_CHARACTERS: usize = 500;

/// What the run loop is to do.
pub(super) enum Step {
    Start(Ticket, Job),
    Abort(ActionId),
    /// The front end has quit, or has finished and all is done.
    End,
}

/// Work that needs the conversation to itself.
pub(super) enum Job {
    Prompt(Box<Message>),
    Command(Call, String),
    /// A plugin's command, with its argument, or what is left to do when an `input` hook has taken a prompt.
    Plugin(Option<(String, String)>),
    /// All that follows the first `!`.
    Shell(String),
    Action(Action),
}

/// Stands for an action until it has its reply.
pub(super) struct Ticket {
    pub id: ActionId,
    /// What the user typed, to give back if it is refused.
    text: Option<String>,
}

/// A message whose attachments are being read and scaled on another thread.
struct Composing {
    ticket: Ticket,
    destination: Destination,
    /// Gives nothing if an `input` hook has dealt with it.
    work: Work<'static, Option<Message>>,
}

#[derive(Clone, Copy)]
enum Destination {
    /// A run of its own, or else this queue of the run that is going.
    Run(Option<Queue>),
    Queue(Queue),
}

pub(super) struct Inbox {
    shared: Arc<Shared>,
    changes: watch::Receiver<Mailbox>,
    /// Later actions wait for it, so that they keep their order.
    composing: Option<Composing>,
    /// Submissions that wait until the agent is idle.
    deferred: VecDeque<(ActionId, Action)>,
    last_waiting: Vec<String>,
}

impl Inbox {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            changes: shared.mailbox.subscribe(),
            shared,
            composing: None,
            deferred: VecDeque::new(),
            last_waiting: Vec::new(),
        }
    }

    /// Starts no job while `busy`. Nothing is lost if this is dropped.
    pub async fn next(&mut self, busy: Option<Busy>) -> Step {
        loop {
            let step = self.take_up(busy);
            self.report_waiting();
            if let Some(step) = step {
                return step;
            }
            let composed = async {
                match &mut self.composing {
                    Some(composing) => composing.work.as_mut().await,
                    None => std::future::pending().await,
                }
            };
            let message = tokio::select! {
                biased;
                message = composed => message,
                _ = self.changes.changed() => continue,
            };
            let Some(Composing { ticket, destination, .. }) = self.composing.take() else {
                continue;
            };
            match message.and_then(|message| self.deliver(ticket.id, message, destination, busy)) {
                Ok(Some(job)) => {
                    self.report_waiting();
                    return Step::Start(ticket, job);
                }
                Ok(None) => {}
                Err(error) => self.refuse(ticket, error),
            }
        }
    }

    /// Returns all that was submitted and has not begun to the user's editor.
    pub fn take_back(&mut self) {
        let queued = self.shared.handle().map(|it| it.take_queued()).unwrap_or_default();
        let mut unsent = Vec::from(std::mem::take(&mut self.deferred));
        let composing_place = unsent.len();
        self.shared.mailbox.send_modify(|mailbox| {
            let is_submission = |(_, action): &(_, Action)| submitted(action).is_some();
            let (submissions, others): (VecDeque<_>, _) =
                mailbox.actions.drain(..).partition(is_submission);
            mailbox.actions = others;
            unsent.extend(submissions);
        });
        let mut tickets: Vec<_> = unsent.iter().map(|(id, it)| Ticket::new(*id, it)).collect();
        if let Some(composing) = self.composing.take() {
            tickets.insert(composing_place, composing.ticket);
        }
        let texts = tickets.iter().filter_map(|ticket| ticket.text.as_deref());
        for text in queued.iter().filter(|it| it.is_prompt()).map(typed).chain(texts).rev() {
            self.shared.emit(Update::Draft(text));
        }
        tickets.iter().for_each(|ticket| self.reply(ticket.id, Reply::TakenBack));
    }

    pub fn reply(&self, id: ActionId, reply: Reply<'_>) {
        self.shared.emit(Update::Replied { id, result: Ok(reply) });
    }

    pub fn refuse(&self, Ticket { id, text }: Ticket, error: Error) {
        // Work that began and then failed was not mistyped.
        let can_be_retyped =
            self.shared.front_end.kind == Kind::Keyboard && !error.is::<RunError>();
        self.shared.emit(Update::Replied { id, result: Err(error) });
        if let Some(text) = text.filter(|_| can_be_retyped) {
            self.shared.emit(Update::Draft(&text));
        }
    }

    /// Goes through the actions until one is for the run loop, or none can be taken up.
    fn take_up(&mut self, busy: Option<Busy>) -> Option<Step> {
        loop {
            let (is_quitting, is_finished) = {
                let mailbox = self.changes.borrow_and_update();
                (mailbox.is_quitting, mailbox.is_finished)
            };
            if is_quitting {
                return Some(Step::End);
            }
            let Some((id, action)) = self.pop(busy) else {
                let is_done = is_finished && busy.is_none() && self.composing.is_none();
                return is_done.then_some(Step::End);
            };
            if matches!(
                (&action, busy),
                (Action::Abort, _) | (Action::AbortBash, Some(Busy::WithBash))
            ) {
                return Some(Step::Abort(id));
            }
            let ticket = Ticket::new(id, &action);
            match self.route(id, action, busy) {
                Ok(Some(job)) => return Some(Step::Start(ticket, job)),
                Ok(None) => {}
                Err(error) => self.refuse(ticket, error),
            }
        }
    }

    fn pop(&mut self, busy: Option<Busy>) -> Option<(ActionId, Action)> {
        let is_held = self.composing.is_some() || self.shared.handle().is_none();
        if !is_held && busy.is_none() && !self.deferred.is_empty() {
            return self.deferred.pop_front();
        }
        let mut popped = None;
        self.shared.mailbox.send_if_modified(|Mailbox { actions, .. }| {
            let can_go = |(_, action): &(_, Action)| !is_held || matches!(action, Action::TakeBack);
            popped = actions.iter().position(can_go).and_then(|place| actions.remove(place));
            popped.is_some()
        });
        popped
    }

    /// With no job, the action has had its reply or has been put by.
    fn route(&mut self, id: ActionId, action: Action, busy: Option<Busy>) -> Result<Option<Job>> {
        let reply = match action {
            Action::Submit { input, when_busy } => return self.submit(id, input, when_busy, busy),
            Action::Enqueue { input, queue } => {
                self.compose(id, input, Destination::Queue(queue));
                return Ok(None);
            }
            Action::TakeBack => {
                self.take_back();
                Reply::Done
            }
            Action::ClearQueues => {
                let count = self.shared.observed().steering;
                let mut steering = self.handle().take_queued();
                let follow_ups = steering.split_off(count.min(steering.len()));
                Reply::Cleared { steering, follow_ups }
            }
            Action::GetState => {
                let state = self.handle().state();
                let observed = self.shared.observed();
                Reply::State {
                    state,
                    is_compacting: observed.is_compacting,
                    queued: observed.queued(),
                    switches: self.handle().switches(),
                }
            }
            Action::GetCommands => Reply::Commands(commands::list(&self.shared)),
            Action::GetModels => Reply::Models(self.handle().models().usable()),
            // An idle agent lends the session itself, which saves reading it.
            Action::GetSession if busy.is_some() => {
                let handle = self.handle();
                self.reply(id, Reply::Session(&handle.read_session()?, handle.state()));
                return Ok(None);
            }
            Action::Switch(switch) => {
                let handle = self.handle();
                handle.set_switches(switch.applied_to(handle.switches()));
                Reply::Done
            }
            Action::AbortRetry => {
                self.handle().abort_retry();
                Reply::Done
            }
            Action::AbortBash => Reply::Done,
            action => return busy.map_or(Ok(Some(Job::Action(action))), |busy| Err(busy.into())),
        };
        self.reply(id, reply);
        Ok(None)
    }

    fn submit(
        &mut self,
        id: ActionId,
        input: Input,
        when_busy: Option<Queue>,
        busy: Option<Busy>,
    ) -> Result<Option<Job>> {
        match (commands::parse(&self.shared, &input)?, busy) {
            (Line::Command(Run::AtOnce(run), argument), _) => {
                run(&self.shared, argument)?;
                self.reply(id, Reply::Done);
            }
            (Line::Command(Run::BeforePrompt(run), argument), _) => {
                if run(&self.shared, argument)? {
                    let text = argument.to_owned();
                    return self.submit(id, Input { text, ..input }, when_busy, busy);
                }
                self.reply(id, Reply::Done);
            }
            (Line::Command(Run::WhenIdle(call), argument), None) => {
                return Ok(Some(Job::Command(call, argument.into())));
            }
            (Line::Plugin(name, argument), None) => {
                return Ok(Some(Job::Plugin(Some((name.into(), argument.into())))));
            }
            (Line::Shell(command), None) => return Ok(Some(Job::Shell(command.into()))),
            (_, Some(busy)) if when_busy.is_none() => bail!(busy),
            (Line::Prompt, None | Some(Busy::Running)) => {
                self.compose(id, input, Destination::Run(when_busy));
            }
            (_, Some(_)) => {
                self.check_room()?;
                self.deferred.push_back((id, Action::Submit { input, when_busy }));
            }
        }
        Ok(None)
    }

    fn compose(&mut self, id: ActionId, input: Input, destination: Destination) {
        let ticket = Ticket { id, text: Some(input.text.clone()) };
        let handle = self.handle();
        let work = Box::pin(async move { handle.compose_reviewed(input).await });
        self.composing = Some(Composing { ticket, destination, work });
    }

    /// The run that a message was meant to join may have ended while it was composed.
    fn deliver(
        &self,
        id: ActionId,
        message: Option<Message>,
        destination: Destination,
        busy: Option<Busy>,
    ) -> Result<Option<Job>> {
        let Some(message) = message else {
            if busy.is_some() {
                self.reply(id, Reply::Done);
            }
            return Ok(busy.is_none().then_some(Job::Plugin(None)));
        };
        let queue = match (destination, busy) {
            (Destination::Run(_), None) => return Ok(Some(Job::Prompt(message.into()))),
            (Destination::Run(queue), Some(busy)) => queue.ok_or(busy)?,
            (Destination::Queue(queue), _) => queue,
        };
        self.check_room()?;
        match queue {
            Queue::Steering => self.handle().steer(message),
            Queue::FollowUp => self.handle().follow_up(message),
        }
        self.reply(id, Reply::Queued);
        Ok(None)
    }

    fn check_room(&self) -> Result<()> {
        ensure!(
            self.shared.observed().queued() + self.deferred.len() < MAX_QUEUED,
            "{MAX_QUEUED} messages are already queued; wait for some to enter, or clear the queue"
        );
        Ok(())
    }

    fn report_waiting(&mut self) {
        let waiting: Vec<_> = {
            let mailbox = self.changes.borrow();
            let composing = self.composing.iter().filter_map(|it| it.ticket.text.as_deref());
            let deferred = self.deferred.iter().filter_map(|(_, action)| submitted(action));
            let unread = mailbox.actions.iter().filter_map(|(_, action)| submitted(action));
            let texts = deferred.chain(composing).chain(unread);
            texts.map(|text| first_words(text, WAITING_CHARACTERS)).collect()
        };
        if waiting != self.last_waiting {
            self.shared.emit(Update::Waiting(&waiting));
            self.last_waiting = waiting;
        }
    }

    fn handle(&self) -> Handle {
        self.shared.handle().expect("actions are held until the conversation is open")
    }
}

impl Ticket {
    fn new(id: ActionId, action: &Action) -> Self {
        Self { id, text: submitted(action).map(String::from) }
    }
}

fn submitted(action: &Action) -> Option<&str> {
    match action {
        Action::Submit { input, .. } => Some(&input.text),
        _ => None,
    }
}
