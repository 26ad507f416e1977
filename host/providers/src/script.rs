//! A model that replays turns from a file, for demonstrations and for testing plugins.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{
    AssistantMessage, Block, Delta, Message, Model, ModelError, ModelInfo, OnDelta, Request,
    StopReason, ToolCall,
};
use serde::Deserialize;
use serde_json::Value;

pub struct ScriptedModel {
    info: ModelInfo,
    /// Each with the number of requests that it and those before it answer.
    turns: Vec<(usize, Turn)>,
    requests: AtomicUsize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Turn {
    /// `{{result}}` stands for the latest tool result, and `{{result/rows/0}}` for a part of it.
    #[serde(default)]
    text: String,
    #[serde(default)]
    calls: Vec<Call>,
    repeat: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: String,
    /// A string is sent as it is, so that a script can hold broken JSON.
    arguments: Option<Value>,
}

impl ScriptedModel {
    /// `script` is a JSON list of turns.
    pub fn parse(name: &str, script: &str) -> Result<Self> {
        let turns: Vec<Turn> = serde_json::from_str(script.trim_start_matches('\u{feff}'))?;
        let turns = turns.into_iter().scan(0usize, |end, turn| {
            *end = end.saturating_add(turn.repeat.unwrap_or(1));
            Some((*end, turn))
        });
        Ok(Self {
            info: ModelInfo { provider: "script".into(), id: name.into(), context_window: None },
            turns: turns.collect(),
            requests: AtomicUsize::new(0),
        })
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn reply(
        &self,
        request: Request<'_>,
        on_delta: OnDelta<'_>,
    ) -> Result<AssistantMessage, ModelError> {
        let number = self.requests.fetch_add(1, Ordering::Relaxed);
        let at = self.turns.partition_point(|&(end, _)| end <= number);
        let (_, turn) = self.turns.get(at).ok_or_else(|| {
            ModelError::fatal(format!(
                "the script has no turn {}; end it with a turn that has only text",
                number + 1
            ))
        })?;

        let mut content = Vec::new();
        let text = fill(&turn.text, request.messages)?;
        if !text.is_empty() {
            on_delta(Delta::Text { index: 0, text: &text });
            content.push(Block::Text { text, signature: None });
        }
        content.extend(turn.calls.iter().enumerate().map(|(at, call)| {
            let arguments = call.arguments.as_ref().map(plain).unwrap_or_default();
            Block::ToolCall(ToolCall::parse(format!("call_{number}_{at}"), &call.name, &arguments))
        }));
        let stop_reason =
            if turn.calls.is_empty() { StopReason::Stop } else { StopReason::ToolUse };
        let ModelInfo { provider, id: model, .. } = self.info.clone();
        Ok(AssistantMessage {
            content,
            provider,
            model,
            stop_reason,
            ..AssistantMessage::default()
        })
    }
}

fn fill(mut template: &str, history: &[Message]) -> Result<String, ModelError> {
    let mut text = String::new();
    while let Some((before, rest)) = template.split_once("{{result")
        && let Some((pointer, after)) = rest.split_once("}}")
    {
        let latest = history.iter().rev().find_map(|message| match message {
            Message::ToolResult(message) => Some(message.result.text()),
            _ => None,
        });
        let latest = latest.ok_or_else(|| {
            ModelError::fatal("the script quotes a result before any tool has run")
        })?;
        let quoted = match pointer {
            "" => Some(latest.clone()),
            _ => serde_json::from_str::<Value>(&latest)
                .ok()
                .and_then(|json| json.pointer(pointer).map(plain)),
        };
        let quoted = quoted.ok_or_else(|| {
            ModelError::fatal(format!(
                "the script quotes {pointer}, but the result is: {latest:.500}"
            ))
        })?;
        text.extend([before, &quoted]);
        template = after;
    }
    Ok(text + template)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
