//! Systems without Linux's namespaces, where there is no jail.

use std::path::{Path, PathBuf};

use mortise_policy::Policy;

use crate::{Child, Error, Launch, Notice, Reporter, Settings};

#[derive(Default)]
pub(crate) struct Publisher {}

#[derive(Default)]
pub(crate) struct Jail {}

impl Jail {
    /// A program that runs here at all runs unjailed, and sees every file.
    pub(crate) fn locate(&self, _: &Settings, path: &Path, _: &Policy) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    pub(crate) fn spawn(
        &self,
        _: &Settings,
        _: Launch<'_>,
        _: &Policy,
        _: Reporter,
    ) -> Result<Child, Error> {
        Err(Error::Unavailable("it needs Linux".into()))
    }

    pub(crate) fn take_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    pub(crate) fn close(self) -> Vec<Notice> {
        Vec::new()
    }
}
