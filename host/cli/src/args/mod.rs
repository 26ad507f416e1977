//! The command line.

mod agent;
mod tools;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use self::agent::AgentArgs;
use self::tools::ToolArgs;
use crate::commands::{McpArgs, PluginCommand, RestoreArgs, SecretCommand, SessionCommand};

const EXAMPLES: &str = "\
Examples:
  mortise
  mortise demo
  mortise -p 'Which SKU sold best last month?' --db sales=shop.sqlite
  mortise -c -p 'And the month before?' --db sales=shop.sqlite --model openai/gpt-6.2-sol
  git diff | mortise -p 'Review this against' @STYLE.md
  mortise call current_time '{\"timezone\": \"Asia/Tokyo\"}'
  mortise call weather '{\"city\": \"Oslo\"}' --plugins ./plugins --allow net:api.met.no
  mortise --mode json 'Fix the failing test' > events.jsonl
  mortise mcp --tools read,grep,find

Capabilities:
  read:PATH  write:PATH  net:HOST[:PORT]  sql:NAME  exec:PROGRAM
  secret:NAME@HOST  env:NAME  tool:NAME  state  hooks

Exit status:
  0 done, 1 failed, 2 wrong usage, 130 interrupted";

const CALL_EXAMPLES: &str = r#"Examples:
  mortise call read '{"path": "README.md", "limit": 20}'
  mortise call bash '{"command": "git log --oneline | head"}' --json
  mortise call write - < arguments.json"#;

const ACP_EXAMPLES: &str = r#"In Zed's settings.json:
  "agent_servers": { "Mortise": { "type": "custom", "command": "mortise", "args": ["acp"] } }"#;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  mortise completions bash > ~/.local/share/bash-completion/completions/mortise
  mortise completions fish > ~/.config/fish/completions/mortise.fish
  mortise completions zsh > \"${fpath[1]}/_mortise\"";

const MAN_EXAMPLES: &str = "\
Examples:
  mortise man | man -l -
  mortise man ~/.local/share/man/man1";

/// An agent whose every tool is a sandboxed WebAssembly component
#[derive(Parser)]
#[command(name = "mortise", version, after_help = EXAMPLES)]
pub struct Args {
    /// What to ask; @FILE attaches a file or an image
    pub prompt: Vec<OsString>,

    /// Run the prompt and print the final answer
    #[arg(short, long)]
    pub print: bool,

    /// text: the final answer; json: every event, a line each; rpc: those events, for commands on standard input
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
    #[command(after_help = CALL_EXAMPLES)]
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
    /// Show what the last prompt or call changed in files here
    Diff {
        /// Show all that a session changed: this one, or the latest
        #[arg(long, value_name = "FILE|ID")]
        session: Option<Option<PathBuf>>,
    },
    /// Take back the last prompt's or call's changes to files here, and the prompt with them
    Undo(RestoreArgs),
    /// Take back the last undo
    Redo(RestoreArgs),
    /// Choose the MCP servers to use; by itself, serve the tools to MCP clients
    Mcp(McpArgs),
    /// Be the agent of an editor, such as Zed, over the Agent Client Protocol
    #[command(after_help = ACP_EXAMPLES)]
    Acp,
    /// Work with plugins
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// Keep providers' keys, and the secrets that the host sends on a plugin's behalf
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Look at this directory's sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Let git use a repository that the jail has set aside
    Trust {
        /// The repository, or any directory in it
        #[arg(value_name = "DIR", default_value = ".")]
        directory: PathBuf,
    },
    /// Show the models of the providers that you can use, or search all of them
    Models {
        /// Show every model whose name has all of these words
        words: Vec<String>,
        /// Show those that need a key too
        #[arg(long)]
        all: bool,
    },
    /// Ask a sample shop which SKU sold best last month; needs no key
    Demo,
    /// Check the model, its key, the jail, the cache, databases and toolchains, and say how to mend each
    Doctor {
        /// Do not try database servers, or the key, which takes one request of a few tokens
        #[arg(long)]
        offline: bool,
        /// Check nothing, and print the profile that lets Ubuntu or a container have a jail
        #[arg(long, value_name = "PROFILE")]
        print: Option<Profile>,
    },
    /// Print a shell's completion script
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell to write it for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Print the man page
    #[command(after_help = MAN_EXAMPLES)]
    Man {
        /// Write a page for every command into this directory instead
        directory: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    Text,
    Json,
    Rpc,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Profile {
    /// For /etc/apparmor.d, with the path of this executable
    Apparmor,
    /// For a container's --security-opt seccomp=FILE
    Seccomp,
}
