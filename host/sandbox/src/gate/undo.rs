//! Has what a call is about to change kept, and asks first where it cannot be.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use mortise_core::{Denial, Wanted};
use mortise_git::is_git_name;
use mortise_policy::{Capability, Name, Protection, Refusal, Tree};
use mortise_undo::{Reach, Risk, Scope};
use rustix::io::Errno;

use super::{Gate, NotAllowed};

const REMEDY: &str = "The user can make room, or go on without undo by passing --no-undo";

impl Gate {
    /// For a guest's own thread, which this blocks while the user decides.
    pub(crate) fn keep_for_undo(self: &Arc<Self>, path: &Path, reach: Reach) -> io::Result<()> {
        let recording = self.recording.as_ref().filter(|_| !self.plugin.scratch.holds(path));
        let Some(Err(risk)) = recording.map(|it| it.before_change(path, reach)) else {
            return Ok(());
        };
        let (sender, answer) = mpsc::channel();
        let gate = Arc::clone(self);
        let wanted = Capability::write(path);
        tokio::spawn(async move {
            let accepted = gate.clock.stop.run_until_cancelled(gate.accept(&wanted, risk)).await;
            sender.send(matches!(accepted, Some(Ok(()))))
        });
        if answer.recv() == Ok(true) { Ok(()) } else { Err(Errno::ACCESS.into()) }
    }

    /// Blocks for as long as the snapshot takes, which does not count against the call.
    pub(crate) async fn keep_for_program(
        &self,
        name: String,
        is_jailed: bool,
    ) -> Result<(), Denial> {
        let Some(recording) = &self.recording else { return Ok(()) };
        let roots = self.writable_roots();
        if roots.is_empty() {
            return Ok(());
        }
        let policy = self.policy().clone();
        // A program can make a `.env` file, which is hidden from then on.
        let may_write = move |path: &Path| {
            let git = git_directory_that_writes(path);
            let decision = policy.decide(&Capability::write(path));
            !is_jailed
                || git.is_some_and(|git| policy.allows(&Capability::write(git)))
                || matches!(decision, Ok(_) | Err(Refusal::Protected(Protection::Hidden)))
        };
        let activity = self.plugin.programs.activity(&self.plugin);
        let scope =
            Scope { roots, includes_git: !is_jailed, may_write: Arc::new(may_write), activity };
        match self.clock.paused(async { recording.before_program(scope) }).await {
            Ok(()) => Ok(()),
            Err(risk) => self.accept(&Capability::Exec(Name::Exact(name)), risk).await,
        }
    }

    /// The whole disk is too much to keep, so of a grant of everything only the workspace is.
    pub(crate) fn writable_roots(&self) -> Vec<PathBuf> {
        let policy = self.policy();
        let named = policy.rules.iter().map(|rule| &rule.capability).chain(&policy.needs);
        let paths = named.filter_map(|capability| match capability {
            Capability::Write(Tree::At(path)) => Some(path),
            _ => None,
        });
        let is_root = |path: &&PathBuf| {
            path.parent().is_some()
                && !self.plugin.scratch.holds(path)
                && policy.allows(&Capability::write(path))
        };
        let mut roots: Vec<_> =
            paths.chain([&self.run.workspace]).filter(is_root).cloned().collect();
        roots.sort();
        roots.dedup();
        roots
    }

    /// With nobody to ask, a call goes on without what is left out by design, and stops if the
    /// store is out of order.
    async fn accept(
        &self,
        wanted: &Capability,
        Risk { reason, is_failure }: Risk,
    ) -> Result<(), Denial> {
        let accepted = || self.run.accepted_risks.lock();
        // One yes covers all that a full disk keeps out.
        let key = if is_failure { String::new() } else { reason.clone() };
        let permissions = &self.run.permissions;
        if accepted().contains(&key) || (!is_failure && !permissions.can_ask()) {
            return Ok(());
        }
        let question = Wanted {
            capability: "a change that cannot be undone".into(),
            warning: Some(reason.clone()),
        };
        let remedy = match self.ask_once(question, None).await {
            Ok(()) => {
                accepted().insert(key);
                return Ok(());
            }
            Err(NotAllowed::Declined(declined)) => format!("Asked, {}", declined.describe()),
            Err(NotAllowed::NotAsked) if permissions.can_ask() => {
                "The user did not agree to that".into()
            }
            Err(NotAllowed::NotAsked) => REMEDY.into(),
        };
        Err(self.forbid(wanted, &format!("it could not be undone, because {reason}. {remedy}")))
    }
}

/// The git directory through which a program can change `path`, although the tool itself cannot: git
/// writes a new worktree's record, and some of its changes to a config are taken over.
fn git_directory_that_writes(path: &Path) -> Option<&Path> {
    let directory = path.parent()?;
    let is_config = path.ends_with("config") && directory.iter().any(is_git_name);
    let is_record = path.ends_with("commondir") || path.ends_with("config.worktree");
    (is_config || (is_record && directory.parent()?.ends_with("worktrees"))).then_some(directory)
}
