//! Puts a conversation together.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use mortise_agent::{Control, OutputSchema, Settings, Spending, Switches};
use mortise_core::{Dollars, Event, Limit, Model, Observer, ThinkingLevel, ToolChoice};
use mortise_session::Session;
use mortise_session::prompt::{Accept, MAX_TEXT_BYTES, read_text};
use parking_lot::Mutex;

use super::{Arrival, Conversation, Current, Handle, Link, State, Unheard};
use crate::model::of_session;
use crate::prompt::{AgentFile, Prompt};
use crate::{
    Config, Home, ModelOptions, Models, Mortise, Options, SessionChoice, Sessions, Source,
    UsageError,
};

/// What a front end can set for a conversation, on top of the config file.
///
/// The default is a new, saved session in the current directory, with the configured model, the
/// coding agent, and no limit on turns or cost. Nobody is asked for a grant.
///
/// ```
/// use mortise::{Options, SessionChoice, Setup};
///
/// let setup = Setup {
///     tools: Options { tools: Some(vec!["read".into(), "grep".into()]), ..Options::default() },
///     session: SessionChoice::Latest,
///     max_turns: std::num::NonZero::new(20),
///     ..Setup::default()
/// };
/// ```
#[derive(Clone, Default)]
pub struct Setup {
    pub tools: Options,
    pub model: ModelOptions,
    /// For when the user has no model. Without one, that is an error.
    pub fallback_model: Option<Arc<dyn Model>>,
    /// By default the session's, the agent file's or the config's, in that order.
    pub thinking: Option<ThinkingLevel>,
    /// By default the model decides whether to call a tool.
    pub tool_choice: ToolChoice,
    /// For each prompt, with its steering and follow-ups.
    pub max_turns: Option<NonZero<u32>>,
    /// For all the conversation's requests from now on.
    pub max_cost: Option<Dollars>,
    /// A file with the JSON Schema that the answer to each prompt must fit.
    pub output_schema: Option<PathBuf>,
    /// Tools can change nothing, and the model is asked for a plan.
    pub plan: bool,
    pub session: SessionChoice,
    /// The entry to go on from, if not the session's last.
    pub from: Option<String>,
    /// An agent file, in place of the coding agent.
    pub agent: Option<PathBuf>,
    /// Runtime context, as keys and values.
    pub context: Vec<(String, String)>,
}

impl Conversation {
    /// `observer` gets every event, starting with warnings about plugins, prompt files and the
    /// session. `on_compile` is told before each plugin that is not yet in the cache.
    ///
    /// # Errors
    ///
    /// A [`UsageError`] if `setup` names a tool, session or schema that cannot be used, or sets a cost
    /// cap that cannot be kept. It also fails with no model, a bad agent file, a session that cannot
    /// be opened, or a guard that is broken or not granted.
    pub async fn open(
        home: &Home,
        config: &Config,
        setup: Setup,
        observer: Observer,
        on_compile: &(dyn Fn(&Source) + Sync),
    ) -> Result<Self> {
        let Setup { mut tools, tool_choice, .. } = setup;
        let mut agent = AgentFile::load(setup.agent.clone()).await?;
        tools.tools = tools.tools.or(agent.tools.take());
        let max_turns = Limit::choose(setup.max_turns, agent.max_turns, setup.agent.as_deref());
        let spending =
            Spending::new(Limit::choose(setup.max_cost, agent.max_cost, setup.agent.as_deref()));
        let output_schema = load_schema(setup.output_schema).await?;

        let sessions = Sessions::of(home, tools.workspace.as_deref())?;
        let mut session = sessions.open(&setup.session, setup.from.as_deref())?;
        session.compaction = config.compaction;
        // The agent's own switch decides, since that can change during a run.
        session.compaction.auto = true;
        let scratch = session.header().scratch.clone();
        if let Some(path) = session.path() {
            tools.read_only.push(path.to_owned());
            tools.scratch.get_or_insert_with(|| sessions.scratch(&scratch));
        }

        let models = Models::for_agent(config, setup.model, agent.model.take())?;
        let model = first_model(&models, &mut session, &spending, setup.fallback_model).await?;
        model.learn_window(&[]).await;
        let thinking =
            setup.thinking.or(session.choices().thinking).or(agent.thinking).or(config.thinking);

        tools.observer = Some(observer.clone());
        let unstarted = tools.starts_no_servers.then(|| tools.clone());
        let mortise = Mortise::open(home, config, tools, on_compile).await?;
        mortise.warnings().iter().for_each(|warning| observer(Event::Warning(warning)));
        check(&tool_choice, &mortise)?;
        mortise.toolbox.resources().permissions.set_planning(setup.plan);
        let prompt = Prompt::gather(home, &mortise.toolbox, agent, setup.context, &observer);

        let handle = Handle {
            control: Control::new(observer.clone()),
            prompt: Arc::new(prompt),
            tools: Arc::clone(&mortise.toolbox),
            models: Arc::new(models),
            state: Arc::new(Mutex::new(State::of(&session, &*model, thinking))),
            window: Arc::new(Mutex::new(session.window())),
        };
        handle.set_switches(Switches { compacts: config.compaction.auto, ..Switches::default() });
        let settings = Settings {
            tool_choice,
            thinking,
            max_turns,
            spending,
            retries: config.requests.retries(),
            output_schema,
        };
        let link =
            Link::new(handle.clone(), observer.clone(), Current::of(&model, &settings, &session));
        let mut conversation = Self {
            mortise,
            sessions,
            model,
            session,
            scratch,
            settings,
            handle,
            link,
            unheard: Unheard::default(),
            observer,
            unstarted,
        };
        conversation.arrive(Arrival::Start);
        Ok(conversation)
    }
}

async fn first_model(
    models: &Models,
    session: &mut Session,
    spending: &Spending,
    fallback: Option<Arc<dyn Model>>,
) -> Result<Arc<dyn Model>> {
    let own = session.model();
    let model = models.first(own.as_ref()).await?.or(fallback);
    let is_sessions = own.is_some() && !models.is_explicit();
    let tried = session.choices().model.as_ref().filter(|&it| Some(it) != own.as_ref());
    if let Some(tried) = tried.filter(|_| !models.is_explicit()) {
        let warning = models.pass_over(tried, model.as_deref().map(Model::info))?;
        session.warnings.extend(warning);
    }
    let model = model.ok_or_else(|| models.advice())?;
    check_price(spending, &*model).map_err(|it| if is_sessions { of_session(it) } else { it })?;
    Ok(model)
}

/// A cap that could not be kept is refused.
pub(super) fn check_price(spending: &Spending, model: &dyn Model) -> Result<(), UsageError> {
    let Some(cap) = spending.cap().filter(|_| !model.knows_cost()) else { return Ok(()) };
    Err(UsageError(format!(
        "{} cannot be kept, since the price of `{}` is not known. Describe its provider in \
         config.toml, with the model's `price`, or with `reports_cost = true` if replies have a cost",
        cap.name("max_cost"),
        model.info()
    )))
}

async fn load_schema(path: Option<PathBuf>) -> Result<Option<OutputSchema>> {
    let Some(path) = path else { return Ok(None) };
    let load = move || {
        let schema = read_text(&path, MAX_TEXT_BYTES, Accept::Any).and_then(|text| {
            let json =
                serde_json::from_str(&text).map_err(|error| anyhow!("it is not JSON: {error}"))?;
            OutputSchema::new(json).map_err(|error| anyhow!("it is not a JSON Schema: {error}"))
        });
        schema.map_err(|error| {
            UsageError(format!("cannot use the output schema {}: {error:#}", path.display()))
        })
    };
    Ok(Some(tokio::task::spawn_blocking(load).await??))
}

fn check(choice: &ToolChoice, mortise: &Mortise) -> Result<(), UsageError> {
    let refuse = |reason: &str| UsageError(format!("--tool-choice: {reason}"));
    match choice {
        ToolChoice::Tool(name) => {
            mortise.catalog().find(name).map(drop).map_err(|reason| refuse(&reason))
        }
        ToolChoice::Required if mortise.tools().specs().is_empty() => {
            Err(refuse("no tool is on offer"))
        }
        _ => Ok(()),
    }
}
