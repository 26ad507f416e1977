//! The default protections, which hold inside any grant that does not name their path.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::path::{Folded, depth};

/// In `.git`, these say what the user's own git runs, so a grant of `.git` does not reach them.
pub const GIT_CONTROLS: [&str; 4] = ["commondir", "config", "config.worktree", "hooks"];

/// A `.env` file whose name ends in one of these is meant to be read.
pub const ENV_EXAMPLES: [&str; 3] = ["example", "sample", "template"];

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
    hidden: Vec<Root>,
    /// Kept apart, since reading need not look at them.
    read_only: Vec<Root>,
    is_harmless_env: Box<dyn Fn(&Path) -> bool + Send + Sync>,
}

struct Root {
    path: PathBuf,
    folded: Folded<'static>,
}

impl Protections {
    /// `is_harmless_env` is asked about paths named like a `.env` file. It says whether one holds
    /// no secret at this moment.
    pub fn new(is_harmless_env: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            hidden: Vec::new(),
            read_only: Vec::new(),
            is_harmless_env: Box::new(is_harmless_env),
        }
    }

    pub fn add(&mut self, path: PathBuf, protection: Protection) {
        let roots = match protection {
            Protection::Hidden => &mut self.hidden,
            Protection::ReadOnly => &mut self.read_only,
        };
        roots.push(Root { folded: Folded::new(&path).into_owned(), path });
    }

    /// The paths that were added.
    pub fn roots(&self) -> impl Iterator<Item = (&Path, Protection)> {
        let hidden = self.hidden.iter().map(|root| (&*root.path, Protection::Hidden));
        hidden.chain(self.read_only.iter().map(|root| (&*root.path, Protection::ReadOnly)))
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.barring(path, false).is_some()
    }

    /// The deepest protection that bars this access, with the depth of the path that it guards.
    pub(crate) fn barring(&self, path: &Path, write: bool) -> Option<(usize, Protection)> {
        let folded = Folded::new(path);
        let deepest = |roots: &[Root]| {
            let around = roots.iter().filter(|root| folded.is_within(&root.folded));
            around.map(|root| depth(&root.path)).max()
        };
        let is_secret = is_env_name(folded.last_name()) && !(self.is_harmless_env)(path);
        let hidden = if is_secret { Some(depth(path)) } else { deepest(&self.hidden) };
        let read_only = write.then(|| deepest(&self.read_only).max(git_depth(&folded))).flatten();
        match read_only > hidden {
            true => read_only.map(|depth| (depth, Protection::ReadOnly)),
            false => hidden.map(|depth| (depth, Protection::Hidden)),
        }
    }
}

/// The depth of the innermost `.git` in `path`, or of a control in it or in a worktree's record.
fn git_depth(path: &Folded<'_>) -> Option<usize> {
    let mut found = None;
    let mut is_in_git = false;
    // Whether each of the last two names was `worktrees`.
    let mut above = [false; 2];
    for (depth, name) in path.names() {
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        let is_records = above[0] && (is("commondir") || is("config.worktree"));
        if is(".git") || is_records || (is_in_git && GIT_CONTROLS.into_iter().any(is)) {
            found = Some(depth);
        }
        is_in_git = is(".git");
        above = [above[1], is("worktrees")];
    }
    found
}

/// Whether `path` is named like a `.env` file, or like a copy that an editor or a person makes of one.
pub fn is_env_file(path: &Path) -> bool {
    is_env_name(Folded::new(path).last_name())
}

/// `.env`, `.env.local`, `.env~`, `#.env#`, `..env.swp` and `.env_old`, but not `.envrc`.
fn is_env_name(name: &[u8]) -> bool {
    let is_example = |end: &str| {
        name[name.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes())
    };
    let (marks, rest) = name.split_at(name.iter().take_while(|it| b".#~_".contains(it)).count());
    rest.split_at_checked(3).is_some_and(|(start, rest)| {
        marks.ends_with(b".")
            && start.eq_ignore_ascii_case(b"env")
            && !rest.first().is_some_and(u8::is_ascii_alphabetic)
            && !ENV_EXAMPLES.into_iter().any(is_example)
    })
}
