//! Runs the model for a plugin: one question, or a sub-agent with a context of its own.

use std::num::NonZero;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, bail, ensure};
use mortise_agent::{Agent, Control, Settings};
use mortise_core::{Event, Limit, Message, Observer, Outcome, ToolChoice};
use mortise_sandbox::{AgentOptions, AgentTools, Task};
use mortise_session::prompt::Layers;
use mortise_session::{Header, Session};
use tokio_util::sync::CancellationToken;

use super::history::LiveHistory;
use super::link::{Current, Link};
use super::open::check_price;
use crate::prompt::AgentFile;
use crate::roles::Role;

const DEFAULT_TURNS: NonZero<u32> = NonZero::new(50).unwrap();
const MAX_TURNS: u32 = 500;

const ASSIGNMENT: &str = "You are working on one task for another agent, which sees nothing but your \
                          last message. Make that complete, and no longer than it needs to be.";
const READ_ONLY: &str = "Your tools can read, and can change nothing but /tmp.";

/// A run that is ready to start.
struct Run {
    with: Current,
    tools: AgentTools,
    system: String,
    prompt: String,
}

impl Link {
    pub(super) async fn run_sub_agent(
        &self,
        task: Task,
        tools: AgentTools,
        stop: CancellationToken,
    ) -> Result<String> {
        let mut with = self.current.lock().clone();
        with.settings =
            Settings { tool_choice: ToolChoice::Auto, output_schema: None, ..with.settings };
        let run = match task {
            Task::Question { prompt, instructions } => {
                with.settings.max_turns = Limit::choose(Some(NonZero::<u32>::MIN), None, None);
                Run { with, tools, system: instructions, prompt }
            }
            Task::Agent { prompt, options } => self.prepare(with, tools, prompt, options).await?,
        };
        match self.run_to_end(run, stop).await? {
            Outcome::Answered(text) | Outcome::Terminated(text) => Ok(text),
            Outcome::CutShort(text) => bail!("the model reached its output limit, after: {text}"),
            Outcome::OutOfTurns(turns) => {
                bail!("the model was not done at its limit of {turns} turn(s)")
            }
            Outcome::Aborted => bail!("it was stopped"),
        }
    }

    async fn prepare(
        &self,
        mut with: Current,
        mut tools: AgentTools,
        prompt: String,
        options: AgentOptions,
    ) -> Result<Run> {
        let own = &self.handle.prompt;
        let mut layers = own.layers.clone();
        let mut context = own.surroundings(&self.handle.tools);
        let mut turns = options.max_turns;
        if let Some(name) = &options.role {
            let role = own.roles.find(name)?;
            let file = AgentFile::load(Some(role.path.clone())).await?;
            self.take_role(&mut with, &role, &file)
                .with_context(|| format!("cannot use the role `{name}`"))?;
            if let Some(names) = &file.tools {
                tools = tools.only(names);
            }
            turns = turns.into_iter().chain(file.max_turns).min();
            context.extend(file.context.iter().map(|(key, value)| format!("{key}: {value}")));
            layers = Layers { description: file.description, instructions: file.instructions };
        }
        let turns = turns.unwrap_or(DEFAULT_TURNS);
        ensure!(turns.get() <= MAX_TURNS, "a sub-agent has {MAX_TURNS} turns at most");
        with.settings.max_turns = Limit::choose(Some(turns), None, None);

        context.push(ASSIGNMENT.into());
        context.extend(tools.is_read_only().then(|| READ_ONLY.into()));
        context.extend(options.instructions);
        Ok(Run { system: layers.render(&own.briefing(false), &context), with, tools, prompt })
    }

    fn take_role(&self, with: &mut Current, role: &Role, file: &AgentFile) -> Result<()> {
        if let Some(name) = &file.model {
            // Whoever wrote the workspace must not choose where the user's files are sent.
            ensure!(
                role.is_users,
                "it is the workspace's, and only the user's own roles can name a model"
            );
            ensure!(!name.starts_with("script:"), "an agent file cannot name a script");
            with.model = self.handle.models.connect(name)?;
        }
        let settings = &mut with.settings;
        settings.thinking = file.thinking.or(settings.thinking);
        settings.spending =
            settings.spending.part(Limit::choose(None, file.max_cost, Some(&role.path)));
        Ok(check_price(&settings.spending, &*with.model)?)
    }

    async fn run_to_end(&self, run: Run, abort: CancellationToken) -> Result<Outcome> {
        let Run { with: Current { model, settings, compaction }, tools, system, prompt } = run;
        let mut session = Session::new(Header::new(&self.handle.tools.resources().workspace), None);
        session.compaction = compaction;
        // Its words are for its caller. Its calls are reported by the dispatcher, as nested ones.
        let (counter, usages) = mpsc::channel();
        let conversation = Arc::clone(&self.observer);
        let observer: Observer = Arc::new(move |event| {
            if let Event::Usage(usage) = event {
                _ = counter.send(*usage);
            }
            if let Event::Usage(_) | Event::Warning(_) = event {
                conversation(event);
            }
        });
        let control = Control::new(Arc::clone(&observer));
        control.set_switches(self.handle.switches());
        let agent = Agent {
            model: &*model,
            tools: &tools,
            history: &mut LiveHistory::of_sub_agent(&mut session, self, &*model),
            system: &system,
            settings: &settings,
            control: &control,
            observer: &observer,
            abort,
        };
        let outcome = agent.run(Message::user(prompt)).await;
        usages.try_iter().for_each(|usage| *self.unsaved_usage.lock() += usage);
        Ok(outcome?)
    }
}
