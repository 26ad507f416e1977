//! `conversation` and `steer`: reading the conversation, and changing its course.

use std::sync::{Arc, Weak};

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::SessionState;
use mortise_policy::Capability;
use tokio_util::sync::CancellationToken;

use crate::bindings::{conversation, steering};
use crate::gate::Gate;
use crate::guest::Guest;
use crate::{AgentTools, Queue, Task};

const NONE_HERE: &str =
    "there is no conversation here, only a call: run it from a prompt or a command";

/// The conversation that plugins run in. The gate has agreed to whatever is asked of it.
#[async_trait]
pub trait Conversation: Send + Sync {
    /// In the form that the contract gives. This may block.
    fn read(&self, part: Part) -> Result<String>;

    fn steer(&self, plugin: &str, steering: Steering) -> Result<()>;

    fn state(&self) -> &SessionState;

    /// Runs the model in a context of its own, and gives its answer.
    async fn run(&self, task: Task, tools: AgentTools, stop: CancellationToken) -> Result<String>;
}

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Description,
    Messages { last: Option<u32> },
    SystemPrompt,
    Tools,
    Commands,
}

#[derive(Debug)]
pub enum Steering {
    Send(String, Queue),
    ChooseTools(Option<Vec<String>>),
    RunCommand(String),
    Draft(String),
}

impl Gate {
    /// The conversation, if the call holds `wanted` or the user now grants it.
    pub(crate) async fn conversation(
        &self,
        wanted: &Capability,
    ) -> Result<Arc<dyn Conversation>, String> {
        self.require(wanted).await.map_err(|denial| denial.to_string())?;
        self.run.conversation.get().and_then(Weak::upgrade).ok_or_else(|| NONE_HERE.into())
    }
}

impl Guest {
    async fn read_conversation(&mut self, part: Part) -> Result<String, String> {
        let conversation = self.gate.conversation(&Capability::Conversation).await?;
        conversation.read(part).map_err(|error| format!("{error:#}"))
    }

    async fn steer(&mut self, steering: Steering) -> Result<(), String> {
        let conversation = self.gate.conversation(&Capability::Steer).await?;
        conversation.steer(&self.gate.asker.plugin.name, steering).map_err(|it| format!("{it:#}"))
    }
}

impl conversation::Host for Guest {
    async fn describe(&mut self) -> Result<String, String> {
        self.read_conversation(Part::Description).await
    }

    async fn messages(&mut self, last: Option<u32>) -> Result<String, String> {
        self.read_conversation(Part::Messages { last }).await
    }

    async fn system_prompt(&mut self) -> Result<String, String> {
        self.read_conversation(Part::SystemPrompt).await
    }

    async fn tools(&mut self) -> Result<String, String> {
        self.read_conversation(Part::Tools).await
    }

    async fn commands(&mut self) -> Result<String, String> {
        self.read_conversation(Part::Commands).await
    }
}

impl steering::Host for Guest {
    async fn send(&mut self, text: String, queue: Queue) -> Result<(), String> {
        self.steer(Steering::Send(text, queue)).await
    }

    async fn choose_tools(&mut self, names: Option<Vec<String>>) -> Result<(), String> {
        self.steer(Steering::ChooseTools(names)).await
    }

    async fn run_command(&mut self, line: String) -> Result<(), String> {
        self.steer(Steering::RunCommand(line)).await
    }

    async fn draft(&mut self, text: String) -> Result<(), String> {
        self.steer(Steering::Draft(text)).await
    }
}
