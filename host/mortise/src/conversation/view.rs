//! What plugins read of a conversation, in the JSON that the contract gives.

use anyhow::Result;
use mortise_core::{Message, ToolCall};
use mortise_sandbox::Part;
use serde_json::{Value, json};

use super::link::Link;

impl Link {
    pub(super) fn view(&self, part: Part) -> Result<String> {
        let json = match part {
            Part::SystemPrompt => return Ok(self.system_prompt.lock().clone()),
            Part::Description => self.description(),
            Part::Messages { last } => self.messages(last)?,
            Part::Tools => self.tools(),
            Part::Commands => self.commands(),
        };
        Ok(json.to_string())
    }

    fn description(&self) -> Value {
        let state = self.handle.state();
        json!({
            "sessionId": state.session_id,
            "sessionName": state.session_name,
            "model": state.model.to_string(),
            "thinking": state.thinking_level,
            "messageCount": state.message_count,
            "contextTokens": state.context_tokens,
            "contextWindow": state.model.context_window,
            "cost": state.usage.cost.map(|cost| cost.total),
            "isRunning": state.is_streaming,
            "isPlanning": self.handle.is_planning(),
        })
    }

    fn messages(&self, last: Option<u32>) -> Result<Value> {
        let session = self.handle.read_session()?;
        let count = session.conversation().count();
        let skipped = last.map_or(0, |last| count.saturating_sub(last as usize));
        Ok(session.conversation().skip(skipped).map(message).collect())
    }

    fn tools(&self) -> Value {
        let tools = &self.handle.tools;
        let catalog = tools.catalog();
        let described = catalog.reachable().map(|tool| {
            let is_chosen = tools.tool_choices().left_out_by(&tool.spec.name).is_none();
            json!({ "name": tool.spec.name, "description": tool.spec.description, "isChosen": is_chosen })
        });
        described.collect()
    }

    fn commands(&self) -> Value {
        let describe = |name: &str, description: &str, source: &str| json!({ "name": name, "description": description, "source": source });
        let catalog = self.handle.tools.catalog();
        let of_plugins = catalog.slash_commands().map(|it| it.definition);
        let of_plugins = of_plugins.map(|it| describe(&it.name, &it.description, "plugin"));
        let prompts = self.handle.commands().into_iter().map(|it| {
            describe(&it.name, &it.description, if it.is_skill { "skill" } else { "template" })
        });
        of_plugins.chain(prompts).collect()
    }
}

fn message(message: &Message) -> Value {
    let text = message.text();
    let call =
        |it: &ToolCall| json!({ "callId": it.id, "tool": it.name, "arguments": it.arguments });
    match message {
        Message::User(_) => json!({ "role": "user", "text": text }),
        Message::Assistant(reply) => {
            let calls: Value = reply.tool_calls().map(call).collect();
            json!({ "role": "assistant", "text": text, "calls": calls })
        }
        Message::ToolResult(it) => json!({
            "role": "result", "text": text,
            "callId": it.tool_call_id, "tool": it.tool_name, "isError": it.result.is_error,
        }),
    }
}
