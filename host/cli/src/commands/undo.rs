//! `mortise diff`, `undo` and `redo`.

use std::collections::HashSet;
use std::io::{IsTerminal, stdin, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use mortise::undo::{Direction, Left, Proposal, Reason, Unkept, Workspace};
use mortise::{Config, Home, Options, Sessions};
use mortise_tui::outlet;

use crate::approver::prompt;
use crate::terminal::{note, one_line, print};

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Only list what it would do
    #[arg(short = 'n', long)]
    dry_run: bool,

    /// Also overwrite what has changed since; a copy is kept
    #[arg(short, long)]
    force: bool,

    /// Do not ask first at a terminal
    #[arg(short, long)]
    yes: bool,

    /// Look at this session alone
    #[arg(long, value_name = "FILE|ID")]
    session: Option<PathBuf>,
}

/// `session` is `Some(None)` for the latest.
pub fn diff(home: &Home, options: &Options, session: Option<Option<PathBuf>>) -> Result<ExitCode> {
    let latest = || {
        let latest = Sessions::of(home, None)?.list().into_iter().next();
        latest.map(|it| it.path).context("this directory has no session")
    };
    let session = session.map(|name| name.map_or_else(latest, Ok)).transpose()?;
    let workspace = Workspace::open(home, &Config::load(home)?, options)?;
    match workspace.diff(session.as_deref())? {
        diff if diff.is_empty() => {
            note(&format!("No file was changed from this directory{}.", pointer(&workspace)))
        }
        diff => print(&diff)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn restore(
    home: &Home,
    options: &Options,
    direction: Direction,
    args: RestoreArgs,
) -> Result<ExitCode> {
    let name = direction.name();
    let workspace = Workspace::open(home, &Config::load(home)?, options)?;
    let proposed = workspace.propose(direction, args.session.as_deref(), args.force)?;
    let (proposal, mut session) = proposed.with_context(|| {
        format!("there is nothing to {name} in this directory{}", pointer(&workspace))
    })?;
    let moved = session.as_ref().filter(|it| proposal.moves(it)).map(|it| it.header().id.clone());

    let asks = !args.yes && stdin().is_terminal() && stdout().is_terminal();
    let planned = lines(&proposal);
    if args.dry_run || asks {
        planned.iter().try_for_each(|line| print(line))?;
    }
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if asks {
        outlet::stdout().flush().await?;
        let answer = prompt("Go ahead? [y/N] ").await;
        ensure!(matches!(&*answer, "y" | "yes"), "nothing was changed");
    }

    let done = proposal.carry_out(session.as_mut()).await?;
    let told: HashSet<_> = planned.iter().filter(|_| asks).collect();
    lines(&done).iter().filter(|line| !told.contains(line)).try_for_each(|line| print(line))?;
    if let Some(id) = moved {
        note(&one_line(&format!("The conversation in session {id} now matches the files.")));
    }
    let left = done.left();
    if left.iter().any(|left| left.reason.yields_to_force()) {
        note(&format!("`mortise {name} --force` also overwrites what was left, and keeps a copy."));
    }
    let is_expected = |left: &Left| {
        matches!(left.reason, Reason::HoldsOtherFiles | Reason::NotKept(Unkept::Rebuildable))
    };
    Ok(if left.iter().all(is_expected) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Changes belong to the directory that Mortise ran in.
fn pointer(workspace: &Workspace) -> String {
    let advice =
        |above: &Path| one_line(&format!("; Mortise ran in {}, so try there", above.display()));
    workspace.above().map(advice).unwrap_or_default()
}

fn lines(proposal: &Proposal) -> Vec<String> {
    let actions = proposal.actions().into_iter().map(|it| format!("{:8}{}", it.verb, it.path));
    let left = proposal.left().into_iter().map(|it| format!("leave   {}: {}", it.path, it.reason));
    let lines: Vec<_> = actions.chain(left).map(|line| one_line(&line)).collect();
    if lines.is_empty() { vec!["The files are already so.".into()] } else { lines }
}
