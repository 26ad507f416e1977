//! Taking back what tools did to files, and the conversation with it.
//!
//! ```no_run
//! use mortise::undo::{Direction, Workspace};
//! use mortise::{Config, Home, Options};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let home = Home::locate()?;
//! let workspace = Workspace::open(&home, &Config::load(&home)?, &Options::default())?;
//! print!("{}", workspace.diff(None)?);
//! if let Some((proposal, mut session)) = workspace.propose(Direction::Undo, None, false)? {
//!     let done = proposal.carry_out(session.as_mut()).await?;
//!     println!("{} paths were left", done.left().len());
//! }
//! # Ok(())
//! # }
//! ```

mod workspace;

use std::sync::Arc;

use anyhow::Result;
use mortise_session::Session;
pub use mortise_undo::{Action, Left, Reason, Unkept, Verb};
use mortise_undo::{History, Plan, Rewind, Step, Undo};

pub use self::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Redo => "redo",
        }
    }
}

/// What an undo or a redo would do, or once it is carried out, what it did.
pub struct Proposal {
    undo: Arc<Undo>,
    plan: Plan,
    rewind: Option<Rewind>,
}

/// One workspace's steps, with the means to take them back.
pub(crate) struct Changes {
    undo: Arc<Undo>,
    history: History,
}

impl Changes {
    /// This blocks.
    pub(crate) fn read(undo: Arc<Undo>) -> Result<Self> {
        Ok(Self { history: undo.history()?, undo })
    }

    /// Finishes what was cut short, or takes back the last prompt or the last undo of `session`.
    pub(crate) fn propose(
        &self,
        session: &Session,
        direction: Direction,
        force: bool,
    ) -> Option<Proposal> {
        let id = Some(&*session.header().id);
        self.finish(id, direction, force).or_else(|| match direction {
            Direction::Redo => self.redo(id, force),
            Direction::Undo => {
                let prompt = session.last_prompt_id()?;
                let steps = self.since_prompt(session, prompt);
                Some(self.take_back(
                    &steps,
                    Some(rewind(session, session.parent_id(prompt))),
                    force,
                ))
            }
        })
    }

    /// Makes the files as they were just after the entry `to`, on whichever branch that is.
    pub(crate) fn propose_move(&self, session: &Session, to: Option<&str>) -> Proposal {
        let there = session.ids_up_to(to);
        let is_there = |step: &&Step| step.position().is_some_and(|it| there.contains(&*it.entry));
        let in_session = |step: &&Step| {
            step.position()
                .is_some_and(|it| session.has_entry(&it.entry) && session.has_entry(&it.prompt))
        };
        let undone: Vec<_> =
            self.history.applied().filter(in_session).filter(|it| !is_there(it)).collect();
        let redone: Vec<_> = self.history.undone().filter(in_session).filter(is_there).collect();
        self.proposal(self.history.plan(&undone, &redone, false), Some(rewind(session, to)))
    }

    /// Of the last prompt on the current branch, or of all of it.
    pub(crate) fn diff(&self, session: &Session, is_whole: bool) -> String {
        let steps = match session.last_prompt_id().filter(|_| !is_whole) {
            Some(prompt) => self.since_prompt(session, prompt),
            None => self.on_branch(session).collect(),
        };
        self.history.diff(&steps)
    }

    fn on_branch<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a Step> {
        // A fork has its parent's ids, and so its steps.
        let branch = session.ids_up_to(session.leaf_id());
        self.history.applied().filter(move |step| {
            step.position()
                .is_some_and(|it| branch.contains(&*it.entry) && branch.contains(&*it.prompt))
        })
    }

    fn since_prompt<'a>(&'a self, session: &'a Session, prompt: &str) -> Vec<&'a Step> {
        let is_of_prompt = |step: &&Step| step.position().is_some_and(|it| it.prompt == prompt);
        self.on_branch(session).filter(is_of_prompt).collect()
    }

    fn finish(&self, session: Option<&str>, direction: Direction, force: bool) -> Option<Proposal> {
        let step = self.history.unfinished(force)?;
        let restore = step.restore()?;
        let rewind = restore.rewind.clone();
        let is_meant = restore.is_redo() == (direction == Direction::Redo)
            && session.is_none_or(|id| rewind.as_ref().is_some_and(|it| it.session == id));
        is_meant.then(|| self.proposal(self.history.plan_rest(step, force), rewind))
    }

    fn take_back(&self, steps: &[&Step], rewind: Option<Rewind>, force: bool) -> Proposal {
        self.proposal(self.history.plan(steps, &[], force), rewind)
    }

    fn redo(&self, session: Option<&str>, force: bool) -> Option<Proposal> {
        let undo = self.history.last_undo(session)?;
        let rewind = undo.restore()?.rewind.clone();
        let back =
            rewind.map(|Rewind { session, from, to }| Rewind { session, from: to, to: from });
        Some(self.proposal(self.history.plan_redo(undo, force), back))
    }

    fn proposal(&self, plan: Plan, rewind: Option<Rewind>) -> Proposal {
        Proposal { undo: Arc::clone(&self.undo), plan, rewind }
    }
}

fn rewind(session: &Session, to: Option<&str>) -> Rewind {
    Rewind {
        session: session.header().id.clone(),
        from: session.leaf_id().map(String::from),
        to: to.map(String::from),
    }
}

impl Proposal {
    pub fn actions(&self) -> Vec<Action> {
        self.plan.actions()
    }

    /// The paths that do not get all the way back, and why.
    pub fn left(&self) -> Vec<Left> {
        self.plan.left()
    }

    /// Whether it has nothing to say of files.
    pub fn is_empty(&self) -> bool {
        self.plan.is_empty()
    }

    /// Whether `session` moves with the files. It does not if it has gone on since.
    pub fn moves(&self, session: &Session) -> bool {
        let rewind = self.rewind.as_ref();
        rewind.is_some_and(|it| {
            it.session == session.header().id && session.is_at(it.from.as_deref())
        })
    }

    /// Once this is polled, both the files and `session` move, even if it is then dropped.
    ///
    /// # Errors
    ///
    /// If the store or the session cannot be written. A file that cannot be restored is among
    /// [`Self::left`] instead.
    pub async fn carry_out(mut self, session: Option<&mut Session>) -> Result<Self> {
        let mut moved = session.filter(|session| self.moves(session)).zip(self.rewind.clone());
        if let Some((session, rewind)) = &mut moved {
            session.rewind(rewind.to.as_deref())?;
        }
        let restore = move || self.undo.restore(&mut self.plan, self.rewind.clone()).map(|()| self);
        let done = tokio::task::spawn_blocking(restore).await?;
        if let Some((session, rewind)) = moved.filter(|_| done.is_err()) {
            session.rewind(rewind.from.as_deref())?;
        }
        done
    }
}
