//! Assembles a reply from its chunks. Servers differ on which fields they send, so all are optional.

use std::hash::{BuildHasher, RandomState};

use mortise_core::{AssistantMessage, Block, Delta, ModelError, StopReason, ToolCall, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::endpoint::describe_error;

/// Far above what models ask for at once.
const MAX_CALLS: usize = 1000;

#[derive(Deserialize)]
struct Chunk {
    error: Option<Value>,
    choices: Option<Vec<Choice>>,
    usage: Option<WireUsage>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Change>,
    finish_reason: Option<String>,
    usage: Option<WireUsage>,
}

#[derive(Default, Deserialize)]
struct Change {
    content: Option<String>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionPiece>,
}

#[derive(Default, Deserialize)]
struct FunctionPiece {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct Reply {
    text: String,
    thinking: String,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Usage,
}

#[derive(Default)]
struct PartialCall {
    index: Option<i64>,
    id: Option<String>,
    name: String,
    arguments: String,
}

impl Reply {
    pub(super) fn add(
        &mut self,
        data: &str,
        on_delta: &(dyn Fn(Delta<'_>) + Sync),
    ) -> Result<(), ModelError> {
        let chunk: Chunk = serde_json::from_str(data).map_err(|error| {
            ModelError::Reply(format!(
                "an event is not a chat completion chunk ({error}): {data:.200}"
            ))
        })?;
        if let Some(error) = &chunk.error {
            return Err(ModelError::Reply(describe_error(error)));
        }
        self.count(chunk.usage);
        let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
        self.count(choice.usage);
        self.finish_reason = filled(choice.finish_reason).or(self.finish_reason.take());

        let change = choice.delta.unwrap_or_default();
        if let Some(thinking) = filled(change.reasoning_content).or(filled(change.reasoning)) {
            on_delta(Delta::Thinking(&thinking));
            self.thinking.push_str(&thinking);
        }
        if let Some(text) = filled(change.content).or(filled(change.refusal)) {
            on_delta(Delta::Text(&text));
            self.text.push_str(&text);
        }
        change.tool_calls.into_iter().flatten().try_for_each(|piece| self.add_to_call(piece))
    }

    /// `index` may be missing or reused, and `id` missing or repeated. A piece continues the latest
    /// call that it does not contradict.
    fn add_to_call(&mut self, piece: CallPiece) -> Result<(), ModelError> {
        fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let id = filled(piece.id);
        let continued = self
            .calls
            .iter()
            .rposition(|call| agree(&call.index, &piece.index) && agree(&call.id, &id));
        let call = match continued {
            Some(at) => &mut self.calls[at],
            None if self.calls.len() == MAX_CALLS => {
                return Err(ModelError::Reply(format!("it has over {MAX_CALLS} tool calls")));
            }
            None => {
                self.calls.push_mut(PartialCall { index: piece.index, ..PartialCall::default() })
            }
        };
        call.id = id.or(call.id.take());
        let function = piece.function.unwrap_or_default();
        if let Some(name) = filled(function.name) {
            call.name = name;
        }
        match function.arguments {
            Some(Value::String(text)) => call.arguments.push_str(&text),
            Some(whole) => call.arguments = whole.to_string(),
            None => {}
        }
        Ok(())
    }

    /// Each report is a total, so the latest wins.
    fn count(&mut self, usage: Option<WireUsage>) {
        let Some(usage) = usage else { return };
        let cache_read =
            usage.prompt_tokens_details.and_then(|details| details.cached_tokens).unwrap_or(0);
        let input = usage.prompt_tokens.unwrap_or(0).saturating_sub(cache_read);
        self.usage = Usage { input, output: usage.completion_tokens.unwrap_or(0), cache_read };
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finish_reason.is_some()
    }

    pub(super) fn finish(self) -> Result<AssistantMessage, ModelError> {
        let failed = |cause: &str| Err(ModelError::Reply(cause.to_owned()));
        let stop_reason = match self.finish_reason.as_deref() {
            None => return failed("the stream ended before the reply was complete"),
            Some("error") => return failed("the server reported an error"),
            Some("content_filter") => return failed("the provider's content filter stopped it"),
            Some("length") => StopReason::Length,
            Some(_) if self.calls.is_empty() => StopReason::Stop,
            Some(_) => StopReason::ToolUse,
        };
        let thinking = filled(Some(self.thinking)).map(|thinking| Block::Thinking { thinking });
        let text = filled(Some(self.text)).map(|text| Block::Text { text });
        let calls = self.calls.into_iter().map(|call| {
            let id =
                call.id.unwrap_or_else(|| format!("call_{:016x}", RandomState::new().hash_one(0)));
            Block::ToolCall(ToolCall::parse(id, call.name, &call.arguments))
        });
        Ok(AssistantMessage {
            content: thinking.into_iter().chain(text).chain(calls).collect(),
            usage: self.usage,
            stop_reason,
        })
    }
}

/// Servers send an empty string for "nothing here".
fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
