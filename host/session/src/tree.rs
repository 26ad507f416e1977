//! Where each entry is in the log, and which one it follows. Entries themselves stay on disk.

use std::collections::HashMap;
use std::ops::Range;

use mortise_core::{Usage, random};

use crate::format::{Kind, Outline};

#[derive(Default)]
pub(crate) struct Tree {
    /// In file order, so a parent comes before its children.
    pub(crate) nodes: Vec<Node>,
    by_id: HashMap<String, usize>,
    /// Of every branch: all of it was paid for.
    pub(crate) usage: Usage,
}

pub(crate) struct Node {
    pub(crate) id: String,
    pub(crate) parent: Option<usize>,
    pub(crate) kind: Kind,
    pub(crate) span: Range<u64>,
}

impl Tree {
    /// An entry whose parent was lost follows the entry before it, so that damage to one line
    /// does not cut off all that came earlier.
    pub(crate) fn add_read(&mut self, outline: Outline<'_>, span: Range<u64>) {
        let previous = self.last();
        let parent = outline.parent_id.as_deref().and_then(|id| match previous {
            Some(previous) if self.nodes[previous].id == id => Some(previous),
            _ => self.find(id).or(previous),
        });
        let (kind, usage) = (outline.kind(), outline.usage());
        self.add(Node { id: outline.id, parent, kind, span }, usage);
    }

    pub(crate) fn add(&mut self, node: Node, usage: Usage) -> usize {
        self.usage += usage;
        self.by_id.insert(node.id.clone(), self.nodes.len());
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.nodes.len().checked_sub(1)
    }

    pub(crate) fn new_id(&self) -> String {
        loop {
            let id = format!("{:08x}", random() >> 32);
            if self.find(&id).is_none() {
                return id;
            }
        }
    }

    /// For each entry, its nearest ancestor that is a message.
    pub(crate) fn earlier_messages(&self) -> Vec<Option<usize>> {
        let mut earlier = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let nearest =
                |at: usize| if self.nodes[at].kind.is_message() { Some(at) } else { earlier[at] };
            earlier.push(node.parent.and_then(nearest));
        }
        earlier
    }

    /// From the root to `leaf`.
    pub(crate) fn branch(&self, leaf: Option<usize>) -> Vec<usize> {
        let mut branch: Vec<_> = std::iter::successors(leaf, |&at| self.nodes[at].parent).collect();
        branch.reverse();
        branch
    }
}
