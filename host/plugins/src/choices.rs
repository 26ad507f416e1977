//! Which tools the plugins that steer have left on offer.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

/// By the plugin that chose them. A tool is on offer if every choice has it.
#[derive(Default)]
pub struct ToolChoices(Mutex<BTreeMap<String, BTreeSet<String>>>);

impl ToolChoices {
    /// `None` takes the plugin's choice back.
    pub fn set(&self, plugin: &str, tools: Option<Vec<String>>) {
        let mut choices = self.0.lock();
        match tools {
            Some(tools) => choices.insert(plugin.into(), tools.into_iter().collect()),
            None => choices.remove(plugin),
        };
    }

    /// Keeps those of the plugins that pass.
    pub fn retain(&self, is_kept: impl Fn(&str) -> bool) {
        self.0.lock().retain(|plugin, _| is_kept(plugin));
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// A plugin that has left `tool` out, if any has.
    pub fn left_out_by(&self, tool: &str) -> Option<String> {
        self.0
            .lock()
            .iter()
            .find(|(_, tools)| !tools.contains(tool))
            .map(|(plugin, _)| plugin.clone())
    }
}
