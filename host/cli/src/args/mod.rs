//! The command line.

mod tools;

use clap::{Parser, Subcommand};
use mortise::ModelOptions;

use self::tools::ToolArgs;
use crate::commands::{PluginCommand, SecretCommand};

const EXAMPLES: &str = "\
Examples:
  mortise demo
  mortise -p 'Which SKU sold best last month?' --db sales=shop.sqlite --model openai/gpt-5
  mortise call current_time '{\"timezone\": \"Asia/Tokyo\"}'
  mortise call weather '{\"city\": \"Oslo\"}' --plugins ./plugins --allow net:api.met.no

Capabilities:
  read:PATH  write:PATH  net:HOST[:PORT]  sql:NAME  secret:NAME@HOST  env:NAME  state";

/// An agent whose every tool is a sandboxed WebAssembly component
#[derive(Parser)]
#[command(name = "mortise", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// What to ask
    pub prompt: Option<String>,

    /// Run the prompt and print the final answer
    #[arg(short, long)]
    pub print: bool,

    #[command(flatten)]
    pub model: ModelArgs,

    #[command(flatten)]
    pub tools: ToolArgs,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one tool, with no model
    Call {
        /// The tool's name
        tool: String,
        /// Its arguments as a JSON object, or - to read them from standard input
        #[arg(value_name = "JSON", default_value = "{}")]
        arguments: String,
        /// Print the whole result as JSON, with its details and receipt
        #[arg(long)]
        json: bool,
    },
    /// Work with plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Keep the secrets that the host sends on a plugin's behalf
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Ask a sample shop which SKU sold best last month; needs no key
    Demo,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArgs {
    /// openai/ID, an ID on the server at --base-url, or script:FILE
    #[arg(long, global = true, env = "MORTISE_MODEL")]
    model: Option<String>,

    /// A server that speaks OpenAI chat completions; its key goes in MORTISE_API_KEY
    #[arg(
        long,
        global = true,
        env = "MORTISE_BASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    base_url: Option<String>,
}

impl From<ModelArgs> for ModelOptions {
    fn from(ModelArgs { model, base_url }: ModelArgs) -> Self {
        Self { model, base_url, api_key: std::env::var("MORTISE_API_KEY").ok() }
    }
}
