//! `mcp add` and `mcp import`.

use std::io::{IsTerminal, stdin, stdout};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use mortise::servers::{
    Download, Error, Implied, Imported, LoginNeeded, McpServers, Standing, borrowed, name_in_rules,
    take_keys,
};
use mortise::{
    Capability, Config, Home, Installer, McpEndpoint, McpOAuth, McpOffer, McpProgram, McpServer,
    McpTransport, Options, UsageError,
};
use mortise_tui::outlet;
use mortise_tui::statement::spelt_out;

use super::{find, open, start, summary};
use crate::approver::{prompt, warn_if_scrolled};
use crate::terminal::{listed, note, one_line, print};

#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct AddArgs {
    /// Its name, in its tools' names and in rules
    name: String,
    /// Its URL, or after -- its command and arguments
    #[arg(required = true, value_name = "URL|COMMAND")]
    target: Vec<String>,
    /// Set a variable of its program; a key is moved into secrets
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Send a header to its URL; a key is moved into secrets
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// Put its tools in each request, or leave them to the shell's `tool`; by default by their number
    #[arg(long, value_parser = ["auto", "direct", "shell"])]
    offer: Option<String>,
    /// The time limit of a call; 120 by default
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=3600))]
    call_seconds: Option<u16>,
    /// For a login: the id of a registered client, or the URL of its metadata document
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// For a login: that client's secret
    #[arg(long, value_name = "SECRET", requires = "client_id")]
    client_secret: Option<String>,
    /// For a login: the port in that client's http://localhost:PORT/callback
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
    /// Do not ask: download it, and grant the paths in its arguments
    #[arg(short, long)]
    yes: bool,
}

impl AddArgs {
    fn server(self) -> Result<McpServer, UsageError> {
        let usage = |message: &str| UsageError(message.into());
        // The text is not repeated, since it may hold a key.
        let pairs = |texts: Vec<String>, separator: char, form: &str| {
            let pair = |text: &String| {
                let (name, value) = text.split_once(separator).ok_or_else(|| usage(form))?;
                Ok((name.trim().to_owned(), value.trim().to_owned()))
            };
            texts.iter().map(pair).collect::<Result<_, UsageError>>()
        };
        let Self { client_id, client_secret, callback_port, .. } = self;
        let oauth = McpOAuth { client_id, client_secret, callback_port };
        let mut words = self.target.into_iter();
        let first = words.next().unwrap_or_default();
        let transport = if first.starts_with("http://") || first.starts_with("https://") {
            if words.len() > 0 || !self.env.is_empty() {
                return Err(usage(
                    "a URL takes no arguments and no --env; for a key, use --header",
                ));
            }
            let headers = pairs(self.header, ':', "--header takes 'NAME: VALUE'")?;
            McpTransport::Http(McpEndpoint { url: first, headers, oauth })
        } else {
            if !self.header.is_empty() || oauth != McpOAuth::default() {
                return Err(usage(
                    "headers and logins are for a URL; for a program's key, use --env",
                ));
            }
            let env = pairs(self.env, '=', "--env takes NAME=VALUE")?;
            McpTransport::Stdio(McpProgram {
                command: first,
                args: words.collect(),
                env,
                cwd: None,
            })
        };
        let mut server = McpServer::new(&self.name, transport);
        if server.name() != self.name {
            return Err(usage(&format!(
                "a server's name has up to 32 letters, digits, - and single _; try `{}`",
                server.name()
            )));
        }
        server.seconds = self.call_seconds;
        server.offer = match self.offer.as_deref() {
            Some("direct") => McpOffer::Direct,
            Some("shell") => McpOffer::Shell,
            _ => McpOffer::Auto,
        };
        Ok(server)
    }
}

/// Makes the paths of files absolute, so that no other workspace can put its own in their place. A
/// directory such as `.` is meant to follow the workspace.
fn anchor(McpProgram { command, args, cwd, .. }: &mut McpProgram) {
    let make_whole = |path: &mut String, is_meant: fn(&Path) -> bool| {
        let whole = std::path::absolute(&*path).ok().filter(|whole| is_meant(whole));
        if let Some(whole) = whole.and_then(|whole| whole.into_os_string().into_string().ok()) {
            *path = whole;
        }
    };
    match cwd {
        Some(directory) => make_whole(directory, Path::is_dir),
        None => {
            let command = Some(command).filter(|command| command.contains('/'));
            command.into_iter().chain(args).for_each(|word| make_whole(word, Path::is_file));
        }
    }
}

/// A server that is about to be added, with what a yes would give it.
struct Proposal {
    server: McpServer,
    grants: Vec<Capability>,
    remarks: Vec<String>,
    download: Option<String>,
}

impl Proposal {
    fn new(mut server: McpServer, stored: &McpServers, options: &Options) -> Result<Self> {
        if let McpTransport::Stdio(program) = &mut server.transport {
            anchor(program);
        }
        let Implied { grants, remarks } = stored.implied(&server, options)?;
        Ok(Self { grants, remarks, download: stored.download_terms(&server, options)?, server })
    }

    /// Whether `known` is what this would be stored as.
    fn is_stored_as(&self, known: &McpServer) -> bool {
        let mut server = self.server.clone();
        take_keys(&mut server);
        server.transport == known.transport
    }

    fn statement(&self) -> String {
        let mut shown = self.server.clone();
        take_keys(&mut shown);
        let mut lines = vec![format!("{}: {}", shown.name(), shown.target())];
        lines.extend(shown.file.iter().map(|file| format!("  from {}", file.display())));
        if let McpTransport::Stdio(program) = &shown.transport {
            lines.extend(program.env.iter().map(|(name, value)| format!("  with {name}={value}")));
        }
        lines.extend(
            borrowed(&self.server).iter().map(|what| format!("  is given {what} of yours")),
        );
        lines.extend(self.download.iter().map(|terms| format!("  is downloaded {terms}")));
        lines.extend(
            shown.enabled_tools.iter().map(|it| format!("  has only the tools {}", it.join(", "))),
        );
        lines.extend(
            shown.disabled_tools.iter().map(|tool| format!("  goes without the tool {tool}")),
        );
        lines.extend(
            (!self.grants.is_empty()).then(|| format!("  is granted {}", listed(&self.grants))),
        );
        lines.extend(self.remarks.iter().map(|remark| format!("  {remark}")));
        lines.iter().map(|line| spelt_out(line) + "\n").collect()
    }

    fn store(&mut self, stored: &McpServers) -> Result<()> {
        for secret in stored.add(&mut self.server)? {
            print(&format!("Moved a key into the secret {secret}."))?;
        }
        stored.grant_implied(&self.server, &self.grants)
    }
}

pub(super) async fn add(home: &Home, mut options: Options, args: AddArgs) -> Result<ExitCode> {
    let is_unasked = args.yes;
    let stored = McpServers::of(home);
    let mut proposal = Proposal::new(args.server()?, &stored, &options)?;
    stored.check_name(proposal.server.name())?;
    // Whoever names the grants has thought about them.
    let name = name_in_rules(proposal.server.name());
    let own =
        options.allow.extract_if(.., |rule| rule.plugin.as_ref().is_none_or(|it| *it == name));
    let named: Vec<_> = own.map(|rule| rule.capability).collect();
    if named.iter().any(|it| it.path().is_some()) {
        proposal.grants.clear();
    }
    if !proposal.grants.is_empty() || proposal.download.is_some() {
        confirm(&proposal.statement(), is_unasked).await?;
    } else if !proposal.remarks.is_empty() {
        print(&proposal.statement())?;
    }
    proposal.store(&stored)?;
    if !named.is_empty() {
        let config = Config::load(home)?;
        let installer =
            Installer::open(home, &config, Options::default(), &crate::commands::on_compile)
                .await?;
        installer.grant(&name, &named)?;
    }
    try_out(home, options, &[proposal]).await
}

pub(super) async fn import(
    home: &Home,
    options: Options,
    from: Option<String>,
    is_unasked: bool,
) -> Result<ExitCode> {
    let stored = McpServers::of(home);
    let Imported { servers, mut notes } = Imported::find(home, &options, from.as_deref())?;
    let known = stored.all()?;
    let mut proposals = Vec::new();
    // Those of an earlier import that have never started get another try, with the keys that they have.
    let mut retried = Vec::new();
    let mut mortise = None;
    for server in servers {
        let proposal = Proposal::new(server, &stored, &options)?;
        let name = proposal.server.name();
        if let Err(taken) = stored.check_name(name) {
            notes.push(format!("`{name}` is left out: {taken:#}"));
            continue;
        }
        let Some(known) = known.iter().find(|known| known.name() == name) else {
            proposals.push(proposal);
            continue;
        };
        let mortise = match &mut mortise {
            Some(mortise) => mortise,
            none => none.insert(open(home, Options::default()).await?),
        };
        let has_started = matches!(find(mortise, name)?.standing(), Standing::Listed { .. });
        if has_started || !proposal.is_stored_as(known) {
            notes.push(format!(
                "`{name}` is left out: you have a server of that name. To replace it, first run `mortise mcp remove {name}`"
            ));
        } else {
            let server = McpServer::clone(known);
            retried.push(Proposal { server, grants: Vec::new(), ..proposal });
        }
    }
    drop(mortise);
    notes.iter().for_each(|it| note(&one_line(it)));
    if proposals.is_empty() && retried.is_empty() {
        print("There is no server to import.")?;
        return Ok(ExitCode::SUCCESS);
    }
    let statement: String = proposals.iter().chain(&retried).map(Proposal::statement).collect();
    confirm(&statement, is_unasked).await?;
    proposals.iter_mut().try_for_each(|proposal| proposal.store(&stored))?;
    proposals.append(&mut retried);
    try_out(home, options, &proposals).await
}

async fn confirm(statement: &str, is_unasked: bool) -> Result<()> {
    print(statement)?;
    if is_unasked {
        return Ok(());
    }
    ensure!(
        stdin().is_terminal() && stdout().is_terminal(),
        UsageError(
            "nothing was added, since there is no terminal to ask at. To agree, pass --yes".into()
        )
    );
    outlet::stdout().flush().await?;
    warn_if_scrolled(statement);
    ensure!(matches!(prompt("Go ahead? [y/N] ").await.as_str(), "y" | "yes"), "nothing was added");
    Ok(())
}

/// Starts each, so that its tools are known and the user hears now of one that does not work.
async fn try_out(home: &Home, options: Options, added: &[Proposal]) -> Result<ExitCode> {
    let mortise = open(home, options).await?;
    let mut code = ExitCode::SUCCESS;
    for proposal in added {
        let name = proposal.server.name();
        let server = find(&mortise, name)?;
        if server.description().transport != proposal.server.transport {
            note(&format!(
                "warning: `{name}` was added, but config.toml has a server of that name, which wins"
            ));
            continue;
        }
        match start(&mortise, &server, Download::Allowed).await {
            Ok(()) => print(&format!("Added {name}: {}.", summary(&mortise, &server)))?,
            Err(error)
                if matches!(error.downcast_ref(), Some(Error::Login(LoginNeeded::Login(_)))) =>
            {
                print(&format!("Added {name}. To use it, run `mortise mcp login {name}`."))?;
            }
            Err(error) => {
                note(&format!(
                    "Added {name}, but {error:#}\n`mortise mcp list {name}` tries again, and takes such flags as --allow."
                ));
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}
