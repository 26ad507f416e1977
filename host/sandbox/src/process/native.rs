//! `exec:`: native programs, in the jail.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Invocation;
use crate::gate::Gate;
use crate::guest::Guest;

/// One plugin's jail.
#[derive(Default)]
pub(crate) struct Programs;

/// Dropping it ends the program and all that it started.
pub(super) enum Child {}

impl Child {
    pub(super) fn status(&mut self) -> Option<u8> {
        match *self {}
    }
    pub(super) fn kill(&mut self) {
        match *self {}
    }
    /// Leaves what the program started running, if the program itself has ended.
    pub(super) fn release(self) {
        match self {}
    }
}

impl AsFd for Child {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

pub(super) async fn spawn(_: &mut Guest, _: PathBuf, _: Invocation) -> Result<Child> {
    bail!("the jail is not wired in yet")
}
pub(super) fn which(_: &Gate, _: &OsStr, _: &OsStr) -> Option<PathBuf> {
    None
}
pub(super) fn environment(_: &Gate) -> Vec<(OsString, OsString)> {
    Vec::new()
}
