//! Reading a session while a run has it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Session;
use crate::log::{Log, Unsaved};
use crate::scan::Scan;

/// Where a session is kept and where it stood. It costs nothing until it is read.
#[derive(Clone)]
pub struct SessionWindow {
    path: Option<PathBuf>,
    unsaved: Unsaved,
    leaf: Option<usize>,
}

impl Session {
    pub fn window(&self) -> SessionWindow {
        SessionWindow {
            path: self.log.path.clone(),
            unsaved: self.log.unsaved.clone(),
            leaf: self.leaf,
        }
    }
}

impl SessionWindow {
    /// A copy to look at, as [`Session::peek`] gives, also of a session that is not saved.
    pub fn read(&self) -> Result<Session> {
        let read = || {
            let log = Log::peek_at(self.path.as_deref(), &self.unsaved)?;
            let scan = Scan::of(&log, |_| false)?;
            let mut session = Session::load(log, scan)?;
            if self.leaf < session.leaf {
                session.move_to(self.leaf)?;
            }
            anyhow::Ok(session)
        };
        read().context("cannot read the session")
    }
}
