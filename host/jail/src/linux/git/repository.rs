//! Finds the repository that the workspace is in, without running git.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mortise_git::MAX_POINTER_BYTES;

use crate::Settings;

pub(super) struct Repository {
    /// The top of the work tree.
    pub(super) root: PathBuf,
    /// Where this work tree's index is.
    pub(super) own: PathBuf,
    /// Where the history is. It holds `own`.
    pub(super) common: PathBuf,
}

impl Repository {
    /// A repository of the whole home directory is not the workspace's to read.
    pub(super) fn around(Settings { workspace, home, .. }: &Settings) -> Option<Self> {
        let mut roots = workspace.ancestors().take_while(|root| !home.starts_with(root));
        let (root, git) =
            roots.find_map(|root| Some((root, fs::symlink_metadata(root.join(".git")).ok()?)))?;
        let (root, dot_git) = (root.to_owned(), root.join(".git"));
        if git.is_dir() {
            return Some(Self { root, own: dot_git.clone(), common: dot_git });
        }
        // Whoever wrote the workspace chose where its `.git` file points, so the other end has to
        // agree: a linked worktree's points back, and a submodule's is in a repository above.
        let own = pointer(&dot_git, "gitdir:")?;
        let is_above = |outer: &Path| own.starts_with(outer.join(".git/modules"));
        let common = if pointer(&own.join("gitdir"), "") == Some(dot_git) {
            own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.to_owned()
        } else {
            root.ancestors().skip(1).any(is_above).then(|| own.clone())?
        };
        // Two ends that are both in the work tree can agree on anything.
        let is_sound = common.join("HEAD").is_file() && !own.starts_with(&root);
        is_sound.then_some(Self { root, own, common })
    }
}

/// The real path that `file` names after `prefix`.
pub(super) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    fs::symlink_metadata(file).ok().filter(fs::Metadata::is_file)?;
    let mut text = Vec::new();
    File::open(file).ok()?.take(MAX_POINTER_BYTES).read_to_end(&mut text).ok()?;
    let path = OsStr::from_bytes(text.strip_prefix(prefix.as_bytes())?.trim_ascii());
    file.parent()?.join(path).canonicalize().ok()
}
