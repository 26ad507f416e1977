//! Assembles a reply from its chunks. Servers differ on which fields they send, so all are optional.

use mortise_core::{JsonShape, ModelError, StopReason};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::draft::{Draft, Kind};
use crate::wire::{Reader, filled, parse};
use crate::{bill, failure};

#[derive(Deserialize)]
struct Chunk {
    error: Option<Value>,
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    error: Option<Value>,
    delta: Option<Change>,
    finish_reason: Option<String>,
    usage: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Change {
    /// A string, or from Mistral a list of text and thinking.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_text: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<i64>,
    id: Option<String>,
    function: Option<FunctionPiece>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionPiece {
    name: Option<String>,
    arguments: Option<Value>,
}

/// Where in the draft each thing is.
#[derive(Default)]
pub(super) struct Reply {
    text: Option<usize>,
    thinking: Option<usize>,
    calls: Vec<Call>,
}

struct Call {
    index: Option<i64>,
    id: Option<String>,
    part: usize,
    arguments: JsonShape,
}

impl Reader for Reply {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let chunk: Chunk = parse(data)?;
        let choice = chunk.choices.into_iter().flatten().next();
        if let Some(error) =
            chunk.error.as_ref().or(choice.as_ref().and_then(|it| it.error.as_ref()))
        {
            return Err(failure::of_event(error));
        }
        count(chunk.usage, draft);
        let Some(choice) = choice else { return Ok(()) };
        count(choice.usage, draft);
        self.apply(choice.delta.unwrap_or_default(), draft)?;
        // This API does not say where a block ends.
        draft.is_within_block = match self.calls.last() {
            Some(call) => !call.arguments.is_whole(),
            None => self.thinking.is_some() && self.text.is_none(),
        };
        draft.stop_reason = match filled(choice.finish_reason).as_deref() {
            None => draft.stop_reason,
            Some(reason @ ("error" | "network_error" | "insufficient_system_resource")) => {
                return Err(failure::of_event(&format!("the server reported `{reason}`").into()));
            }
            Some("content_filter") => return Err(failure::stopped("content filter")),
            Some("model_context_window_exceeded") => return Err(failure::overflow()),
            Some("length" | "model_length") => Some(StopReason::Length),
            Some(_) => draft.stop_reason.or(Some(StopReason::Stop)),
        };
        Ok(())
    }
}

impl Reply {
    fn apply(&mut self, change: Change, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let fields = [
            ("reasoning_content", change.reasoning_content),
            ("reasoning", change.reasoning),
            ("reasoning_text", change.reasoning_text),
        ];
        let reasoning = fields.into_iter().find_map(|(field, text)| Some((field, filled(text)?)));
        if let Some((field, text)) = reasoning {
            let part = self.write(Kind::Thinking, &text, draft)?;
            draft.parts[part].signature.get_or_insert_default()["field"] = field.into();
        }
        for detail in change.reasoning_details.into_iter().flatten() {
            let part = self.write(Kind::Thinking, "", draft)?;
            add_detail(&mut draft.parts[part].signature.get_or_insert_default()["details"], detail);
        }
        self.add_content(Kind::Text, &change.content.unwrap_or_default(), draft)?;
        self.add_content(Kind::Text, &change.refusal.into(), draft)?;
        change.tool_calls.into_iter().flatten().try_for_each(|piece| self.add_to_call(piece, draft))
    }

    fn add_content(
        &mut self,
        kind: Kind,
        content: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), ModelError> {
        match content {
            Value::String(text) if !text.is_empty() => self.write(kind, text, draft).map(drop),
            Value::Array(pieces) => pieces.iter().try_for_each(|piece| {
                self.add_content(Kind::Thinking, &piece["thinking"], draft)?;
                if let Some(part) = self.thinking.filter(|_| piece["thinking"].is_array()) {
                    draft.parts[part].signature.get_or_insert_default()["inContent"] = true.into();
                }
                self.add_content(kind, &piece["text"], draft)
            }),
            _ => Ok(()),
        }
    }

    fn write(
        &mut self,
        kind: Kind,
        text: &str,
        draft: &mut Draft<'_>,
    ) -> Result<usize, ModelError> {
        let place = if kind == Kind::Text { &mut self.text } else { &mut self.thinking };
        let part = place.map_or_else(|| draft.open(kind), Ok)?;
        *place = Some(part);
        draft.extend(part, text);
        Ok(part)
    }

    /// `index` may be missing or reused, and `id` missing or repeated. A piece continues the latest
    /// call that it does not contradict.
    fn add_to_call(&mut self, piece: CallPiece, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
            a.is_none() || b.is_none() || a == b
        }
        let FunctionPiece { name, arguments } = piece.function.unwrap_or_default();
        let (id, name) = (filled(piece.id), filled(name));
        let arguments = arguments.map(|arguments| match arguments {
            Value::String(text) => text,
            whole => whole.to_string(),
        });
        let arguments = arguments.unwrap_or_default();
        // With no id to tell them apart, a name and a fresh object after a whole one is a new call.
        let starts_over = |call: &Call| {
            id.is_none()
                && name.is_some()
                && arguments.starts_with('{')
                && call.arguments.is_whole()
        };
        let fits = |call: &Call| agree(&call.index, &piece.index) && agree(&call.id, &id);
        let call = match self.calls.iter().rposition(fits) {
            Some(at) if !starts_over(&self.calls[at]) => &mut self.calls[at],
            _ if id.is_none() && name.is_none() && arguments.is_empty() => return Ok(()),
            _ => {
                let part = draft.open_call(id.clone(), name.clone())?;
                self.calls.push_mut(Call {
                    index: piece.index,
                    id: None,
                    part,
                    arguments: JsonShape::default(),
                })
            }
        };
        let part = &mut draft.parts[call.part];
        if let Some(id) = id {
            part.id.clone_from(call.id.insert(id));
        }
        if let Some(name) = name {
            part.name = name;
        }
        part.signature = piece.extra_content.or(part.signature.take());
        call.arguments.add(arguments.as_bytes());
        draft.extend(call.part, &arguments);
        Ok(())
    }
}

/// OpenRouter streams the text of one detail as many, and wants it back as one.
fn add_detail(details: &mut Value, detail: Value) {
    let Value::Array(details) = details else { return *details = json!([detail]) };
    let continues = |last: &&mut Value| {
        (&last["type"], &last["index"]) == (&detail["type"], &detail["index"])
            && detail["type"] != "reasoning.encrypted"
    };
    let Some(Value::Object(last)) = details.last_mut().filter(continues) else {
        return details.push(detail);
    };
    for (key, value) in detail.as_object().into_iter().flatten() {
        match (key.as_str(), last.get_mut(key), value) {
            ("text" | "summary", Some(Value::String(text)), Value::String(more)) => *text += more,
            _ if value.is_null() || value == "" => {}
            _ => _ = last.insert(key.clone(), value.clone()),
        }
    }
}

fn count(usage: Option<Value>, draft: &mut Draft<'_>) {
    let Some(usage) = usage else { return };
    let details = &usage["prompt_tokens_details"];
    // The others are DeepSeek's, Kimi's and Mistral's.
    let cached = ["prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"];
    let cached = details["cached_tokens"]
        .as_u64()
        .or_else(|| cached.iter().find_map(|it| usage[it].as_u64()));
    draft.usage.cache_write =
        details["cache_write_tokens"].as_u64().unwrap_or(draft.usage.cache_write);
    draft.usage.cost = bill::billed(&usage).or(draft.usage.cost);
    draft.count(usage["prompt_tokens"].as_u64(), cached, usage["completion_tokens"].as_u64());
}
