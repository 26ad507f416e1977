//! Turns the paths in rules and declarations into the real ones that the policy compares.

use std::collections::HashMap;
use std::ffi::OsString;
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
        self.tracer().trace(path)
    }

    pub fn real(&self, path: &Path) -> PathBuf {
        self.trace(path).0
    }

    /// For following many paths at one moment.
    pub fn tracer(&self) -> Tracer<'_> {
        Tracer { places: self, untrusted: None, targets: HashMap::new(), links: Vec::new() }
    }

    /// Follows no link inside the workspace. Whoever wrote the workspace chose where those lead,
    /// and must not thereby choose what a grant gives.
    pub fn for_grant(&self, path: &Path) -> PathBuf {
        Tracer { untrusted: Some(&self.workspace), ..self.tracer() }.trace(path).0
    }
}

/// Asks the disk once about each directory on the way.
pub struct Tracer<'a> {
    places: &'a Places,
    untrusted: Option<&'a Path>,
    /// `None` for what is no link.
    targets: HashMap<OsString, Option<PathBuf>>,
    links: Vec<PathBuf>,
}

impl Tracer<'_> {
    /// As [`Places::trace`].
    pub fn trace(&mut self, path: &Path) -> (PathBuf, Vec<PathBuf>) {
        let path = self.places.absolute(path);
        let real = mortise_policy::resolve(&path, true, self).ok().flatten();
        (real.unwrap_or(path), std::mem::take(&mut self.links))
    }
}

impl Disk for Tracer<'_> {
    fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        if self.untrusted.is_some_and(|tree| path.starts_with(tree)) {
            return None;
        }
        let target = self.targets.entry(path.into()).or_insert_with(|| fs::read_link(path).ok());
        target.clone().inspect(|_| self.links.push(path.to_owned()))
    }

    fn leave(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}
