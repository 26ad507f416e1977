//! `model`: asking the conversation's model, and running sub-agents.

mod report;
mod tools;

use std::num::NonZero;
use std::sync::Arc;

use mortise_policy::Capability;
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;
use wasmtime::component::Resource;

use self::report::Report;
pub use self::tools::{AgentTools, SubAgent};
use crate::bindings::model;
use crate::guest::Guest;

/// For one instance. Its clock stops while it waits, so nothing else would end a loop.
const MAX_USES: usize = 256;
const MAX_AT_ONCE: usize = 8;
/// Twice the largest context window.
const MAX_PROMPT_BYTES: usize = 8 << 20;

/// What the model is to do.
pub enum Task {
    /// One request, with nothing in it but these.
    Question {
        prompt: String,
        instructions: String,
    },
    Agent {
        prompt: String,
        options: AgentOptions,
    },
}

/// Unknown keys are refused, since a misspelt `tools` would otherwise give it all of them.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentOptions {
    pub tools: Option<Vec<String>>,
    pub can_write: bool,
    pub role: Option<String>,
    pub instructions: Option<String>,
    pub max_turns: Option<NonZero<u32>>,
}

/// What an instance has had of the model.
pub(crate) struct Uses {
    count: usize,
    places: Arc<Semaphore>,
}

impl Default for Uses {
    fn default() -> Self {
        Self { count: 0, places: Semaphore::new(MAX_AT_ONCE).into() }
    }
}

/// Dropping it stops the run.
pub struct Agent {
    answer: JoinHandle<Result<String, String>>,
    _stop: DropGuard,
}

impl Task {
    fn check(&self) -> Result<(), String> {
        let (prompt, instructions) = match self {
            Self::Question { prompt, instructions } => (prompt, &**instructions),
            Self::Agent { prompt, options } => {
                (prompt, options.instructions.as_deref().unwrap_or(""))
            }
        };
        if prompt.trim().is_empty() {
            return Err("the prompt is empty".into());
        }
        if prompt.len() + instructions.len() > MAX_PROMPT_BYTES {
            return Err(format!("the prompt is over {} MiB; send less", MAX_PROMPT_BYTES >> 20));
        }
        Ok(())
    }
}

impl Guest {
    async fn start_task(&mut self, task: Task) -> Result<Agent, String> {
        let gate = &self.gate;
        let conversation = gate.conversation(&Capability::Model).await?;
        task.check()?;
        self.model_uses.count += 1;
        if self.model_uses.count > MAX_USES {
            return Err(format!("a call can use the model {MAX_USES} times at most"));
        }
        let tools = match &task {
            Task::Question { .. } => AgentTools::none(gate),
            Task::Agent { options, .. } => AgentTools::choose(gate, options).await?,
        };
        let places = Arc::clone(&self.model_uses.places);
        let stop = gate.clock.child_stop();
        let guard = stop.clone().drop_guard();
        let report = Report::start(gate, self.model_uses.count, &task);
        let answer = gate.nested.running.spawn(async move {
            let _place =
                stop.run_until_cancelled(places.acquire()).await.ok_or("it was stopped")?;
            let answer =
                conversation.run(task, tools, stop.clone()).await.map_err(|it| format!("{it:#}"));
            report.iter().filter(|_| !stop.is_cancelled()).for_each(|report| report.end(&answer));
            answer
        });
        Ok(Agent { answer, _stop: guard })
    }

    async fn wait_for(&mut self, mut agent: Agent) -> Result<String, String> {
        let answer = self.gate.clock.paused(&mut agent.answer).await;
        self.files.forget_lookups();
        answer.map_err(|error| error.to_string())?
    }
}

impl model::Host for Guest {
    async fn ask(&mut self, prompt: String, instructions: String) -> Result<String, String> {
        let agent = self.start_task(Task::Question { prompt, instructions }).await?;
        self.wait_for(agent).await
    }
}

impl model::HostAgent for Guest {
    async fn start(&mut self, prompt: String, options: String) -> Result<Resource<Agent>, String> {
        let options = match options.trim() {
            "" => AgentOptions::default(),
            json => serde_json::from_str(json)
                .map_err(|error| format!("a sub-agent's options are not valid: {error:.300}"))?,
        };
        let agent = self.start_task(Task::Agent { prompt, options }).await?;
        self.table.push(agent).map_err(|_| "too many files and calls are open".into())
    }

    async fn finish(&mut self, agent: Resource<Agent>) -> wasmtime::Result<Result<String, String>> {
        let agent = self.table.delete(agent)?;
        Ok(self.wait_for(agent).await)
    }

    fn drop(&mut self, agent: Resource<Agent>) -> wasmtime::Result<()> {
        self.table.delete(agent)?;
        self.files.forget_lookups();
        Ok(())
    }
}
