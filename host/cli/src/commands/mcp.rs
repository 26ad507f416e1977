//! `mortise mcp`.

use std::fs::File;
use std::io::{IsTerminal, Read, read_to_string, stdin};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mortise::{Capability, Config, Home, Options, UsageError, UserRule};
use mortise_mcp::{Access, PATH, Server, serve_http, serve_stdio};
use tokio::net::TcpListener;
use url::Url;

use super::servers::{self, ServerCommand};
use crate::terminal::{note, one_line};
use crate::{INTERRUPTED, signals};

const TOKEN_VARIABLE: &str = "MORTISE_MCP_TOKEN";

const EXAMPLES: &str = "\
Examples:
  mortise mcp import
  mortise mcp --db sales=shop.sqlite --tools query_sales
  export MORTISE_MCP_TOKEN=$(openssl rand -hex 32); mortise mcp --http
  mortise mcp --http 0.0.0.0:8080 --token-file /run/secrets/mcp";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "Server")]
pub struct McpArgs {
    #[command(subcommand)]
    command: Option<ServerCommand>,

    /// Serve HTTP, not standard input and output; at 127.0.0.1:8765 by default
    #[arg(long, value_name = "[IP:]PORT", num_args = 0..=1, default_missing_value = "8765", value_parser = address)]
    http: Option<SocketAddr>,

    /// Read the bearer token from this file, not from MORTISE_MCP_TOKEN
    #[arg(long, value_name = "FILE", requires = "http")]
    token_file: Option<PathBuf>,

    /// Accept requests that name this origin, such as https://app.example.com, besides those on loopback
    #[arg(long, requires = "http", value_parser = origin)]
    origin: Vec<String>,

    /// Run at most this many calls at once; the rest wait
    #[arg(long, value_name = "N", default_value = "16")]
    max_calls: NonZero<u16>,
}

pub async fn run(home: &Home, options: Options, args: McpArgs) -> Result<ExitCode> {
    if let Some(command) = args.command {
        let usage = "--http is for serving, and goes with no other command";
        anyhow::ensure!(args.http.is_none(), UsageError(usage.into()));
        return servers::run(home, options, command).await;
    }
    // A client's user is not at this terminal, so nothing is asked there.
    let mut options = Options { approver: None, is_for_clients: true, ..options };
    // The client has the token, but its model must not find it in the workspace.
    let token_file = args.token_file.iter().filter_map(|file| file.canonicalize().ok());
    let hide = |file| UserRule { plugin: None, capability: Capability::read(file) };
    options.deny.extend(token_file.map(hide));
    let open = async {
        let mortise = super::open(home, &Config::load(home)?, options).await?;
        anyhow::Ok(Server::new(mortise, args.max_calls, |news| note(&one_line(news))))
    };
    let Some(address) = args.http else {
        if stdin().is_terminal() {
            note(
                "Waiting for an MCP client on standard input. For a server to connect to, add --http",
            );
        }
        return tokio::select! {
            biased;
            _ = signals::stop()? => Ok(INTERRUPTED.into()),
            served = async { serve_stdio(open.await?).await } => served.map(|()| ExitCode::SUCCESS),
        };
    };

    // The file may be a pipe that nobody writes to, and Ctrl-C must still work.
    let token = tokio::task::spawn_blocking(|| token(args.token_file)).await?;
    let access = token.and_then(|token| Access::new(&token, args.origin));
    let access = access.map_err(|error| {
        UsageError(format!("{error:#}. `openssl rand -hex 32` makes a good one"))
    })?;
    let server = open.await?;
    let listener = TcpListener::bind(address).await;
    let listener =
        listener.with_context(|| format!("cannot listen at {address}; --http takes another"))?;
    if !address.ip().is_loopback() {
        note("warning: other machines can reach this, unencrypted; put a TLS proxy in front of it");
    }
    let terminate = signals::terminate()?;
    note(&format!("Serving MCP at http://{}{PATH}", listener.local_addr()?));
    serve_http(server, listener, access, async { _ = terminate.await }).await;
    Ok(ExitCode::SUCCESS)
}

/// Never from a flag's value, which every user of the machine can see.
fn token(file: Option<PathBuf>) -> Result<String> {
    match file {
        Some(file) => {
            // Twice the limit leaves room for a line ending, and shows an excess.
            let read = |file: File| read_to_string(file.take(2 * Access::MAX_TOKEN_LENGTH as u64));
            File::open(file).and_then(read).context("cannot read the token in --token-file")
        }
        None => std::env::var(TOKEN_VARIABLE).ok().with_context(|| {
            format!("--http needs a bearer token: set {TOKEN_VARIABLE}, or pass --token-file")
        }),
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let lower = text.to_lowercase();
    let port = lower.trim_start_matches("localhost").trim_start_matches(':').parse();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
    address.map_err(|_| "write a port, or an IP address and a port, such as 127.0.0.1:8765")
}

/// As a browser would write it.
fn origin(text: &str) -> Result<String, &'static str> {
    let url = Url::parse(text).ok().filter(Url::has_host);
    let url = url.ok_or("write a scheme and a host, such as https://app.example.com")?;
    Ok(format!("{}://{}", url.scheme(), url.authority()))
}
