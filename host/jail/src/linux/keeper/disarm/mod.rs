//! No mount can keep a program from making a `.git` in a tree that it may write. So when it ends,
//! the keeper finds the repositories that are new, and leaves nothing in them for git to run.

mod config;
mod repository;

use std::collections::HashMap;
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::paths::{from_host, on_host, open_on_host};
use crate::platform::view::{Found, Survey};
use crate::platform::wire::{Mount, Spawn};

/// A device and an inode, which stay with a repository that is moved. A birth time would not do:
/// on an overlay it changes with the first write.
type Identity = (u64, u64);

/// Where one program could make repositories, and which were there before it.
pub(super) struct Watch {
    /// The keeper's paths, which do not overlap.
    trees: Vec<PathBuf>,
    /// Whether each mount is a writable one of the host's. Parents come first.
    mounts: Vec<(PathBuf, bool)>,
    /// Held open, so that no new one is given the same inode.
    old: HashMap<Identity, Option<OwnedFd>>,
    own: Option<PathBuf>,
    granted: Vec<PathBuf>,
}

impl Watch {
    pub(super) fn new(Spawn { layout, repositories, .. }: &Spawn) -> Self {
        let is_writable = |mount: &Mount| matches!(mount, Mount::Host { writable: true, .. });
        // An old repository moves with the directory around it, and leaves its path to a new one.
        let is_placeholder = |path: &Path| layout.placeholders.iter().any(|it| it.path == path);
        let stays = |path: &Path| !path.ends_with(".git") || is_placeholder(path);
        let steps = layout.steps.iter().filter(|step| stays(&step.at));
        let mounts: Vec<_> =
            steps.map(|step| (step.at.clone(), is_writable(&step.mount))).collect();
        // Elsewhere there is no telling which are old.
        let is_surveyed = |path: &Path| repositories.surveyed.iter().any(|it| path.starts_with(it));
        let trees = mounts.iter().filter(|(path, is_writable)| *is_writable && is_surveyed(path));
        let mut trees: Vec<_> = trees.map(|(path, _)| on_host(path)).collect();
        trees.dedup_by(|inner, outer| inner.starts_with(outer));
        let old = repositories.found.iter().map(Path::new);
        let old = old.filter_map(|git| Some((identity(git)?, open_on_host(git).ok()))).collect();
        let own = repositories.own.as_ref().map(Into::into);
        let granted = repositories.granted.iter().map(Into::into).collect();
        Self { trees, mounts, old, own, granted }
    }

    /// Returns the paths that it had to switch off.
    pub(super) fn disarm(&self, survey: &mut Survey) -> Vec<PathBuf> {
        let found = survey.of(&self.trees).into_iter().filter(|(_, found)| *found == Found::Git);
        let new = found.map(|(git, _)| from_host(&git)).filter(|git| self.is_new(git));
        new.flat_map(|git| repository::disarm(&git, self)).collect()
    }

    fn is_new(&self, git: &Path) -> bool {
        identity(git).is_some_and(|it| !self.old.contains_key(&it)) && self.is_writable(git)
    }

    fn is_writable(&self, path: &Path) -> bool {
        let innermost = self.mounts.iter().rfind(|(mount, _)| path.starts_with(mount));
        innermost.is_some_and(|(_, is_writable)| *is_writable)
    }

    fn is_granted(&self, path: &Path) -> bool {
        self.granted.iter().any(|granted| granted == path)
    }
}

fn identity(path: &Path) -> Option<Identity> {
    let found = fs::symlink_metadata(on_host(path)).ok()?;
    Some((found.dev(), found.ino()))
}
