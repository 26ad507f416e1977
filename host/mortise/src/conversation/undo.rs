//! Undo within a conversation.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Arrival, Conversation};
use crate::undo::{Changes, Direction, Proposal};

const OFF: &str = "undo is off, by --no-undo or by config.toml";

/// Each of these fails if undo is off, or its store cannot be read.
impl Conversation {
    /// What taking back the last prompt, or the last undo, would do. `None` if there is none. With
    /// `force` it also overwrites what somebody else has changed since.
    pub async fn propose(&self, direction: Direction, force: bool) -> Result<Option<Proposal>> {
        Ok(self.changes().await?.propose(&self.session, direction, force))
    }

    /// What going to just after the entry `id`, or with `None` to the start, would do to the files.
    pub async fn propose_move(&self, id: Option<&str>) -> Result<Proposal> {
        Ok(self.changes().await?.propose_move(&self.session, id))
    }

    /// Moves the files and this conversation, and gives what was done.
    pub async fn carry_out(&mut self, proposal: Proposal) -> Result<Proposal> {
        let done = proposal.carry_out(Some(&mut self.session)).await;
        self.arrive(Arrival::Move);
        done
    }

    /// What the last prompt changed in files, or the whole of the current branch, as a unified diff.
    pub async fn diff(&self, is_whole: bool) -> Result<String> {
        Ok(self.changes().await?.diff(&self.session, is_whole))
    }

    pub(crate) fn has_undo(&self) -> bool {
        self.mortise.toolbox.undo().is_some()
    }

    async fn changes(&self) -> Result<Changes> {
        let undo = Arc::clone(self.mortise.toolbox.undo().context(OFF)?);
        tokio::task::spawn_blocking(|| Changes::read(undo)).await?
    }
}
