//! The command line.

mod agent;
mod tools;

use clap::{Parser, Subcommand, ValueEnum};

use self::agent::AgentArgs;
use self::tools::ToolArgs;
use crate::commands::{PluginCommand, SecretCommand, SessionCommand};

const EXAMPLES: &str = "\
Examples:
  mortise demo
  mortise -p 'Which SKU sold best last month?' --db sales=shop.sqlite
  mortise -c -p 'And the month before?' --db sales=shop.sqlite --model openai/gpt-6.2-sol
  git diff | mortise -p 'Review this against' @STYLE.md
  mortise call current_time '{\"timezone\": \"Asia/Tokyo\"}'
  mortise call weather '{\"city\": \"Oslo\"}' --plugins ./plugins --allow net:api.met.no

Capabilities:
  read:PATH  write:PATH  net:HOST[:PORT]  sql:NAME  secret:NAME@HOST  env:NAME  state";

/// An agent whose every tool is a sandboxed WebAssembly component
#[derive(Parser)]
#[command(name = "mortise", version, after_help = EXAMPLES, arg_required_else_help = true)]
pub struct Args {
    /// What to ask; @FILE attaches a file or an image
    pub prompt: Vec<String>,

    /// Run the prompt and print the final answer
    #[arg(short, long)]
    pub print: bool,

    /// Print the final answer, or every event as a line of JSON; implies --print
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,

    #[command(flatten)]
    pub agent: AgentArgs,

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
    /// Look at this directory's sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Show the models whose context window or price is known
    Models,
    /// Ask a sample shop which SKU sold best last month; needs no key
    Demo,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    Text,
    Json,
}
