//! Assembles a reply from responses that each bring new parts. Every level of one is optional.

use mortise_core::{ModelError, Recovery, StopReason, Suspect};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::draft::{Draft, Kind};
use crate::failure;
use crate::wire::{Reader, filled, parse};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    error: Option<Value>,
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Option<Value>,
    usage_metadata: Option<Usage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    content: Option<Content>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Part>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    text: Option<String>,
    thought: Option<bool>,
    thought_signature: Option<String>,
    function_call: Option<Call>,
}

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    name: Option<String>,
    args: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    prompt_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
}

pub(super) struct Reply;

impl Reader for Reply {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let response: Response = parse(data)?;
        if let Some(error) = &response.error {
            return Err(failure::of_event(error));
        }
        if let Some(reason) = response.prompt_feedback.unwrap_or_default()["blockReason"].as_str() {
            return Err(failure::stopped(&format!("the prompt is blocked ({reason})")));
        }
        if let Some(usage) = response.usage_metadata {
            let outputs = [usage.candidates_token_count, usage.thoughts_token_count];
            let output = outputs.into_iter().flatten().reduce(u64::saturating_add);
            draft.count(usage.prompt_token_count, usage.cached_content_token_count, output);
        }
        let Some(candidate) = response.candidates.into_iter().flatten().next() else {
            return Ok(());
        };
        for part in candidate.content.and_then(|content| content.parts).into_iter().flatten() {
            add(part, draft)?;
        }
        draft.is_within_block = draft.parts.last().is_some_and(|part| part.kind == Kind::Thinking);
        let explain = |reason: &str| match &candidate.finish_message {
            Some(message) => format!("{reason}: {message}"),
            None => reason.into(),
        };
        draft.stop_reason = match candidate.finish_reason.as_deref() {
            None | Some("" | "FINISH_REASON_UNSPECIFIED") => draft.stop_reason,
            Some("STOP") => Some(StopReason::Stop),
            Some("MAX_TOKENS" | "CONTINUATION") => Some(StopReason::Length),
            Some(
                slip @ ("MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL"),
            ) => {
                let message = format!("the model's reply failed: {:.1000}", explain(slip));
                return Err(ModelError::transient(message));
            }
            Some(reason @ "MISSING_THOUGHT_SIGNATURE") => {
                let recovery = Recovery::Mend(Suspect::Unknown);
                return Err(ModelError { recovery, ..failure::stopped(&explain(reason)) });
            }
            Some(reason) => return Err(failure::stopped(&explain(reason))),
        };
        Ok(())
    }
}

fn add(part: Part, draft: &mut Draft<'_>) -> Result<(), ModelError> {
    let signature = filled(part.thought_signature);
    if let Some(Call { id, name, args }) = part.function_call {
        let id = filled(id);
        let at = draft.open_call(id.clone(), name)?;
        draft.extend(at, &args.map(|args| args.to_string()).unwrap_or_default());
        draft.parts[at].signature = Some(json!({ "thought": signature, "id": id }));
        return Ok(());
    }
    let text = part.text.unwrap_or_default();
    if text.is_empty() && signature.is_none() {
        return Ok(());
    }
    let kind = if part.thought == Some(true) { Kind::Thinking } else { Kind::Text };
    // A signed part goes back exactly as it came, so it is never joined to another.
    let at = match draft.parts.last() {
        Some(last) if last.kind == kind && last.signature.is_none() && signature.is_none() => {
            draft.parts.len() - 1
        }
        _ => draft.open(kind)?,
    };
    draft.extend(at, &text);
    draft.parts[at].signature = signature.map(|signature| json!({ "thought": signature }));
    Ok(())
}
