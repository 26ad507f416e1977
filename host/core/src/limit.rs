//! A limit on a run, and where the user set it.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub struct Limit<T> {
    pub value: T,
    /// `None` if a flag set it.
    pub agent_file: Option<PathBuf>,
}

impl<T> Limit<T> {
    /// A flag outranks the agent file at `path`.
    pub fn choose(flag: Option<T>, in_file: Option<T>, path: Option<&Path>) -> Option<Self> {
        let agent_file = path.filter(|_| flag.is_none()).map(PathBuf::from);
        Some(Self { value: flag.or(in_file)?, agent_file })
    }

    /// What the user calls it, given its key in an agent file.
    pub fn name(&self, key: &str) -> String {
        match &self.agent_file {
            Some(path) => format!("{key} in {}", path.display()),
            None => format!("--{}", key.replace('_', "-")),
        }
    }
}
