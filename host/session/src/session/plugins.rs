//! What plugins leave in a session: their state, and what they have used of the model.

use std::io;

use mortise_core::{StateChange, Usage};

use super::Session;
use crate::format::Entry;
use crate::replay::Branch;

impl Session {
    /// Those of the current branch, oldest first.
    pub fn state_changes(&self) -> Vec<StateChange> {
        Branch::to(self.leaf, &self.tree, &self.log).state_changes()
    }

    pub fn add_state_change(&mut self, change: &StateChange) -> io::Result<()> {
        self.write(&Entry::PluginState(change)).map(drop)
    }

    pub fn add_plugin_usage(&mut self, usage: Usage) -> io::Result<()> {
        self.write(&Entry::PluginUsage { usage }).map(drop)
    }
}
