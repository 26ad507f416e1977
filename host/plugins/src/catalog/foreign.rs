//! Plugins whose authors never heard of Mortise: shell commands, and plain components.

use super::Catalog;
use crate::{Entry, ToolDefinition};

impl Catalog {
    /// Tells the model of the commands that the user installed, if it has the shell that runs them.
    pub fn command_context(&self) -> Vec<String> {
        let installed = self.commands().filter(|command| !command.source.is_bundled());
        let names: Vec<_> = installed.map(|command| command.source.name.as_str()).collect();
        if names.is_empty() || !self.offered().any(|tool| tool.spec.name == "bash") {
            return Vec::new();
        }
        vec![format!(
            "The user has installed these commands for `bash`: {}. `NAME --help` may say what one does.",
            names.join(", ")
        )]
    }

    /// A plain component's function cannot be renamed, so where its name is taken, its tool gets
    /// the plugin's in front.
    pub(super) fn under_free_name(&self, plugin: &Entry, tool: &ToolDefinition) -> ToolDefinition {
        let mut tool = tool.clone();
        let name = &tool.spec.name;
        if plugin.offer.is_plain
            && self.tools.iter().any(|other| other.spec.name == *name)
            && !self.selection.replace.contains(name)
        {
            tool.spec.name = plugin.qualified(name);
        }
        tool
    }
}
