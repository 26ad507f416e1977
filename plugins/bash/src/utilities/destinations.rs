//! Which source goes where, for `cp`, `mv` and `ln`.

use std::fs::Metadata;
use std::io;

use super::{Context, Options};
use crate::Bytes;
use crate::paths::{base_name, join};

pub struct Destinations {
    sources: Vec<Bytes>,
    pub target: Bytes,
    /// Whether the target must, or must not, be taken for a directory.
    is_directory: Option<bool>,
}

impl Destinations {
    pub fn parse(options: &Options) -> Option<Self> {
        let mut sources = options.operands.clone();
        let target = options.value("t").map(Bytes::from).or_else(|| sources.pop())?;
        let is_directory = match (options.has("t") || sources.len() > 1, options.has("T")) {
            (true, true) => return None,
            (false, false) => None,
            (is_directory, _) => Some(is_directory),
        };
        (!sources.is_empty()).then_some(Self { sources, target, is_directory })
    }

    /// Takes the target for a plain name if `is_name` says so.
    pub fn unless(self, is_name: impl Fn(&[u8]) -> bool) -> Self {
        Self { is_directory: self.is_directory.or(is_name(&self.target).then_some(false)), ..self }
    }

    pub fn pairs(self, context: &mut Context) -> Vec<(Bytes, Bytes)> {
        let found = context.directory.stat(&self.target);
        let is_directory =
            found.as_ref().is_ok_and(Metadata::is_dir) && self.is_directory != Some(false);
        if self.is_directory == Some(true) && !is_directory {
            context.attempt(
                "target",
                &self.target,
                found.and(Err::<(), _>(io::Error::other("Not a directory"))),
            );
            return Vec::new();
        }
        let place = |source: &[u8]| match base_name(source) {
            _ if !is_directory => self.target.clone(),
            b".." | b"/" => join(&self.target, b"."),
            name => join(&self.target, name),
        };
        self.sources.iter().map(|source| (source.clone(), place(source))).collect()
    }
}
