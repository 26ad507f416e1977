//! The MCP servers in a catalog. A few tools go into the request. Many stay out of it, and the model
//! finds them through the shell's `tool`.

use std::sync::Arc;

use mortise_servers::McpOffer;

use super::{Catalog, Problem, Tool};
use crate::servers::Listed;
use crate::{Entry, Server, ServerPrompt};

/// For all the servers together that leave the choice to Mortise.
const MAX_DIRECT_TOOLS: usize = 30;
const MAX_DIRECT_BYTES: usize = 24 << 10;

impl Catalog {
    /// Adds these after the plugins, with the tools that they are known to have.
    pub fn with_servers(mut self, servers: Vec<Arc<Server>>) -> Self {
        let listed: Vec<_> = servers.iter().map(Server::listed).collect();
        let offer = |listed: &Listed| listed.server.description().offer;
        let open = || listed.iter().filter(|it| offer(it) == McpOffer::Auto).map(|it| &it.known);
        let are_few = open().map(|known| known.head.count).sum::<usize>() <= MAX_DIRECT_TOOLS
            && open().map(|known| known.bytes()).sum::<usize>() <= MAX_DIRECT_BYTES;
        let has_shell = self.selection.only.is_none()
            && !self.selection.denies_nested_calls
            && self.offered().any(|tool| tool.spec.name == "bash");
        for listed in listed {
            let is_direct = match offer(&listed) {
                McpOffer::Auto => are_few,
                McpOffer::Direct => true,
                McpOffer::Shell => false,
            };
            let source = listed.server.source.clone();
            let entry = Entry::of_server(&self.cache, listed, is_direct || !has_shell);
            match self.add(entry.into()) {
                Ok(()) => {}
                Err(cause) => self.problems.push(Problem { source, cause }),
            }
        }
        self.servers = servers;
        self
    }

    /// Those that loaded.
    pub fn servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.listed().map(|listed| &listed.server)
    }

    pub fn server_prompts(&self) -> impl Iterator<Item = ServerPrompt> {
        self.listed().flat_map(Listed::prompts)
    }

    /// The tools on offer, and then those that stay out of the request.
    pub fn reachable(&self) -> impl Iterator<Item = &Tool> {
        self.offered().chain(self.in_shell())
    }

    /// What the system prompt says of the servers.
    pub fn server_context(&self) -> Vec<String> {
        let mut context = Vec::new();
        let mut in_shell = Vec::new();
        for entry in &self.plugins {
            let Some(Listed { server, known }) = &entry.server else { continue };
            let name = server.description().name();
            if entry.is_in_shell() {
                in_shell.push(format!("\n- {name}: {}…", known.head.sample));
            } else if self.offered().any(|tool| Arc::ptr_eq(&tool.plugin, entry)) {
                let instructions = known.head.instructions.as_ref();
                context.extend(
                    instructions.map(|it| format!("The MCP server {name} says of its tools: {it}")),
                );
            }
        }
        context.extend((!in_shell.is_empty()).then(|| {
            format!(
                "These MCP servers have more tools, named mcp__SERVER__TOOL. In bash, find one with \
                 `tool --search WORDS | head`, read `tool NAME --help`, and call it with `tool NAME --param value`.{}",
                in_shell.concat()
            )
        }));
        context
    }

    pub(super) fn in_shell(&self) -> &[Tool] {
        self.in_shell.get_or_init(|| {
            let entries = self.plugins.iter().filter(|entry| entry.is_in_shell());
            let tools = entries.flat_map(|entry| {
                let definitions = entry.server.iter().flat_map(Listed::definitions);
                definitions.map(|definition| self.tool(entry, definition))
            });
            tools
                .filter(|tool| self.offered().all(|other| other.spec.name != tool.spec.name))
                .collect()
        })
    }

    fn listed(&self) -> impl Iterator<Item = &Listed> {
        self.plugins.iter().filter_map(|plugin| plugin.server.as_ref())
    }
}
