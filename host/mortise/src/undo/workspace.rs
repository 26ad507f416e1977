//! A workspace's undo history, from outside any conversation.

use std::path::Path;

use anyhow::Result;
use mortise_session::Session;

use super::{Changes, Direction, Proposal, rewind};
use crate::{Config, Home, Options, SessionChoice, Sessions, tools};

/// A session is named by its file or its id. With none named, all the workspace's changes count,
/// those of `mortise call` and MCP clients too.
pub struct Workspace {
    changes: Changes,
    sessions: Sessions,
}

impl Workspace {
    /// Loads no plugins. This blocks.
    ///
    /// # Errors
    ///
    /// If the undo store cannot be read.
    pub fn open(home: &Home, config: &Config, options: &Options) -> Result<Self> {
        Ok(Self {
            changes: Changes::read(tools::undo_alone(home, config, options)?)?,
            sessions: Sessions::of(home, options.workspace.as_deref())?,
        })
    }

    /// The nearest directory above this one where Mortise has changed files.
    pub fn above(&self) -> Option<&Path> {
        self.changes.history.workspace_above()
    }

    /// The changes of the last prompt or call that made any, or all those of `session`.
    pub fn diff(&self, session: Option<&Path>) -> Result<String> {
        let history = &self.changes.history;
        Ok(match session {
            Some(name) => self.changes.diff(&self.sessions.peek(Some(name))?, true),
            None => history.diff(&history.last_prompt(None)),
        })
    }

    /// Takes back the last prompt or call that changed files, or the last undo. It comes with the
    /// session that is to move along, unless that is gone or in use. `None` if there is nothing to do.
    pub fn propose(
        &self,
        direction: Direction,
        name: Option<&Path>,
        force: bool,
    ) -> Result<Option<(Proposal, Option<Session>)>> {
        let id = name
            .map(|name| self.sessions.peek(Some(name)))
            .transpose()?
            .map(|it| it.header().id.clone());
        let open = |id: &str| {
            let choice = SessionChoice::File(name.unwrap_or(id.as_ref()).to_owned());
            self.sessions.open(&choice, None).inspect_err(|error| tracing::info!("{error:#}")).ok()
        };
        let changes = &self.changes;
        let id = id.as_deref();
        let redo = || (direction == Direction::Redo).then(|| changes.redo(id, force)).flatten();
        if let Some(proposal) = changes.finish(id, direction, force).or_else(redo) {
            let session = proposal.rewind.as_ref().and_then(|rewind| open(&rewind.session));
            return Ok(Some((proposal, session)));
        }

        let steps = changes.history.last_prompt(id);
        let Some(first) = steps.first().filter(|_| direction == Direction::Undo) else {
            return Ok(None);
        };
        let session = first.position().and_then(|position| open(&position.session));
        let back = session.as_ref().zip(first.position()).and_then(|(session, position)| {
            let is_on_branch = session.ids_up_to(session.leaf_id()).contains(&*position.prompt);
            is_on_branch.then(|| rewind(session, session.parent_id(&position.prompt)))
        });
        Ok(Some((changes.take_back(&steps, back, force), session)))
    }
}
