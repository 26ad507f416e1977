//! The default protections, which hold inside any grant that does not name their path.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::path::Folded;

/// In `.git`, these say what the user's own git runs, so a grant of `.git` does not reach them.
const GIT_CONTROLS: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    /// Listed, but never opened, moved or deleted.
    Hidden,
    ReadOnly,
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hidden => "it is hidden by default, because it may hold secrets",
            Self::ReadOnly => "it is read-only by default",
        })
    }
}

/// Protects `.env` files and `.git` wherever they are, and the paths given to [`Self::add`].
pub struct Protections {
    roots: Vec<Root>,
    is_harmless_env: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

struct Root {
    path: PathBuf,
    folded: Folded,
    protection: Protection,
}

impl Protections {
    /// `is_harmless_env` is asked about paths named like a `.env` file. It says whether one is a
    /// directory or is tracked by git, and so holds no secret.
    pub fn new(is_harmless_env: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self { roots: Vec::new(), is_harmless_env: Box::new(is_harmless_env) }
    }

    pub fn add(&mut self, path: PathBuf, protection: Protection) {
        self.roots.push(Root { folded: Folded::new(&path), path, protection });
    }

    /// The paths that were added.
    pub fn roots(&self) -> impl Iterator<Item = (&Path, Protection)> {
        self.roots.iter().map(|root| (root.path.as_path(), root.protection))
    }

    /// The deepest protection that bars this access, with the depth of the path that it guards.
    pub(crate) fn barring(&self, path: &Path, write: bool) -> Option<(usize, Protection)> {
        let folded = Folded::new(path);
        let by_path = self
            .roots
            .iter()
            .filter(|root| folded.is_within(&root.folded))
            .map(|root| (root.path.components().count(), root.protection));
        let git = folded
            .names()
            .filter(|&(_, name)| name == ".git")
            .map(|(depth, _)| (depth, Protection::ReadOnly));
        let controls = (write.then(|| folded.names().zip(folded.names().skip(1))).into_iter())
            .flatten()
            .filter(|&((_, above), (_, name))| above == ".git" && GIT_CONTROLS.contains(&name))
            .map(|(_, (depth, _))| (depth, Protection::ReadOnly));
        let env = folded
            .names()
            .last()
            .filter(|&(_, name)| is_env_name(name) && !(self.is_harmless_env)(path))
            .map(|(depth, _)| (depth, Protection::Hidden));
        by_path
            .chain(git)
            .chain(controls)
            .chain(env)
            .filter(|&(_, protection)| write || protection == Protection::Hidden)
            .max_by_key(|&(depth, _)| depth)
    }
}

fn is_env_name(name: &str) -> bool {
    let is_example = [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end));
    name == ".env" || (name.starts_with(".env.") && !is_example)
}
