//! Systems without Linux's namespaces, where there is no jail.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mortise_policy::Policy;

use crate::{Child, Error, Launch, NetworkRights, Notice, Obstacle, Settings};

#[derive(Default)]
pub(crate) struct Publisher {}

impl Publisher {
    /// With no jail, a program listens on the machine's own ports.
    pub(crate) fn open(&self, _: u16) -> io::Result<()> {
        Ok(())
    }
}

pub fn listening_ports() -> Vec<u16> {
    Vec::new()
}

#[derive(Default)]
pub(crate) struct Jail {}

impl Jail {
    /// A program that runs here at all runs unjailed, and sees every file.
    pub(crate) fn settings_of(&self, _: &Settings, _: &str) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn locate(&self, _: &Settings, path: &Path, _: &Policy) -> Option<PathBuf> {
        path.canonicalize().ok()
    }

    pub(crate) fn prepare(&self, _: &Arc<Settings>, _: &Policy) {}

    pub(crate) fn spawn(
        &self,
        _: &Settings,
        _: Launch<'_>,
        _: &Policy,
        _: Arc<dyn NetworkRights>,
    ) -> Result<Child, Error> {
        Err(Error::Unavailable(Obstacle::NotLinux.into()))
    }

    pub(crate) fn is_available(&self, _: &Settings) -> bool {
        false
    }

    pub(crate) fn activity(&self) -> Option<u64> {
        None
    }

    pub(crate) fn take_notices(&self) -> Vec<Notice> {
        Vec::new()
    }

    pub(crate) fn close(self) -> Vec<Notice> {
        Vec::new()
    }
}

pub enum Service {}

impl Service {
    pub fn start(_: &Path, _: &[String]) -> io::Result<Self> {
        Err(io::Error::other("it needs Linux"))
    }

    pub fn accept(&self) -> Option<Invocation> {
        match *self {}
    }

    pub(crate) fn commands(&self, _: bool) -> PathBuf {
        match *self {}
    }
}

impl AsFd for Service {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

pub enum Invocation {}

impl Invocation {
    pub fn directory(&self) -> &[u8] {
        match *self {}
    }

    pub fn arguments(&self) -> std::iter::Empty<&[u8]> {
        match *self {}
    }

    pub fn open(&mut self, _: u8) -> io::Result<OwnedFd> {
        match *self {}
    }

    pub fn exit(self, _: u8) {}
}

impl AsFd for Invocation {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}
