//! Turns the paths in rules and declarations into the real ones that the policy compares.

use std::path::{Path, PathBuf};
use std::{fs, io};

use mortise_policy::Disk;

#[derive(Clone, Debug)]
pub struct Places {
    /// Absolute and free of links.
    pub workspace: PathBuf,
    /// The user's home directory, which `~` stands for.
    pub home: PathBuf,
}

impl Places {
    /// Expands `~`, and starts a relative path from the workspace.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~")
            .map_or_else(|_| self.workspace.join(path), |rest| self.home.join(rest))
    }

    /// The file that `path` leads to, which need not exist, and the links on the way.
    pub fn trace(&self, path: &Path) -> (PathBuf, Vec<PathBuf>) {
        self.resolve(path, None)
    }

    pub fn real(&self, path: &Path) -> PathBuf {
        self.trace(path).0
    }

    /// Follows no link inside the workspace. Whoever wrote the workspace chose where those lead,
    /// and must not thereby choose what a grant gives.
    pub fn for_grant(&self, path: &Path) -> PathBuf {
        self.resolve(path, Some(&self.workspace)).0
    }

    fn resolve(&self, path: &Path, untrusted: Option<&Path>) -> (PathBuf, Vec<PathBuf>) {
        let path = self.absolute(path);
        let mut disk = Tracer { untrusted, links: Vec::new() };
        let real = mortise_policy::resolve(&path, true, &mut disk).ok().flatten();
        (real.unwrap_or(path), disk.links)
    }
}

struct Tracer<'a> {
    untrusted: Option<&'a Path>,
    links: Vec<PathBuf>,
}

impl Disk for Tracer<'_> {
    fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        if self.untrusted.is_some_and(|tree| path.starts_with(tree)) {
            return None;
        }
        fs::read_link(path).ok().inspect(|_| self.links.push(path.to_owned()))
    }

    fn leave(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}
