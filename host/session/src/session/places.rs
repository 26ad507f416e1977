//! Finding places in a session's tree, and moving there for good.

use std::collections::HashSet;

use anyhow::Result;

use super::{Session, TreeMessage};
use crate::format::{Entry, Kind};

impl Session {
    /// Like [`Self::branch`], and the session also opens there from now on.
    pub fn rewind(&mut self, id: Option<&str>) -> Result<()> {
        self.branch(id)?;
        Ok(self.write(&Entry::Rewind).map(drop)?)
    }

    pub fn has_entry(&self, id: &str) -> bool {
        self.tree.find(id).is_some()
    }

    /// The entry that `id` follows, of whatever kind.
    pub fn parent_id(&self, id: &str) -> Option<&str> {
        let parent = self.tree.nodes[self.tree.find(id)?].parent?;
        Some(&self.tree.nodes[parent].id)
    }

    /// The user's messages on the current branch, oldest first.
    pub fn prompts(&self) -> impl Iterator<Item = TreeMessage> {
        self.messages().filter(|it| it.is_current && it.message.is_prompt())
    }

    /// The latest message of the user's on the current branch.
    pub fn last_prompt_id(&self) -> Option<&str> {
        self.nearest(self.leaf, |kind| kind == Kind::User)
    }

    /// The entry `id` and all before it.
    pub fn ids_up_to(&self, id: Option<&str>) -> HashSet<&str> {
        let branch = self.tree.branch(id.and_then(|id| self.tree.find(id)));
        branch.into_iter().map(|at| &*self.tree.nodes[at].id).collect()
    }

    /// Whether the current branch has the same messages as the one that ends at `id`.
    pub fn is_at(&self, id: Option<&str>) -> bool {
        let last_message = |from| self.nearest(from, Kind::is_message);
        last_message(self.leaf) == last_message(id.and_then(|id| self.tree.find(id)))
    }

    fn nearest(&self, from: Option<usize>, is_wanted: impl Fn(Kind) -> bool) -> Option<&str> {
        let nodes = &self.tree.nodes;
        let mut upwards = std::iter::successors(from, |&at| nodes[at].parent).map(|at| &nodes[at]);
        upwards.find(|node| is_wanted(node.kind)).map(|node| &*node.id)
    }
}
