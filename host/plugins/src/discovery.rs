//! The places that plugins are loaded from.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::Source;

/// Paths are real ones, so that naming a directory twice is no clash.
pub struct Discovery {
    pub bundled: Vec<Source>,
    /// Need not exist.
    pub default_directory: PathBuf,
    /// Files and directories.
    pub named: Vec<PathBuf>,
}

/// Changes whenever a file does: unlike the modification time, ctime cannot be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) device: u64,
    pub(crate) inode: u64,
    pub(crate) size: u64,
    pub(crate) seconds: i64,
    pub(crate) nanoseconds: i64,
}

impl Discovery {
    /// The bundled plugins, then the default directory's, then those that the user named.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let mut sources = self.bundled.clone();
        let (default, mut seen) = (Some(&self.default_directory), HashSet::new());
        for path in default.filter(|path| path.exists()).into_iter().chain(&self.named) {
            let found = Source::discover(path)?.into_iter();
            sources.extend(found.filter(|source| seen.insert(source.file().map(PathBuf::from))));
        }
        let files = sources[self.bundled.len()..].iter();
        let taken: HashSet<_> = files.map(|source| source.name.clone()).collect();
        sources.retain(|source| !(source.gives_way() && taken.contains(&source.name)));
        Ok(sources)
    }
}

impl Stamp {
    pub(crate) fn of(found: &std::fs::Metadata) -> Self {
        Self {
            device: found.dev(),
            inode: found.ino(),
            size: found.len(),
            seconds: found.ctime(),
            nanoseconds: found.ctime_nsec(),
        }
    }
}
