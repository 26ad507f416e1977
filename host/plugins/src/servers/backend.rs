//! Runs a call of a server's tool.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise_core::ToolCall;
use mortise_permissions::PluginId;
use mortise_policy::{Capability, Refusal, TMP};
use mortise_sandbox::{Block, Failure, Finished, Gate, Output};
use mortise_servers::{Error, blocks};
use serde_json::{Value, json};

use super::tools::{Action, ServerTool};
use super::{Known, Server, Standing};
use crate::dispatch::{Backend, Ran};
use crate::{Source, ToolDefinition};

/// Of the paths in one call's arguments.
const MAX_SUGGESTED: usize = 4;

/// A server, with the tools that it had when a catalog was made.
pub(crate) struct Listed {
    pub(crate) server: Arc<Server>,
    pub(crate) known: Arc<Known>,
}

impl Listed {
    pub(crate) fn is_current(&self) -> bool {
        let is_listed = matches!(self.server.standing(), Standing::Listed { .. });
        !is_listed || Arc::ptr_eq(&self.known, &self.server.known())
    }

    pub(crate) fn definitions(&self) -> Vec<ToolDefinition> {
        let define = |tool: &ServerTool| ToolDefinition {
            spec: tool.spec.clone(),
            needs: self.server.needs(),
            seconds: self.server.call_seconds(),
            works_unbound: false,
            writes_with: None,
        };
        self.known.tools().iter().map(define).collect()
    }

    async fn perform(
        &self,
        gate: &Arc<Gate>,
        action: &Action,
        call: &ToolCall,
    ) -> Result<Output, Failure> {
        let request = async |method: &str, params: Value| {
            self.server.client.request(gate, method, params).await.map_err(|error| {
                let advice = match error {
                    Error::Time { .. } => {
                        "\nThe server was stopped, and the next call starts it again."
                    }
                    _ => "",
                };
                Failure { message: format!("{} failed: {error}{advice}", call.name), details: None }
            })
        };
        let content = match action {
            Action::Call(name) => {
                let params = json!({ "name": name, "arguments": call.arguments });
                return outcome(&request("tools/call", params).await?);
            }
            Action::ReadResource => {
                let read =
                    request("resources/read", json!({ "uri": call.arguments["uri"] })).await?;
                blocks(items(&read, "contents"))
            }
            Action::ListResources => {
                let cursor = call.arguments.get("cursor");
                let params = cursor.map_or(json!({}), |cursor| json!({ "cursor": cursor }));
                let page = request("resources/list", params).await?;
                // A server need not have templates, and they go with the first page.
                let templates = match cursor {
                    None => {
                        request("resources/templates/list", json!({})).await.unwrap_or_default()
                    }
                    Some(_) => Value::Null,
                };
                vec![Block::Text(resources(&page, &templates))]
            }
        };
        Ok(Output { content, details: None, terminate: false })
    }
}

#[async_trait]
impl Backend for Listed {
    fn source(&self) -> &Source {
        &self.server.source
    }

    fn id(&self) -> PluginId {
        PluginId { name: self.server.source.name.clone(), sha256: Some(self.server.digest.clone()) }
    }

    /// A server starts under its call's gate, since it may have to ask.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    async fn run(&self, gate: &Arc<Gate>, call: &ToolCall) -> Result<Ran> {
        let tool = self.known.tools().iter().find(|tool| tool.spec.name == call.name);
        let tool = tool.context("it has no such tool")?;
        let mut outcome = self.perform(gate, &tool.action, call).await;
        // In its jail a server finds no file that it was not granted, and cannot say why.
        let lacking = if outcome.is_err() { lacking(gate, tool, call) } else { Vec::new() };
        if !lacking.is_empty() {
            let occasion = "The call failed, and names what this server cannot reach. With a yes it runs again.";
            gate.suggest(&lacking, occasion.into()).await;
            if lacking.iter().filter(|it| gate.check(it).is_err()).count() == 0 {
                outcome = self.perform(gate, &tool.action, call).await;
            }
        }
        Ok(Finished { outcome: Ok(outcome), printed: String::new(), seen: Vec::new() })
    }
}

fn items<'a>(result: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    result[list].as_array().into_iter().flatten()
}

/// A structured result is the details, and also the text if there is no other.
fn outcome(result: &Value) -> Result<Output, Failure> {
    let details =
        Some(&result["structuredContent"]).filter(|it| !it.is_null()).map(Value::to_string);
    let mut content = blocks(items(result, "content"));
    if !content.iter().any(|block| matches!(block, Block::Text(_))) {
        content.extend(details.clone().map(Block::Text));
    }
    if result["isError"] != true {
        return Ok(Output { content, details, terminate: false });
    }
    let texts = content
        .into_iter()
        .filter_map(|it| if let Block::Text(text) = it { Some(text) } else { None });
    Err(Failure { message: texts.collect::<Vec<_>>().join("\n"), details })
}

fn resources(page: &Value, templates: &Value) -> String {
    let line = |resource: &Value| {
        let fields = ["uri", "uriTemplate", "name", "mimeType", "description"];
        let fields = fields.into_iter().filter_map(|field| resource[field].as_str());
        fields.map(|text| text.replace(['\n', '\t'], " ")).collect::<Vec<_>>().join("\t")
    };
    let mut lines: Vec<_> =
        items(page, "resources").chain(items(templates, "resourceTemplates")).map(line).collect();
    lines.extend(
        page["nextCursor"]
            .as_str()
            .map(|cursor| format!("[For more, pass the cursor {cursor:?}.]")),
    );
    if lines.is_empty() { "It has no resources.".into() } else { lines.join("\n") }
}

/// What the paths in a call's arguments would take, and the user has yet to speak on.
fn lacking(gate: &Gate, tool: &ServerTool, call: &ToolCall) -> Vec<Capability> {
    let places = &gate.resources().permissions.rules().places;
    let values = call.arguments.values().flat_map(|value| match value {
        Value::Array(items) => &items[..],
        value => std::slice::from_ref(value),
    });
    let paths = values.filter_map(Value::as_str).filter(|text| text.starts_with(['/', '.', '~']));
    let paths = paths.take(MAX_SUGGESTED).map(|text| places.for_grant(Path::new(text)));
    let paths = paths
        .filter(|path| path.exists() && !places.home.starts_with(path) && path != Path::new(TMP));
    let wanted = paths
        .map(|it| if tool.spec.sequential { Capability::write(it) } else { Capability::read(it) });
    wanted.filter(|it| gate.policy().decide(it) == Err(Refusal::NotGranted)).collect()
}
