//! The slash commands that plugins registered.

use std::sync::Arc;

use super::Catalog;
use crate::{CommandDefinition, Entry};

#[derive(Clone)]
pub struct PluginCommand {
    pub plugin: Arc<Entry>,
    pub definition: CommandDefinition,
}

impl PluginCommand {
    /// `PLUGIN:NAME`, which no other command has.
    pub fn full_name(&self) -> String {
        format!("{}:{}", self.plugin.source.name, self.definition.name)
    }
}

impl Catalog {
    /// In the order of their plugins.
    pub fn slash_commands(&self) -> impl Iterator<Item = PluginCommand> {
        self.plugins.iter().flat_map(|plugin| {
            let definitions = plugin.offer.commands.iter().cloned();
            definitions.map(|definition| PluginCommand { plugin: Arc::clone(plugin), definition })
        })
    }

    /// The first of this name, or of this full name.
    pub fn slash_command(&self, name: &str) -> Option<PluginCommand> {
        self.slash_commands().find(|it| {
            it.definition.name.eq_ignore_ascii_case(name)
                || it.full_name().eq_ignore_ascii_case(name)
        })
    }
}
