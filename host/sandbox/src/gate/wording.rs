//! Puts a refusal in words that tell the model what can be done about it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mortise_core::Denial;
use mortise_git::{Repository, TrackedEnvFiles, is_git_name};
use mortise_policy::{Capability, GIT_CONTROLS, Protection, Refusal, TMP, is_env_file};

use super::Rights;

/// How a refusal stands with the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The user is there, and has not said no.
    Askable,
    /// The user chose that programs see the file as empty.
    Emptied,
    Settled,
}

#[derive(Clone)]
pub(crate) struct Explained {
    pub(crate) denial: Denial,
    pub(crate) standing: Standing,
}

impl Rights {
    pub(crate) fn explain(&self, wanted: &Capability, refusal: &Refusal) -> Explained {
        let spelt =
            wanted.map_path(|path| self.spell_for_flag(self.to_grant(wanted, path, refusal)));
        let can_ask = self.permissions().can_ask();
        let (standing, reason) = match self.declined(wanted) {
            _ if !refusal.is_open() => (Standing::Settled, refusal.to_string()),
            _ if self.is_emptied(wanted, refusal) => {
                (Standing::Emptied, "the user chose that programs see it as empty".into())
            }
            Some(declined) => (Standing::Settled, declined.describe()),
            None if self.is_declined() => {
                (Standing::Settled, "the user has just refused something else".into())
            }
            None if can_ask => (Standing::Askable, reason_for(wanted, refusal)),
            None => (Standing::Settled, reason_for(wanted, refusal)),
        };
        let has_flag = match refusal {
            // A narrower allow beats a deny, but an equal one does not.
            Refusal::Denied(rule) => wanted.specificity() > rule.specificity(),
            _ => refusal.is_open(),
        };
        let flag = (has_flag && !can_ask).then(|| self.asker.flag(spelt.clone()));
        Explained { denial: Denial { capability: spelt.to_string(), reason, flag }, standing }
    }

    /// The path whose grant settles `path` and all that is refused along with it.
    fn to_grant<'a>(&'a self, wanted: &Capability, path: &'a Path, refusal: &Refusal) -> &'a Path {
        match (wanted, refusal) {
            (_, Refusal::Protected(Protection::ReadOnly)) => git_directory(path).unwrap_or(path),
            // From a subdirectory, writing in the rest of the repository is one decision.
            (Capability::Write(_), Refusal::NotGranted) if self.declined(wanted).is_none() => {
                let own = Repository::of_workspace(&self.run.workspace, &self.run.jail.home);
                let root = own.map(|it| it.root).filter(|root| path.starts_with(root));
                let is_open = |root: &&Path| {
                    self.policy().decide(&Capability::write(root)) == Err(Refusal::NotGranted)
                };
                root.filter(is_open).unwrap_or(path)
            }
            _ => path,
        }
    }

    /// Relative to the workspace, unless that could be read as `~` or `*`.
    pub(super) fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.run.workspace) {
            Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
            Ok(rest) if !rest.starts_with("~") && rest != "*" => rest,
            _ => path,
        }
    }

    fn spell_for_flag(&self, path: &Path) -> PathBuf {
        let Some(rest) = self.scratch().relative(path) else {
            return self.shorten(path).to_owned();
        };
        // A tool that could use the real file most likely wants it. Others want scratch space.
        let real = self.scratch().to_guest(path);
        let declared = self.policy().needs.iter().any(|need| need.covers(&Capability::read(&real)));
        if declared && !rest.as_os_str().is_empty() { real } else { TMP.into() }
    }
}

/// A tracked `.env` file was open until it changed, which the plain refusal would not explain.
fn reason_for(wanted: &Capability, refusal: &Refusal) -> String {
    static TRACKED: LazyLock<TrackedEnvFiles> = LazyLock::new(TrackedEnvFiles::default);
    let is_changed = *refusal == Refusal::Protected(Protection::Hidden)
        && wanted.path().is_some_and(|path| is_env_file(path) && TRACKED.has(path));
    if !is_changed {
        return refusal.to_string();
    }
    "it no longer holds what git tracks, so it may hold secrets and is hidden. Git can go round it if \
     you name the other files, as in `git stash -- FILES`"
        .into()
}

/// The `.git` that `path` is in, unless a grant of that would not reach it.
fn git_directory(path: &Path) -> Option<&Path> {
    let git = path.ancestors().find(|above| above.file_name().is_some_and(is_git_name))?;
    let is_control = GIT_CONTROLS.iter().any(|control| path.starts_with(git.join(control)));
    let is_worktrees = path.ends_with("commondir") || path.ends_with("config.worktree");
    (!is_control && !is_worktrees).then_some(git)
}
