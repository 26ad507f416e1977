//! Assembles a reply from its content blocks.

use std::collections::HashMap;

use mortise_core::{ModelError, StopReason};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::draft::{Draft, Kind};
use crate::wire::{Reader, filled, parse};
use crate::{bill, failure};

#[derive(Deserialize)]
struct Event {
    r#type: Option<String>,
    error: Option<Value>,
    index: Option<u64>,
    message: Option<Start>,
    content_block: Option<Piece>,
    delta: Option<Piece>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Start {
    usage: Option<Value>,
}

/// A block as it opens, or a change to a block or to the message.
#[derive(Default, Deserialize)]
struct Piece {
    r#type: Option<String>,
    text: Option<String>,
    thinking: Option<String>,
    partial_json: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Value>,
    stop_reason: Option<String>,
    stop_details: Option<Value>,
}

#[derive(Default)]
pub(super) struct Reply {
    /// From the server's index to the draft's.
    parts: HashMap<Option<u64>, usize>,
    /// What each call opened with. It is a placeholder, unless no deltas follow.
    inputs: Vec<(usize, Value)>,
    stop_reason: StopReason,
}

impl Reader for Reply {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let event: Event = parse(data)?;
        if let Some(error) = &event.error {
            return Err(failure::of_event(error));
        }
        count(event.usage.or(event.message.and_then(|start| start.usage)), draft);
        let piece = event.content_block.or(event.delta).unwrap_or_default();
        match event.r#type.as_deref().unwrap_or_default() {
            "content_block_start" => {
                draft.is_within_block = true;
                self.open(event.index, piece, draft)?;
            }
            "content_block_stop" => draft.is_within_block = false,
            "content_block_delta" => {
                if let Some(&part) = self.parts.get(&event.index) {
                    add(part, piece, draft);
                }
            }
            "message_delta" => {
                draft.is_within_block = false;
                self.note_stop(
                    piece.stop_reason.as_deref(),
                    &piece.stop_details.unwrap_or_default(),
                )?;
            }
            "message_stop" => {
                for (part, input) in &self.inputs {
                    if draft.parts[*part].text.is_empty() {
                        draft.extend(*part, &input.to_string());
                    }
                }
                (draft.stop_reason, draft.is_closed) = (Some(self.stop_reason), true);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Reply {
    fn open(
        &mut self,
        index: Option<u64>,
        mut block: Piece,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        let part = match block.r#type.as_deref().unwrap_or_default() {
            "text" => draft.open(Kind::Text)?,
            "thinking" | "redacted_thinking" => draft.open(Kind::Thinking)?,
            "tool_use" => draft.open_call(block.id.take(), block.name.take())?,
            _ => {
                self.parts.remove(&index);
                return Ok(());
            }
        };
        self.parts.insert(index, part);
        self.inputs.extend(block.input.take().map(|input| (part, input)));
        add(part, block, draft);
        Ok(())
    }

    fn note_stop(&mut self, reason: Option<&str>, details: &Value) -> Result<(), ModelError> {
        match reason {
            Some("max_tokens") => self.stop_reason = StopReason::Length,
            Some("pause_turn") => self.stop_reason = StopReason::Paused,
            Some("model_context_window_exceeded") => return Err(failure::overflow()),
            Some(reason @ "schema_enforcement_failed") => {
                return Err(failure::of_event(&reason.into()));
            }
            Some(reason @ ("refusal" | "sensitive")) => {
                let details = ["category", "explanation"].map(|key| details[key].as_str());
                let words: Vec<_> =
                    [reason].into_iter().chain(details.into_iter().flatten()).collect();
                return Err(failure::stopped(&words.join(": ")));
            }
            _ => {}
        }
        Ok(())
    }
}

fn add(part: usize, piece: Piece, draft: &mut Draft<'_>) {
    draft.extend(part, &piece.text.or(piece.thinking).or(piece.partial_json).unwrap_or_default());
    let redacted = piece.data.map(|data| json!({ "redacted": data }));
    if let Some(signature) = filled(piece.signature).map(Value::from).or(redacted) {
        draft.parts[part].signature = Some(signature);
    }
}

/// Each count is a total, and a later report may leave any out.
fn count(report: Option<Value>, draft: &mut Draft<'_>) {
    let Some(report) = report else { return };
    let usage = &mut draft.usage;
    usage.input = report["input_tokens"].as_u64().unwrap_or(usage.input);
    usage.output = report["output_tokens"].as_u64().unwrap_or(usage.output);
    usage.cache_read = report["cache_read_input_tokens"].as_u64().unwrap_or(usage.cache_read);
    usage.cache_write = report["cache_creation_input_tokens"].as_u64().unwrap_or(usage.cache_write);
    usage.cost = bill::billed(&report).or(usage.cost);
}
