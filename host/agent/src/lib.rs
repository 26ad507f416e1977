//! The agent loop: context, model, tool calls, results, and round again. It does no I/O itself.

mod batch;
mod control;
mod fullness;
mod mend;
mod reply;
mod retry;
mod review;
mod room;
mod schema;
mod spending;

use std::num::NonZero;
use std::time::Duration;

use mortise_core::{
    Event, History, Limit, Message, Milestone, Model, Observer, Outcome, RunError, StopReason,
    ThinkingLevel, ToolChoice, Toolbox,
};
use tokio_util::sync::CancellationToken;

pub use crate::control::{Control, QueueMode, Switches};
use crate::reply::Occasion;
pub use crate::retry::Retries;
use crate::review::Setbacks;
pub use crate::schema::OutputSchema;
pub use crate::spending::Spending;

/// How long plugins have to hear of the end of a run that the user aborted.
const PARTING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// A forced choice binds the first request of each prompt.
    pub tool_choice: ToolChoice,
    pub thinking: Option<ThinkingLevel>,
    pub max_turns: Option<Limit<NonZero<u32>>>,
    pub retries: Retries,
    pub spending: Spending,
    /// The answer to each prompt must be JSON that is valid under this.
    pub output_schema: Option<OutputSchema>,
}

/// The parts of one run.
pub struct Agent<'a> {
    pub model: &'a dyn Model,
    pub tools: &'a dyn Toolbox,
    pub history: &'a mut dyn History,
    pub system: &'a str,
    pub settings: &'a Settings,
    pub control: &'a Control,
    pub observer: &'a Observer,
    /// From [`Control::begin`].
    pub abort: CancellationToken,
}

impl Agent<'_> {
    /// Runs until the model has no more calls and the user no more messages.
    pub async fn run(mut self, prompt: Message) -> Result<Outcome, RunError> {
        (self.observer)(Event::AgentStart);
        let outcome = match self.turns(prompt).await {
            Err(RunError::Aborted) => Ok(Outcome::Aborted),
            outcome => outcome,
        };
        self.settle(outcome.as_ref()).await;
        self.sync().await;
        (self.observer)(Event::AgentEnd(outcome.as_ref()));
        outcome
    }

    /// Puts the history on the disk itself, or warns that it is not.
    pub async fn sync(&mut self) {
        if let Err(error) = self.history.sync().await {
            let warning = format!("the end of the session may not have reached the disk: {error}");
            (self.observer)(Event::Warning(&warning));
        }
    }

    async fn turns(&mut self, prompt: Message) -> Result<Outcome, RunError> {
        let mut asking = self.asking();
        let mut prompts = vec![prompt];
        let mut setbacks = Setbacks::default();
        let mut turns = 0;
        loop {
            turns += 1;
            (self.observer)(Event::TurnStart);
            let (occasion, opening) = match setbacks.correction.take() {
                _ if !prompts.is_empty() => (Occasion::Prompt, std::mem::take(&mut prompts)),
                Some(correction) => (Occasion::Correction, vec![correction]),
                None => (Occasion::Results, Vec::new()),
            };
            match occasion {
                Occasion::Prompt => self.enter(opening).await?,
                _ => opening.iter().try_for_each(|correction| self.record(correction))?,
            }
            self.reach(Milestone::TurnStart(turns)).await;
            self.enter(self.control.take_steering()).await?;
            self.abort.run_until_cancelled(self.control.keep_pace()).await;
            let reply = self.ask(&mut asking, occasion).await?;
            self.record(&Message::Assistant(reply.clone()))?;

            // Servers get the stop reason wrong both ways, so the calls themselves decide.
            let ending = match reply.stop_reason {
                _ if reply.tool_calls().next().is_some() => self.run_batch(&reply).await?,
                StopReason::Paused => None,
                StopReason::Length => Some(Outcome::CutShort(reply.text())),
                StopReason::Stop | StopReason::ToolUse => Some(Outcome::Answered(reply.text())),
            };
            (self.observer)(Event::TurnEnd);
            self.reach(Milestone::TurnEnd(turns, &reply)).await;

            if self.abort.is_cancelled() {
                return Err(RunError::Aborted);
            }
            let reached = self.settings.max_turns.as_ref().filter(|max| turns >= max.value.get());
            let ending = setbacks.review(&reply, ending, self.settings.output_schema.as_ref())?;
            if let Some(outcome) = ending.as_ref().filter(|_| self.control.is_empty()) {
                self.reach(Milestone::Settling(outcome)).await;
            }
            match ending {
                Some(outcome) if self.control.is_empty() => return Ok(outcome),
                _ if let Some(limit) = reached => return Ok(self.out_of_turns(limit)),
                Some(_) => prompts = self.control.take_follow_ups(),
                None => {}
            }
        }
    }

    async fn enter(&mut self, prompts: Vec<Message>) -> Result<(), RunError> {
        for prompt in &prompts {
            self.record(prompt)?;
            self.reach(Milestone::Prompt(prompt)).await;
        }
        Ok(())
    }

    async fn reach(&mut self, milestone: Milestone<'_>) {
        self.abort.run_until_cancelled(self.history.reach(milestone)).await;
    }

    async fn settle(&mut self, result: Result<&Outcome, &RunError>) {
        let overdue = async {
            self.abort.cancelled().await;
            tokio::time::sleep(PARTING_TIME).await;
        };
        tokio::select! {
            biased;
            () = self.history.reach(Milestone::Settled(result)) => {}
            () = overdue => {}
        }
    }

    fn out_of_turns(&self, limit: &Limit<NonZero<u32>>) -> Outcome {
        if limit.agent_file.is_some() {
            let warning = format!("the limit on turns is {}", limit.name("max_turns"));
            (self.observer)(Event::Warning(&warning));
        }
        Outcome::OutOfTurns(limit.value.get())
    }

    fn record(&mut self, message: &Message) -> Result<(), RunError> {
        self.history.append(message).map_err(RunError::Session)?;
        (self.observer)(Event::MessageEnd(message));
        Ok(())
    }
}
