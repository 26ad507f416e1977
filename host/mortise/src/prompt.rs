//! Gathers the prompt's layers: from an agent file, the user's home, the workspace and this run.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use mortise_agent::OutputSchema;
use mortise_core::{
    Content, Dollars, Event, Message, Observer, ThinkingLevel, ToolCall, ToolResult, Toolbox,
};
use mortise_git::Repository;
use mortise_plugins::Dispatcher;
use mortise_policy::{Capability, Refusal};
use mortise_session::prompt::{
    Accept, Files, Layers, Library, MAX_TEXT_BYTES, Skill, Warned, Withheld, read_text,
};
use mortise_session::{Briefing, Section};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::roles::Roles;
use crate::{Home, config, plugin_texts, skills};

const FORMAT: u32 = 1;

const DEFAULT_AGENT: &str = include_str!("default_agent.toml");

const PLANNING: &str = "Only plan for now: tools can read, and can change nothing but /tmp. Find out \
                        what you need, then answer with a short plan for the user to agree to.";

/// It holds text and limits, can narrow the tools, and can choose among the user's models. It can
/// grant, load and redirect nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AgentFile {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub(crate) description: String,
    #[serde(default)]
    pub(crate) instructions: String,
    /// What `--context` starts from.
    #[serde(default)]
    pub(crate) context: BTreeMap<String, String>,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) model: Option<String>,
    pub(crate) thinking: Option<ThinkingLevel>,
    pub(crate) max_turns: Option<NonZero<u32>>,
    pub(crate) max_cost: Option<Dollars>,
}

impl AgentFile {
    /// With no path, the default agent.
    pub(crate) async fn load(path: Option<PathBuf>) -> Result<Self> {
        let Some(path) = path else { return Ok(toml::from_str(DEFAULT_AGENT)?) };
        spawn_blocking(move || Self::read(&path)).await?
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MAX_TEXT_BYTES, Accept::Any);
        let file = text.and_then(|text| config::parse_versioned(&text, FORMAT));
        file.with_context(|| format!("cannot use the agent file {}", path.display()))
    }
}

pub(crate) struct Prompt {
    pub(crate) library: Library,
    pub(crate) skills: Vec<Skill>,
    pub(crate) layers: Layers,
    pub(crate) roles: Roles,
    /// The lists of skills and of roles, if there are any and a tool can use them.
    offers: Vec<Section>,
    warned: Mutex<Warned>,
    context: BTreeMap<String, String>,
}

impl Prompt {
    pub(crate) fn gather(
        home: &Home,
        toolbox: &Arc<Dispatcher>,
        agent: AgentFile,
        context: Vec<(String, String)>,
        observer: &Observer,
    ) -> Self {
        let library = library(home, toolbox, observer);
        let skills = library.skills();
        let can_read = toolbox.specs().iter().any(|tool| tool.name == "read");
        let offer = Section { name: "the list of skills".into(), text: Skill::offer(&skills) };
        let skill_offer = Some(offer).filter(|offer| can_read && !offer.text.is_empty());
        let roles = Roles::gather(home, toolbox);
        let can_delegate =
            toolbox.catalog().offered().any(|it| it.needs.contains(&Capability::Model));
        let role_offer =
            can_delegate.then(|| roles.offer(|it| observer(Event::Warning(it)))).flatten();
        let role_offer = role_offer.map(|text| Section { name: "the list of roles".into(), text });
        let prompt = Self {
            library,
            skills,
            layers: Layers { description: agent.description, instructions: agent.instructions },
            roles,
            offers: skill_offer.into_iter().chain(role_offer).collect(),
            warned: Mutex::default(),
            context: agent.context.into_iter().chain(context).collect(),
        };
        // The user hears of a file that cannot be used before typing a prompt.
        prompt.instructions();
        prompt
    }

    /// How things stand now. It has the date and not the time, so that there is seldom news.
    pub(crate) fn briefing(&self, is_planning: bool) -> Briefing {
        let date = ZonedDateTime::now().strftime("%A %F").to_string();
        let mut instructions = self.instructions();
        let name = "the instruction to only plan";
        instructions
            .extend(is_planning.then(|| Section { name: name.into(), text: PLANNING.into() }));
        Briefing { date, instructions }
    }

    fn instructions(&self) -> Vec<Section> {
        let mut warned = self.warned.lock();
        self.library.instructions(&mut warned).into_iter().chain(self.offers.clone()).collect()
    }

    pub(crate) fn nested_instructions(
        &self,
        call: &ToolCall,
        result: &ToolResult,
        context: &[Message],
    ) -> Vec<Content> {
        let mut warned = self.warned.lock();
        self.library.nested_instructions(call, result, context, &mut warned)
    }

    /// The system prompt for one prompt of the user's.
    pub(crate) async fn system(
        &self,
        briefing: &Briefing,
        toolbox: &Dispatcher,
        schema: Option<&OutputSchema>,
    ) -> String {
        let mut context = self.surroundings(toolbox);
        context.extend(toolbox.context().await);
        context.extend(schema.map(OutputSchema::instruction));
        self.layers.render(briefing, &context)
    }

    /// The runtime context that a sub-agent has too.
    pub(crate) fn surroundings(&self, toolbox: &Dispatcher) -> Vec<String> {
        let run = toolbox.resources();
        let mut context = vec![format!("Working directory: {}", run.workspace.display())];
        let databases = run.databases.iter();
        context.extend(
            databases.map(|(name, database)| format!("Database: {name} ({})", database.dialect())),
        );
        context.extend(self.context.iter().map(|(key, value)| format!("{key}: {value}")));
        context
    }
}

fn library(home: &Home, toolbox: &Arc<Dispatcher>, observer: &Observer) -> Library {
    let workspace = &toolbox.resources().workspace;
    let root =
        Repository::of_workspace(workspace, &home.user).map_or(workspace.as_path(), |it| it.root);
    let upwards = workspace.ancestors().take_while(|path| path.starts_with(root));
    let own = home.config().with_file_name("");
    let templates = own.join("prompts");

    let mut skill_directories = vec![workspace.join(".mortise/skills")];
    skill_directories
        .extend(upwards.flat_map(|it| skills::SHARED_DIRECTORIES.map(|name| it.join(name))));
    skill_directories.extend(skills::user_directories(home));
    let mut template_directories = vec![templates.clone(), workspace.join(".mortise/prompts")];
    for directory in plugin_texts::directories(home, &toolbox.catalog()) {
        skill_directories.push(directory.join("skills"));
        template_directories.push(directory.join("prompts"));
    }

    let own_directory = own.clone();
    let policy = Arc::clone(toolbox);
    let access = move |path: &Path| {
        // The user's own prompt text is in Mortise's home, which is hidden from tools.
        let is_own = path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"))
            && path.parent().is_some_and(|directory| directory == own || directory == templates);
        if is_own {
            return Ok(path.to_owned());
        }
        policy.readable(path).map_err(|refusal| Withheld {
            reason: format!("tools may not read it, or what it links to: {refusal}"),
            is_only_ungranted: refusal == Refusal::NotGranted,
        })
    };
    let sandbox = Arc::clone(toolbox);
    let files = Files {
        workspace: workspace.clone(),
        access: Box::new(access),
        filter: Box::new(move |name, input, max_bytes| sandbox.filter(name, input, max_bytes)),
        observer: observer.clone(),
    };
    Library {
        files,
        own_directory,
        home: home.user.clone(),
        root: root.to_owned(),
        skill_directories,
        template_directories,
    }
}
