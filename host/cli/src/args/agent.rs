//! The flags that choose the model, the session and the prompt's layers.

use std::num::NonZero;
use std::path::PathBuf;

use mortise::{Api, Dollars, ModelOptions, SessionChoice, Setup, ThinkingLevel, ToolChoice};

#[derive(clap::Args)]
pub struct AgentArgs {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
struct ModelArgs {
    /// PROVIDER/ID, an ID on the server at --base-url, or script:FILE
    #[arg(long, global = true, env = "MORTISE_MODEL")]
    model: Option<String>,

    /// The provider of --model, or alone for its default model
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "base_url")]
    provider: Option<String>,

    /// Any compatible server; its key goes in MORTISE_API_KEY
    #[arg(
        long,
        global = true,
        env = "MORTISE_BASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    base_url: Option<String>,

    /// What the server speaks: chat (the default with --base-url), responses, messages or gemini
    #[arg(long, global = true)]
    api: Option<Api>,

    /// The model's context window, if it is not known and its server does not say
    #[arg(long, global = true, value_name = "TOKENS")]
    context_window: Option<NonZero<u64>>,

    /// How hard to think: off, minimal, low, medium, high, xhigh or max
    #[arg(long, global = true, value_name = "LEVEL")]
    thinking: Option<ThinkingLevel>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Agent")]
struct RunArgs {
    /// A file that says who the agent is and what its rules are
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,

    /// A fact for this run alone
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    context: Vec<(String, String)>,

    /// auto, none, or for the first request of each prompt: required, or a tool's name
    #[arg(long, global = true, value_name = "CHOICE")]
    tool_choice: Option<ToolChoice>,

    /// Stop a prompt after this many replies from the model
    #[arg(long, global = true, value_name = "N")]
    max_turns: Option<NonZero<u32>>,

    /// Send no more requests once they have cost this many US dollars
    #[arg(long, global = true, value_name = "USD")]
    max_cost: Option<Dollars>,

    /// Make the final answer JSON that is valid under this JSON Schema, or fail
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,

    /// Change nothing until you have agreed to a plan; with -p, only print the plan
    #[arg(long)]
    plan: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Session")]
struct SessionArgs {
    /// Continue this directory's latest session
    #[arg(short = 'c', long = "continue", groups = ["which", "earlier"])]
    latest: bool,

    /// Continue this session, or start it in this file
    #[arg(long, value_name = "FILE|ID", groups = ["which", "earlier"])]
    session: Option<PathBuf>,

    /// Continue in a copy of this session
    #[arg(long, value_name = "FILE|ID", groups = ["which", "earlier"])]
    fork: Option<PathBuf>,

    /// Branch off after this message; `mortise session tree` shows the ids
    #[arg(long, value_name = "ID", requires = "earlier")]
    from: Option<String>,

    /// Save nothing
    #[arg(long, group = "which")]
    no_session: bool,
}

impl From<AgentArgs> for Setup {
    fn from(AgentArgs { model, run, session }: AgentArgs) -> Self {
        let ModelArgs { model, provider, base_url, api, context_window, thinking } = model;
        let model = match (provider, model) {
            (Some(provider), Some(id)) if !id.starts_with(&format!("{provider}/")) => {
                Some(format!("{provider}/{id}"))
            }
            (provider, model) => model.or(provider),
        };
        let api_key = std::env::var("MORTISE_API_KEY").ok();
        let choice = [
            session.latest.then_some(SessionChoice::Latest),
            session.session.map(SessionChoice::File),
            session.fork.map(SessionChoice::Fork),
            session.no_session.then_some(SessionChoice::Unsaved),
        ];
        Self {
            model: ModelOptions { model, base_url, api_key, api, context_window },
            thinking,
            tool_choice: run.tool_choice.unwrap_or_default(),
            max_turns: run.max_turns,
            max_cost: run.max_cost,
            output_schema: run.output_schema,
            plan: run.plan,
            session: choice.into_iter().flatten().next().unwrap_or_default(),
            from: session.from,
            agent: run.agent,
            context: run.context,
            ..Self::default()
        }
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    let (key, value) = pair.ok_or("write KEY=VALUE, such as currency=EUR")?;
    Ok((key.trim().into(), value.into()))
}
