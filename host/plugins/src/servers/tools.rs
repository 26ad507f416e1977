//! From what a server lists to tools that every model API takes.

use mortise_core::ToolSpec;
use mortise_servers::{Listing, McpServer, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::definition::MAX_NAME_LENGTH;
use crate::dispatch::Schema;
use crate::sha256;

const MAX_DESCRIPTION_CHARACTERS: usize = 8000;
const MAX_SCHEMA_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub(super) struct ServerTool {
    pub(super) spec: ToolSpec,
    pub(super) action: Action,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Action {
    /// With the server's own name for the tool.
    Call(String),
    ListResources,
    ReadResource,
}

/// A name goes to the first tool that claims it.
pub(super) fn of(listing: &Listing, server: &McpServer) -> Vec<ServerTool> {
    let own = listing.tools.iter().filter(|tool| server.enables(&tool.name));
    let own = own.map(|tool| convert(tool, server));
    let resources = listing.has_resources.then(|| for_resources(server));
    let mut tools: Vec<ServerTool> = Vec::new();
    for tool in own.chain(resources.into_iter().flatten()) {
        if tools.iter().all(|other| other.spec.name != tool.spec.name) {
            tools.push(tool);
        }
    }
    tools
}

/// `mcp__SERVER__NAME`. One that has to be changed or cut ends in a hash, to stay apart from the rest.
pub(super) fn full_name(server: &McpServer, name: &str) -> String {
    let whole = server.prefix() + name;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if whole.len() <= MAX_NAME_LENGTH && whole.chars().all(is_legal) {
        return whole;
    }
    let legal = whole.chars().map(|c| if is_legal(c) { c } else { '_' });
    let start: String = legal.take(MAX_NAME_LENGTH - 7).collect();
    format!("{start}_{:.6}", sha256(name.as_bytes()))
}

fn convert(tool: &Tool, server: &McpServer) -> ServerTool {
    let mut description = tool.description.clone().unwrap_or_default();
    let mut parameters = Value::from(tool.input_schema.as_object().cloned().unwrap_or_default());
    if parameters["type"].is_null() {
        parameters["type"] = "object".into();
    }
    // A provider refuses the whole request for one bad schema, so such a one is given as text.
    let schema = parameters.to_string();
    if schema.len() > MAX_SCHEMA_BYTES || Schema::vet(&parameters).is_err() {
        description += &format!("\nIts parameters: {schema}");
        parameters = json!({ "type": "object" });
    }
    let spec = ToolSpec {
        name: full_name(server, &tool.name),
        description: description.chars().take(MAX_DESCRIPTION_CHARACTERS).collect(),
        parameters,
        sequential: !tool.only_reads(),
    };
    ServerTool { spec, action: Action::Call(tool.name.clone()) }
}

fn for_resources(server: &McpServer) -> [ServerTool; 2] {
    let tool = |name, does: &str, parameter: &str, required: &[&str], action| {
        let properties = json!({ parameter: { "type": "string" } });
        let spec = ToolSpec {
            name: full_name(server, name),
            description: format!("{does} of the MCP server {}.", server.name()),
            parameters: json!({ "type": "object", "properties": properties, "required": required }),
            sequential: false,
        };
        ServerTool { spec, action }
    };
    [
        tool("list_resources", "Lists the resources", "cursor", &[], Action::ListResources),
        tool("read_resource", "Reads a resource", "uri", &["uri"], Action::ReadResource),
    ]
}
