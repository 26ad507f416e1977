//! Asks, before a git command starts, for all that it will write. Git that is refused halfway leaves
//! a work tree that matches no commit.

mod worktrees;

use std::fs;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, bail};
use mortise_git::{CommandLine, Directories, Repository, Target};
use mortise_policy::{Capability, Effect, Protection, Refusal, Rule};

pub(super) use self::worktrees::MountedWorktree;
use super::Invocation;
use super::native::jail;
use crate::gate::Gate;
use crate::guest::Guest;

/// What a program gets for being git.
#[derive(Default)]
pub(super) struct Prepared {
    /// For this program alone: the `.git` that its call made. The jail judges that again afterwards,
    /// which it could not do for what the tool itself wrote there.
    pub(super) rule: Option<Rule>,
    pub(super) worktree: Option<MountedWorktree>,
}

/// The repository that a command works on. Its paths are real.
struct Site {
    root: PathBuf,
    data: Directories,
}

/// Call it before each jailed program.
pub(super) async fn prepare(guest: &mut Guest, asked: &Invocation) -> Result<Prepared> {
    let gate = Arc::clone(&guest.gate);
    let first_program = guest.first_program;
    guest.first_program.get_or_insert_with(mortise_disk::now);
    let line = CommandLine::parse(&asked.arguments, &asked.environment);
    let Some(mut line) = line.filter(|line| !line.only_reads() && jail(&gate).is_available())
    else {
        return Ok(Prepared::default());
    };
    let directory = asked.directory.join(&line.directory);
    let mut locate = |path: &Path| {
        guest.files.locate(&directory.join(path).to_string_lossy()).ok().map(|place| place.host)
    };
    let Some(site) = Site::find(&gate, &line, &mut locate) else { return Ok(Prepared::default()) };
    let users_config = Some(gate.run.jail.home.join(".gitconfig")).filter(|it| can_read(&gate, it));
    let configs = users_config.into_iter().chain([site.data.common.join("config")]);
    line.expand_aliases(&Vec::from_iter(configs));

    let mut prepared = Prepared::default();
    let mut paths = Vec::new();
    for target in line.targets() {
        paths.extend(site.paths_of(&gate, &target, &mut locate, &mut prepared.worktree));
    }
    if first_program.is_some_and(|time| site.is_made_since(&gate, time)) {
        paths.retain(|path| !path.starts_with(&site.data.common));
        let capability = Capability::write(&site.data.common);
        prepared.rule = Some(Rule { effect: Effect::OwnPlace, capability });
    }
    paths.retain(|path| !can_write(&gate, path));
    paths.sort();
    paths.dedup();
    require(&gate, &site, &paths).await?;
    if let Some(worktree) = &prepared.worktree {
        worktree.begin(&gate, asked.stdio[2].as_fd())?;
    }
    Ok(prepared)
}

/// One question covers all of `paths`.
async fn require(gate: &Gate, site: &Site, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let wanted: Vec<_> = paths.iter().map(Capability::write).collect();
    let is_settled = |one: &Capability| gate.policy().decide(one).is_err_and(|it| !it.is_open());
    if !wanted.iter().any(is_settled) {
        // The commit that follows would otherwise ask again, for its hook.
        let is_next = !paths.contains(&site.root) && site.data.has_commit_hook();
        let next = is_next.then(|| Capability::write(&site.root));
        gate.ask_for(&Vec::from_iter(wanted.iter().cloned().chain(next))).await;
    }
    let denials = wanted.iter().filter_map(|one| gate.check(one).err());
    let denials: Vec<_> = denials.map(|denial| denial.to_string()).collect();
    if !denials.is_empty() {
        bail!("{}", denials.join("\n"));
    }
    Ok(())
}

impl Site {
    /// `None` where git will find no work tree, or none that the tool may know of. `locate` gives the
    /// real path of one that the command has.
    fn find(
        gate: &Gate,
        line: &CommandLine,
        locate: &mut impl FnMut(&Path) -> Option<PathBuf>,
    ) -> Option<Self> {
        let start = locate(line.git_directory.as_deref().unwrap_or(".".as_ref()))?;
        (can_read(gate, &start) && start.exists()).then_some(())?;
        let repository = Repository::for_command_in(&start)?;
        can_read(gate, &repository.dot_git()).then_some(())?;
        // Whoever wrote a `.git` file chose where it leads, and must not thereby choose a question.
        let claimed = || {
            let own = locate(&repository.claimed_directory()).filter(|it| can_read(gate, it))?;
            own.join("HEAD").is_file().then(|| Directories { common: own.clone(), own })
        };
        let data = repository.verified_directories().or_else(claimed)?;
        let root = match &line.work_tree {
            Some(work_tree) => locate(work_tree)?,
            None => repository.root.to_owned(),
        };
        Some(Self { root, data })
    }

    fn paths_of(
        &self,
        gate: &Gate,
        target: &Target,
        locate: &mut impl FnMut(&Path) -> Option<PathBuf>,
        mounted: &mut Option<MountedWorktree>,
    ) -> Vec<PathBuf> {
        let data = &self.data;
        match target {
            Target::DataHere if locate(".".as_ref()).as_ref() != Some(&self.root) => Vec::new(),
            Target::Data | Target::DataHere => vec![data.common.clone()],
            Target::Control(name @ "config.worktree") => vec![data.own.join(name)],
            Target::Control(name) => vec![data.common.join(name)],
            // Such hooks put unstaged changes away and back, all over the work tree.
            Target::CommitHook if !data.has_commit_hook() => Vec::new(),
            Target::CommitHook | Target::WorkTree => vec![self.root.clone()],
            Target::Path(path) => {
                let path = locate(path.as_ref()).filter(|path| path.starts_with(&self.root));
                let decide = |path: &PathBuf| gate.policy().decide(&Capability::write(path));
                // A protected file yields only to its own name.
                let is_ungranted = |path: &PathBuf| decide(path) == Err(Refusal::NotGranted);
                path.map(|it| if is_ungranted(&it) { self.root.clone() } else { it })
                    .into_iter()
                    .collect()
            }
            Target::NewWorktree(path) => {
                let root = locate(path.as_ref());
                *mounted = root.as_deref().and_then(|root| MountedWorktree::of(gate, root, None));
                root.into_iter().collect()
            }
            Target::OldWorktree(name) => {
                let Some(old) = worktrees::find(data, name, locate(name.as_ref())) else {
                    return Vec::new();
                };
                let mut paths = vec![old.control()];
                if old.is_verified() {
                    *mounted = MountedWorktree::of(gate, &old.root, Some(old.record));
                    paths.extend(worktrees::protected_in(gate, &old.root));
                    paths.push(old.root);
                }
                paths
            }
            Target::StaleWorktrees => {
                let stale = data.worktrees().into_iter().filter(|worktree| worktree.is_stale());
                stale.flat_map(|worktree| [data.common.clone(), worktree.control()]).collect()
            }
        }
    }

    /// Whether its `.git` is new, in a place where the tool's programs could have made it. An overlay
    /// gives an old directory a new date when it first copies it, but not the config in it.
    fn is_made_since(&self, gate: &Gate, time: SystemTime) -> bool {
        let git = &self.data.common;
        let is_new = |path: &Path| {
            fs::symlink_metadata(path).and_then(|it| it.created()).is_ok_and(|made| made >= time)
        };
        let refusal = gate.policy().decide(&Capability::write(git)).err();
        refusal == Some(Refusal::Protected(Protection::ReadOnly))
            && git.ends_with(".git")
            && git.parent().is_some_and(|top| can_write(gate, top))
            && is_new(git)
            && is_new(&git.join("config"))
    }
}

fn can_read(gate: &Gate, path: &Path) -> bool {
    gate.policy().allows(&Capability::read(path))
}

fn can_write(gate: &Gate, path: &Path) -> bool {
    gate.policy().allows(&Capability::write(path))
}
