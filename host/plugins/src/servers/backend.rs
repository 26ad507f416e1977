//! Runs a call of a server's tool.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use mortise_core::ToolCall;
use mortise_permissions::PluginId;
use mortise_sandbox::{Block, Failure, Finished, Gate, Output};
use mortise_servers::{Download, Error, McpProgram, McpTransport, Wants, blocks};
use serde_json::{Value, json};

use super::tools::{Action, ServerTool};
use super::{Known, Server, Standing};
use crate::dispatch::{Backend, Ran};
use crate::{Source, ToolDefinition};

/// With one grant a call can get as far as needing the next.
const MAX_RETRIES: usize = 3;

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

    /// Asks for the files that the call wants, and says which of them the server did not have.
    async fn perform_in_jail(
        &self,
        gate: &Arc<Gate>,
        program: &McpProgram,
        tool: &ServerTool,
        call: &ToolCall,
    ) -> Result<Output, Failure> {
        let wants = Wants::new(gate, program, &call.arguments, tool.spec.sequential);
        if gate.resources().permissions.can_ask() && !wants.before().is_empty() {
            // What it asks for as it starts may settle this too.
            let started = self.server.client.connect(gate, Download::Ask).await;
            started.map_err(|error| failure(call, &error))?;
            gate.suggest(&wants.before(), "The call names what this server cannot see.".into())
                .await;
        }
        let mut outcome = self.perform(gate, &tool.action, call).await;
        let mut lacking = Vec::new();
        for round in 0..=MAX_RETRIES {
            lacking = complaint(&outcome).map(|it| wants.after(it)).unwrap_or_default();
            let asked =
                if round < MAX_RETRIES { wants.askable(lacking.clone()) } else { Vec::new() };
            let occasion = "The call failed, and this server lacks that. With a yes it runs again.";
            gate.suggest(&asked, occasion.into()).await;
            if asked.is_empty() || !asked.iter().all(|it| gate.policy().allows(it)) {
                break;
            }
            outcome = self.perform(gate, &tool.action, call).await;
        }

        let denials: Vec<_> = lacking.iter().filter_map(|it| gate.check(it).err()).collect();
        // A failure gets the call's denials in any case.
        let remarks: Vec<_> = match (&outcome, denials.is_empty()) {
            (Err(_), false) => Vec::new(),
            (Ok(_), false) => denials.iter().map(|denial| format!("[{denial}]")).collect(),
            (_, true) => {
                let is_news = |it: &String| self.server.told.lock().insert(it.clone());
                let standing = wants.standing_remarks().into_iter().filter(is_news);
                standing.chain(wants.remarks()).collect::<BTreeSet<_>>().into_iter().collect()
            }
        };
        for remark in remarks {
            match &mut outcome {
                Err(failure) => failure.message += &format!("\n{remark}"),
                // A script would take it for a part of the result.
                Ok(_) if call.parent.is_some() => {
                    gate.resources().permissions.add_news(format!("{}: {remark}", call.name));
                }
                Ok(output) => output.content.push(Block::Text(remark)),
            }
        }
        outcome
    }

    async fn perform(
        &self,
        gate: &Arc<Gate>,
        action: &Action,
        call: &ToolCall,
    ) -> Result<Output, Failure> {
        let request = async |method: &str, params: Value| {
            self.server.client.request(gate, method, params).await.map_err(|it| failure(call, &it))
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
        let outcome = match &self.server.description().transport {
            McpTransport::Stdio(program) => self.perform_in_jail(gate, program, tool, call).await,
            McpTransport::Http(_) => self.perform(gate, &tool.action, call).await,
        };
        Ok(Finished { outcome: Ok(outcome), printed: String::new(), seen: Vec::new() })
    }
}

fn failure(call: &ToolCall, error: &Error) -> Failure {
    let advice = match error {
        Error::Time { .. } => "\nThe server was stopped, and the next call starts it again.",
        _ => "",
    };
    Failure { message: format!("{} failed: {error}{advice}", call.name), details: None }
}

fn complaint(outcome: &Result<Output, Failure>) -> Option<&str> {
    match outcome.as_ref().map(|output| &output.content[..]) {
        Err(failure) => Some(&failure.message),
        Ok([Block::Text(text)]) if Wants::is_complaint(text) => Some(text),
        Ok(_) => None,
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
