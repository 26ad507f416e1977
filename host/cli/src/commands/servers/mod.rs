//! `mortise mcp add`, `import`, `list`, `remove` and `login`.

mod add;
mod show;

use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise::servers::{Download, McpServers, Server};
use mortise::{Config, Home, Mortise, Options, UsageError};
use url::Url;

use self::add::AddArgs;
pub(super) use self::show::summary;
use crate::terminal::{note, one_line, print};

const ADD_EXAMPLES: &str = "\
Examples:
  mortise mcp add notes -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mortise mcp add tracker --env TRACKER_TOKEN=… --allow net:api.example.com -- uvx tracker-mcp
  mortise mcp add docs https://mcp.example.com/mcp --header 'Authorization: Bearer …'";

#[derive(clap::Subcommand)]
pub enum ServerCommand {
    /// Use an MCP server: a program, which runs in a jail of its own, or a URL
    #[command(after_help = ADD_EXAMPLES)]
    Add(AddArgs),
    /// Take over the servers of another agent, and move their keys into secrets
    Import {
        /// claude, codex, cursor, pi, or a file such as .mcp.json; by default all four agents
        #[arg(value_name = "AGENT|FILE")]
        from: Option<String>,
        /// Do not ask: add them, download them, and grant the paths in their arguments
        #[arg(short, long)]
        yes: bool,
    },
    /// Show the servers, or start one and show its tools
    List {
        /// The server to start
        name: Option<String>,
    },
    /// Stop using a server, and forget its grants, keys and login
    Remove {
        /// The server's name
        name: String,
    },
    /// Log in to a remote server, in your browser
    Login {
        /// The server's name
        name: String,
    },
}

pub async fn run(home: &Home, options: Options, command: ServerCommand) -> Result<ExitCode> {
    match command {
        ServerCommand::Add(args) => return add::add(home, options, args).await,
        ServerCommand::Import { from, yes } => return add::import(home, options, from, yes).await,
        ServerCommand::List { name: None } => show::all(home, &open(home, options).await?)?,
        ServerCommand::List { name: Some(name) } => {
            let mortise = open(home, options).await?;
            let server = find(&mortise, &name)?;
            start(&mortise, &server, Download::Ask).await?;
            show::one(&mortise, &server)?;
        }
        ServerCommand::Remove { name } => {
            let left = McpServers::of(home).remove(&name)?;
            let left =
                left.map(|it| format!(" What it kept in its home is still in {}.", it.display()));
            print(&one_line(&format!("Removed {name}.{}", left.unwrap_or_default())))?;
        }
        ServerCommand::Login { name } => {
            let mortise = open(home, options).await?;
            let server = find(&mortise, &name)?;
            let logged_in = mortise.log_in(&server, &browse).await;
            logged_in.with_context(|| format!("cannot log in to `{name}`"))?;
            start(&mortise, &server, Download::Ask).await?;
            print(&format!("Logged in to {name}: {}.", summary(&mortise, &server)))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts no server.
async fn open(home: &Home, options: Options) -> Result<Mortise> {
    super::open(home, &Config::load(home)?, Options { inspect_only: true, ..options }).await
}

fn find(mortise: &Mortise, name: &str) -> Result<Arc<Server>> {
    let found = mortise.catalog().servers().find(|it| it.description().name() == name).cloned();
    let missing = || {
        UsageError(format!("there is no MCP server named `{name}`; `mortise mcp list` shows them"))
    };
    Ok(found.ok_or_else(missing)?)
}

async fn start(mortise: &Mortise, server: &Arc<Server>, download: Download) -> Result<()> {
    let news = mortise.start_server(server, download).await;
    let news = news.with_context(|| format!("`{}` did not start", server.description().name()))?;
    news.iter().for_each(|news| note(&format!("warning: {news}")));
    Ok(())
}

/// The address is printed too, so a browser that does not open is no failure.
fn browse(page: &Url) {
    note(&format!("Log in at this address, if your browser has not opened it:\n{page}"));
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var("BROWSER").ok().filter(|it| !it.trim().is_empty());
    let mut words = browser.as_deref().unwrap_or(usual).split_whitespace();
    let mut command = Command::new(words.next().unwrap_or(usual));
    command.args(words).arg(page.as_str());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}
